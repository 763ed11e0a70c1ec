"""False alarms where they are likeliest: poor probes, poor or look-alike lists, tiny and huge lists, and by group.

    python -m benchmarks.false_alarms FACES --models DIR|builtin [--padding FOLDER]

FACES holds lfw_test, essex94, london and fairface, and teacher/ lies beside it. None of the people used here was
calibrated on, and only `worn` has photos that were trained on.
`--padding` is a watchlist of blended faces, as `benchmarks.clips.blended_list` makes.
"""

import argparse
import csv
import tomllib
from functools import partial
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.coverings import LIKEWISE, covered
from benchmarks.figures import table
from streamface.events import Observer
from streamface.ingest.codec import through_h264
from streamface.learning import filming
from streamface.learning.filming import WAVE, windows_of_wave
from streamface.learning.people import face_of, photos_by_person, read_all, read_head
from streamface.learning.probes import probes_of
from streamface.matching.scoring import Matcher
from streamface.matching.templates import chosen, shrunk, stacked
from streamface.matching.verdicts import RECORDED_SHARES
from streamface.matching.watchlist import Watchlist
from streamface.models.embedder import Embedder, unit
from streamface.pipeline import Kit
from streamface.running.matchers import enrol_for_checking, find_calibration
from streamface.settings import Settings
from streamface.threads import in_parallel, one_thread_each
from streamface.tracking.windows import Window
from training.calibration import FAIRFACE_PEOPLE
from training.people import fairface_photos

RATES = (0.001, 0.01, 0.1)
SAME_PERSON = 0.5
"""A cosine between EdgeFace's vectors."""


DARK, WASHED_OUT = (partial(cv2.convertScaleAbs, alpha=0.3, beta=black) for black in (0, 110))
CONDITIONS = {
    "8 px": (8, lambda head: head),
    "24 px": (24, lambda head: head),
    "Dark, 16 px": (16, DARK),
    "Washed out, 16 px": (16, WASHED_OUT),
    "Blurred, 32 px": (32, lambda head: cv2.GaussianBlur(head, (0, 0), 5)),
    "Soft, 48 px": (48, lambda head: cv2.GaussianBlur(head, (0, 0), 3)),
    "Grey night, 24 px": (24, lambda head: cv2.convertScaleAbs(head[..., [2, 2, 2]], alpha=0.6)),
    "Masked, 24 px": (24, lambda head: covered(head, 70, 112, 215)),
    "Sunglasses, 24 px": (24, lambda head: covered(head, 43, 61, 20)),
}


class Bench:
    def __init__(self, kit):
        self.kit, self.calibration = kit, find_calibration(kit, None)
        self.rows = [["Strangers", "List", "Passes", *(f"% named at {rate:g}" for rate in RATES)]]

    def heads(self, photos):
        return read_all(photos, partial(read_head, networks=self.kit.networks), Observer())

    def templates(self, heads, change=lambda face: face):
        return stacked(list(in_parallel(lambda head: self.kit.comparer.template(change(face_of(head))), heads)))

    def probes(self, heads, width_px, *, one_frame=False):
        def wave(first):
            tracks = windows_of_wave(
                heads[first : first + WAVE], width_px, self.kit.networks.detector, np.random.default_rng([3, first])
            )
            if one_frame:
                tracks = [[Window(0, window.patches[:1]) for window in windows[:1]] for windows in tracks]
            return [probes_of(windows, self.kit.networks, {"": self.kit.reconstructor}).get("") for windows in tracks]

        return [probe for probes in in_parallel(wave, range(0, len(heads), WAVE)) for probe in probes]

    def matcher(self, templates):
        """Each person's name is their row's number."""
        watchlist = Watchlist(list(map(str, range(len(templates["small"])))), templates, [], [], "")
        return Matcher(self.kit.comparer, self.calibration, self.kit.settings.reconstructor, watchlist)

    def chances(self, probes, templates):
        matcher = self.matcher(templates)
        return np.array([matcher.score_probe(probe).chance for probe in probes if probe])

    def add(self, strangers, listed, chances):
        self.rows.append(
            [
                strangers,
                listed,
                len(chances),
                *(f"{100 * np.mean(chances <= RECORDED_SHARES.final * rate):.2f}" for rate in RATES),
            ]
        )

    def add_alone(self, strangers, listed, probes, templates, count):
        """Against each of `count` lists of one."""
        self.add(
            strangers,
            listed,
            np.concatenate([self.chances(probes, chosen(templates, np.s_[row : row + 1])) for row in range(count)]),
        )


def hard_cases(bench, faces, padding):
    people = list(
        bench.heads({name: paths[:2] for name, paths in photos_by_person(faces / "lfw_test").items()}).values()
    )
    listed, strangers = (
        [heads[0] for heads in people if len(heads) > 1],
        [heads[0] for heads in people if len(heads) == 1],
    )
    sharp, poor = bench.templates(listed), bench.templates(listed, partial(shrunk, width_px=14))
    probes = {name: bench.probes([change(head) for head in strangers], px) for name, (px, change) in CONDITIONS.items()}
    probes["One frame, 24 px"] = bench.probes(strangers, 24, one_frame=True)
    with patch.object(filming, "through_h264", lambda frames, crf, fps: through_h264(frames, crf=35, fps=fps)):
        probes["Starved of bits (CRF 35), 32 px"] = bench.probes(strangers, 32)
    for name, each in probes.items():
        bench.add(name, f"{len(listed)} photos", bench.chances(each, sharp))
    for name in ("8 px", "24 px", "Blurred, 32 px", "Soft, 48 px"):
        bench.add(name, f"{len(listed)} poor crops", bench.chances(probes[name], poor))
    for name in ("Masked, 24 px", "Sunglasses, 24 px", "Grey night, 24 px", "Dark, 16 px", "Washed out, 16 px"):
        alike = bench.templates([CONDITIONS[name][1](head) for head in listed[:40]])
        bench.add_alone(name, "1 photo, likewise (40 lists)", probes[name], alike, 40)
    for name in ("8 px", "24 px"):
        bench.add_alone(name, "1 photo (40 lists)", probes[name], sharp, 40)
        if padding:
            many = stacked([sharp, enrol_for_checking(padding, bench.kit, Observer()).templates])
            bench.add(name, f"{len(many['small']):,}, padded with blends", bench.chances(probes[name], many))


def coverings(bench, faces, lists=40, strangers=216):
    """The listed photo is a camera's crop of someone who wears, or is lit by, just what every stranger is."""
    photos = {
        name: paths[:1] for name, paths in list(photos_by_person(faces / "lfw_test").items())[: lists + strangers]
    }
    heads = [each[0] for each in bench.heads(photos).values()]
    for name, change in LIKEWISE.items():
        changed = list(map(change, heads))
        crops = bench.templates(changed[:lists], partial(shrunk, width_px=40))
        bench.add_alone(
            f"{name}, 28 px", "1 crop, likewise (40 lists)", bench.probes(changed[lists:], 28), crops, lists
        )


def worn(bench, faces):
    """Real coverings and poses. Each person is a list of one in turn, and everyone else like them is a stranger."""
    for name, stems in tomllib.loads(Path(__file__).with_name("worn.toml").read_text()).items():
        people = bench.heads({stem: [faces / f"fairface/{stem}.webp"] for stem in stems.split()})
        heads = [each[0] for each in people.values()]
        probes, templates = bench.probes(heads, 28), bench.templates(heads)
        chances = [
            bench.chances(probes[:row] + probes[row + 1 :], chosen(templates, np.s_[row : row + 1]))
            for row in range(len(heads))
        ]
        bench.add(f"{name}, real, 28 px", f"1 photo, likewise ({len(heads)} lists)", np.concatenate(chances))


def studios(bench, faces):
    for studio in ("essex94", "london"):
        heads = [
            each[0]
            for each in bench.heads(
                {name: paths[:1] for name, paths in photos_by_person(faces / studio).items()}
            ).values()
        ]
        templates = bench.templates(heads)
        for width_px in (12, 32):
            probes = bench.probes(heads, width_px)
            halves = [bench.chances(probes[half::2], chosen(templates, np.s_[1 - half :: 2])) for half in (0, 1)]
            bench.add(f"`{studio}`, {width_px} px", "the other half, same studio", np.concatenate(halves))
            bench.add_alone(f"`{studio}`, {width_px} px", "1 photo, same studio (40 lists)", probes[40:], templates, 40)


def repeats_among(heads, embedder):
    """FairFace has no identities. This square matrix says which sharp photos seem to be of one person."""
    vectors = unit(np.concatenate(list(in_parallel(lambda head: embedder(face_of(head)[None]), heads))))
    return vectors @ vectors.T > SAME_PERSON


def groups(bench, faces, listed_count=30, lists=5):
    """Each list takes other people of every group, and all who are not on it are its strangers."""
    with (faces / "fairface/groups.csv").open() as file:
        labels = {row["file"]: row for row in csv.DictReader(file)}
    people = bench.heads({photo.name: [photo] for photo in fairface_photos(faces, held_out=True)[FAIRFACE_PEOPLE:]})
    heads = [each[0] for each in people.values()]
    races, genders = (np.array([labels[name][key] for name in people]) for key in ("race", "gender"))
    probes, templates = np.array(bench.probes(heads, 24)), bench.templates(heads)
    is_same = repeats_among(heads, Embedder(faces.parent / "teacher/edgeface_xs.onnx"))
    places = np.tril(races[:, None] == races, -1).sum(1)

    def chances(strangers, listed):
        turns = (listed & (places // listed_count == turn) for turn in range(lists))
        return np.concatenate(
            [bench.chances(probes[strangers & ~is_same[rows].any(0)], chosen(templates, rows)) for rows in turns]
        )

    for race in np.unique(races):
        bench.add(f"{race}, 24 px", "all groups", chances(races == race, True))
        bench.add(f"{race}, 24 px", "the same group", chances(races == race, races == race))
    for gender in np.unique(genders):
        bench.add(f"{gender}, 24 px", "all groups", chances(genders == gender, True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path)
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument("--padding", type=Path)
    parts = ["hard", "coverings", "worn", "studios", "groups"]
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    args = parser.parse_args()
    kit = Kit.load(Settings(models=args.models), Observer())
    runs = dict(zip(parts, (partial(hard_cases, padding=args.padding), coverings, worn, studios, groups), strict=True))
    for part in args.only:
        bench = Bench(kit)
        runs[part](bench, args.faces)
        table(bench.rows)


if __name__ == "__main__":
    with one_thread_each():
        main()
