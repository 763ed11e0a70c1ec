"""What each stage adds to rank-1 accuracy, by face size. It chose the defaults, so give it development people.

    python -m benchmarks.ablation PEOPLE --models DIR

Each person with two photos is enrolled by one and filmed by the other. Each row learns its own few weights.
"""

import argparse
from collections import defaultdict
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.false_alarms import DARK, WASHED_OUT
from benchmarks.figures import table
from streamface import geometry
from streamface.events import Observer
from streamface.learning.filming import WAVE, windows_of_wave
from streamface.learning.people import face_of, photos_by_person, read_all, read_head
from streamface.learning.probes import probes_of
from streamface.learning.weighting import learn_weights
from streamface.matching.templates import stacked
from streamface.models import restorer
from streamface.models.embedder import unit
from streamface.pipeline import Kit
from streamface.reconstruction import RECONSTRUCTORS
from streamface.settings import Settings
from streamface.threads import in_parallel, one_thread_each


def parts_of(windows, kit, reconstructors, size):
    """For one track, the probe's parts under each way of reading it."""
    probes = probes_of(windows, kit.networks, reconstructors)
    if not probes:
        return {}
    patches = [each for window in windows for each in window.patches]
    patches = [patches[index] for index in np.unique(np.linspace(0, len(patches) - 1, 5).astype(int))]
    faces = np.array([geometry.sample(each.image, each.pose, geometry.FACE_SIDE) for each in patches])
    vectors, sharpest = unit(kit.networks.large(faces)), np.linalg.norm(kit.networks.small(faces), axis=1).argmax()
    plain = {"frame": {"large": vectors[sharpest]}, "mean": {"large": unit(vectors.mean(0))}}
    plain["fused"] = {"large": unit(kit.networks.large(next(iter(probes.values())).face[None])[0])}
    return plain | {name: kit.comparer.probe_parts(probe, size) for name, probe in probes.items()}


def rank1(tracks, reading, entries, templates):
    found = [index for index, track in enumerate(tracks) if track]

    def centred(values, part):
        return values - values.mean(0) if part == "linear" else unit(values - values.mean(0))

    q = np.stack(
        [
            centred(np.array([tracks[i][reading][part] for i in found]), part)
            @ centred(templates[name][found].astype(float), part).T
            for part, name in entries
        ],
        -1,
    )
    q /= q.std((0, 1))
    is_own = np.eye(len(found), dtype=bool)
    return 100 * ((q @ learn_weights(q[is_own], q[~is_own])).argmax(1) == np.arange(len(found))).sum() / len(tracks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path, metavar="PEOPLE", help="a folder for each person")
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument("--people", type=int, default=300)
    parser.add_argument("--sizes", type=int, nargs="+", default=[8, 12, 16, 24])
    parser.add_argument("--reconstructors", nargs="+", default=list(RECONSTRUCTORS))
    args = parser.parse_args()
    kit = Kit.load(Settings(models=args.models), Observer())
    photos = {name: paths[:2] for name, paths in photos_by_person(args.faces).items() if len(paths) > 1}
    people = [
        heads
        for heads in read_all(photos, partial(read_head, networks=kit.networks), Observer()).values()
        if len(heads) > 1
    ][: args.people]
    templates = stacked(list(in_parallel(lambda heads: kit.comparer.template(face_of(heads[0])), people)))
    reconstructors, rows = (
        {name: RECONSTRUCTORS[name](kit.linear.prior, "outliers") for name in args.reconstructors},
        defaultdict(list),
    )

    def filmed(size, names, light=lambda head: head):
        def wave(first):
            heads = [light(heads[1]) for heads in people[first : first + WAVE]]
            tracks = windows_of_wave(heads, size, kit.networks.detector, np.random.default_rng([7, size, first]))
            return [parts_of(windows, kit, {name: reconstructors[name] for name in names}, size) for windows in tracks]

        return [track for tracks in in_parallel(wave, range(0, len(people), WAVE)) for track in tracks]

    for size in args.sizes:
        tracks = filmed(size, reconstructors)
        every, default = kit.comparer.entries(size), args.reconstructors[0]
        linear, small, large = ([entry for entry in every if entry[0] == part] for part in ("linear", "small", "large"))
        readings = {
            "SFace on the best frame": ("frame", large[:1]),
            "SFace, mean embedding of five frames": ("mean", large[:1]),
            "SFace on the aligned, fused track": ("fused", large[:1]),
            "The same, restored and mirrored": (default, large[:1]),
            "That, also against shrunk photos": (default, large),
            "Linear S²R² alone": (default, linear),
            "Our network alone": (default, small),
            **{f"Built in, `{name}`": (name, linear + small) for name in reconstructors},
            "Both networks, without linear S²R²": (default, small + large),
            **{f"All together, `{name}`": (name, every) for name in reconstructors},
        }
        for title, (reading, entries) in readings.items():
            rows[title].append(f"{rank1(tracks, reading, entries, templates):.1f}")
        for name, light in (("dark", DARK), ("washed out", WASHED_OUT)):
            for way, stretch in (("as filmed", lambda face: face), ("stretched", restorer.with_contrast)):
                with patch.object(restorer, "with_contrast", stretch):
                    found = rank1(filmed(size, [default], light), default, every, templates)
                rows[f"All together, {name}, {way}"].append(f"{found:.1f}")
    table(
        [
            [f"Rank-1 % of {len(people)}", *(f"{size} px" for size in args.sizes)],
            *([title, *values] for title, values in rows.items()),
        ]
    )


if __name__ == "__main__":
    with one_thread_each():
        main()
