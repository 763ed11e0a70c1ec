"""Whether people who hide and replace one another keep their own names, also where frames are missing.

    python -m benchmarks.crowds FACES [--models DIR] [--people 150]

FACES has a folder for each person, with ten or more pictures of one sitting, or else two photos.
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import streamface
from benchmarks.figures import table
from streamface import geometry
from streamface.events import Observer
from streamface.learning.filming import BACKDROP, head_in_view, put_on, through_lens
from streamface.learning.people import photos_by_person, read_all, read_head
from streamface.models.networks import Networks
from streamface.settings import Settings
from tests import footage

FPS, WALK_FRAMES, FRAMES_APART, GROWTH = 15, 60, 10, 1.7
FRAMES_KEPT = {"All frames": (1, 1), "5 of every 15": (5, 15), "2 a second": (1, 7)}
SCENE_WIDTHS = np.array([18, 7])
HEADINGS = [
    "Faces", "Frames", "Found %", "Tracks a pass", "Named %", "Wrong", "Tracks that end on someone else",
    "Strangers with a chance under 0.1, %",
]  # fmt: skip


@dataclass(frozen=True)
class Walker:
    """`places` has a row (x, y, face width) for each frame from `first`."""

    name: str
    heads: list
    first: int
    places: np.ndarray

    def draw_body(self, scene, x, y, px):
        cv2.ellipse(scene, ((x, y + 3 * px), (2.4 * px, 4.4 * px), 0), [40 + self.first % 120] * 3, -1)


def walkers(people, width_px, rng):
    """People come through one door and fan out toward the camera, each at their own pace."""
    steps = np.arange(WALK_FRAMES)
    for number, (name, heads) in enumerate(people.items()):
        gone = (steps / WALK_FRAMES) ** rng.uniform(0.7, 1.4)
        x = 9 + rng.uniform(-1.5, 1.5) + rng.uniform(-6, 6) * gone
        y = 2.5 + rng.uniform(-0.5, 0.5) + 1.5 * gone + 0.06 * np.sin(steps * 0.8 + number)
        places = width_px * np.column_stack([x, y, rng.uniform(0.9, 1.1) * GROWTH**gone])
        yield Walker(name, heads, number * FRAMES_APART + int(rng.integers(FRAMES_APART)), places)


def in_view(crowd, index):
    """Each person in a frame with their place, the farthest first."""
    seen = [(one, one.places[index - one.first]) for one in crowd if 0 <= index - one.first < len(one.places)]
    return sorted(seen, key=lambda each: each[1][2])


def film(crowd, width_px, rng, scene_widths=SCENE_WIDTHS):
    size = tuple((scene_widths * width_px // 2 * 2).tolist())
    for index in range(max(one.first + len(one.places) for one in crowd)):
        scene = np.full((*size[::-1], 3), BACKDROP, np.float32)
        for one, (x, y, px) in in_view(crowd, index):
            head = through_lens(one.heads[index // 2 % len(one.heads)], width_px=px, lens_px=0.45)
            light = 0.85 + 0.3 * np.sin(x / width_px + y / width_px) * np.linspace(-1, 1, len(head))[:, None]
            head[..., :3] *= light
            one.draw_body(scene, x, y, px)
            roll_rad = 0.1 * np.sin(index / 9 + one.first)
            put_on(scene, head_in_view(head, width_px=px, centre_xy=np.array([x, y]), roll_rad=roll_rad, size=size))
        yield (scene + rng.normal(0, 3, (*size[::-1], 1))).clip(0, 255).astype(np.uint8)


def person_at(crowd, place):
    """Of those whose face could be at a place, the nearest to the camera, who hides the rest."""
    centre_xy = geometry.centres(np.array(place.box))
    seen = reversed(in_view(crowd, round(place.time_s * FPS)))
    return next((one.name for one, (*xy, px) in seen if np.hypot(*(xy - centre_xy)) < 0.45 * px), None)


def figures(crowd, listed, tracks):
    """A track belongs to whoever its best picture shows, so a name beside another's face is wrong."""
    shown = [(track, person_at(crowd, track.best)) for track in tracks]
    counts = Counter(person for _, person in shown if person)
    named = {person for track, person in shown if person and track.person == person}
    alarming = {person for track, person in shown if track.false_alarm_chance < 0.1} - {None, *listed}
    return [
        f"{100 * len(counts) / len(crowd):.0f}",
        f"{counts.total() / len(counts):.2f}",
        f"{100 * len(named) / len(listed):.0f}",
        sum(track.person not in (None, person) for track, person in shown),
        sum(len({person, person_at(crowd, track.last)} - {None}) > 1 for track, person in shown),
        f"{100 * len(alarming) / len(counts.keys() - listed):.0f}",
    ]


def cast(faces, count, folder):
    """Every other person is enrolled in `folder`, by their first photo. All are filmed from their later ones."""
    photos = [(name, paths) for name, paths in photos_by_person(faces).items() if len(paths) > 1][:count]
    read = partial(read_head, networks=Networks.load(Settings(models=Path("builtin")), Observer()))
    people = read_all(
        {name: paths[len(paths) // 2 :] if len(paths) > 9 else paths[1:2] for name, paths in photos}, read, Observer()
    )
    listed = {name: paths[0] for name, paths in photos[::2] if name in people}
    (folder / "gallery").mkdir()
    for name, path in listed.items():
        (folder / "gallery" / f"{name}{path.suffix}").write_bytes(path.read_bytes())
    return people, listed


def scenes(faces, count, folder):
    people, listed = cast(faces, count, folder)
    for width_px in (9, 14, 28):
        rng = np.random.default_rng(width_px)
        crowd = list(walkers(people, width_px, rng))
        images = list(film(crowd, width_px, rng))
        for label, (kept, of) in FRAMES_KEPT.items():
            indices = [index for index in range(len(images)) if index % of < kept]
            video = footage.write(
                folder / f"{width_px}-{of}.mp4",
                [images[index] for index in indices],
                rate=FPS,
                times=[index / FPS for index in indices],
                options={"crf": "23"},
            )
            yield f"{width_px} to {width_px * GROWTH:.0f} px", label, crowd, listed, video


def read_options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("faces", type=Path)
    parser.add_argument("--models", default="builtin")
    parser.add_argument("--people", type=int, default=150)
    return parser.parse_args()


def main():
    args = read_options(__doc__)
    rows = [HEADINGS]
    with tempfile.TemporaryDirectory() as scratch:
        for size, frames, crowd, listed, video in scenes(args.faces, args.people, Path(scratch)):
            events = streamface.watch(video, watchlist=Path(scratch) / "gallery", models=args.models)
            rows.append([size, frames, *figures(crowd, listed, footage.of_kind(list(events), "track"))])
    table(rows)


if __name__ == "__main__":
    main()
