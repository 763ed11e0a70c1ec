"""Whether someone who crosses the picture quickly stays one track, and so gets one try at a name.

    python -m benchmarks.pace FACES [--models DIR] [--people 150]

FACES is as for `benchmarks.crowds`.
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.crowds import FPS, FRAMES_APART, HEADINGS, Walker, cast, figures, film, read_options
from benchmarks.figures import table
from tests import footage

WIDTH_PX, SCENE_WIDTHS = 16, np.array([36, 7])
WIDTHS_PER_S = {"Walking": 9, "Jogging": 16, "Running": 28}
"""A face is about 15 cm wide, so these are 5, 9 and 15 km/h."""


def runners(people, widths_per_s, rng):
    """People cross from either side, each at their own height, and within a fifth of the pace."""
    for number, (name, heads) in enumerate(people.items()):
        x = np.arange(rng.uniform(-2, -1), SCENE_WIDTHS[0] + 1, widths_per_s * rng.uniform(0.8, 1.2) / FPS)
        y = rng.uniform(1.5, 4) + 0.2 * np.sin(np.arange(len(x)) * 1.1 + number)
        places = np.column_stack([x[:: rng.choice([-1, 1])], y, np.full(len(x), rng.uniform(0.9, 1.1))])
        yield Walker(name, heads, 2 * FRAMES_APART * number + int(rng.integers(2 * FRAMES_APART)), WIDTH_PX * places)


def main():
    args = read_options(__doc__)
    rows = [["Pace", "Frames a second", *HEADINGS[2:]]]
    with tempfile.TemporaryDirectory() as scratch:
        people, listed = cast(args.faces, args.people, Path(scratch))
        for pace, widths_per_s in WIDTHS_PER_S.items():
            rng = np.random.default_rng(widths_per_s)
            crowd = list(runners(people, widths_per_s, rng))
            images = list(film(crowd, WIDTH_PX, rng, SCENE_WIDTHS))
            for rate in (15, 5):
                kept = images[:: FPS // rate]
                video = footage.write(Path(scratch) / "camera.mp4", kept, rate=rate, options={"crf": "23"})
                tracks = footage.tracks(video, watchlist=Path(scratch) / "gallery", models=args.models)
                rows.append([pace, rate, *figures(crowd, listed, tracks)])
    table(rows)


if __name__ == "__main__":
    main()
