"""What skimming saves and what it misses, where the whole of a 1080p picture keeps moving.

    python -m benchmarks.wind FACES [--models DIR] [--people 150]

FACES is as for `benchmarks.crowds`.
"""

import math
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

import streamface
from benchmarks.crowds import FPS, HEADINGS, Walker, cast, figures, in_view, read_options
from benchmarks.figures import table
from streamface.learning.filming import head_in_view, put_on, through_lens
from streamface.tracking import levels
from tests import footage

SIZE, CELL = (1920, 1080), 120
PASS_FRAMES, FRAMES_APART = 20, 3


def passers(people, width_px, rng):
    """Each drifts in a cell of their own."""
    cells = rng.permutation(np.argwhere(np.ones(np.floor_divide(SIZE, CELL))))
    for number, (name, heads) in enumerate(people.items()):
        start_xy = cells[number % len(cells)] * CELL + (CELL / 2, CELL / 3)
        path_xy = start_xy + np.outer(np.arange(PASS_FRAMES) - PASS_FRAMES / 2, rng.normal(0, 0.012 * width_px, 2))
        blurred = [through_lens(heads[0], width_px=width_px, lens_px=0.45)]
        yield Walker(name, blurred, FPS + number * FRAMES_APART, np.c_[path_xy, [width_px] * PASS_FRAMES])


def film(crowd):
    for index in range(crowd[-1].first + PASS_FRAMES):
        image = footage.leaves(index, SIZE)
        for one, (x, y, px) in in_view(crowd, index):
            (column, row), centre_xy = np.divmod([x, y], CELL)
            cell = image[int(row) * CELL :, int(column) * CELL :][:CELL, :CELL]
            scene = cell.astype(np.float32)
            one.draw_body(scene, *centre_xy, px)
            put_on(scene, head_in_view(one.heads[0], width_px=px, centre_xy=centre_xy, roll_rad=0, size=(CELL, CELL)))
            cell[:] = scene.clip(0, 255)
        yield image


def main():
    args = read_options(__doc__)
    rows = [["Faces", "Search", "Seconds", *HEADINGS[2:6]]]
    with tempfile.TemporaryDirectory() as scratch:
        people, listed = cast(args.faces, args.people, Path(scratch))
        options = {"watchlist": Path(scratch) / "gallery", "models": args.models}
        footage.watch(footage.SAMPLE, **options, to_s=0.1)  # enrols them, outside the timing
        for width_px in (8, 11, 16):
            crowd = list(passers(people, width_px, np.random.default_rng(width_px)))
            video = footage.write(Path(scratch) / f"{width_px}.mp4", film(crowd), options={"crf": "23"})
            for search, busy_pixels in (("In full", math.inf), ("Skimmed", levels.BUSY_PIXELS)):
                with patch.object(levels, "BUSY_PIXELS", busy_pixels):
                    started, events = time.perf_counter(), list(streamface.watch(video, **options))
                seconds, tracks = time.perf_counter() - started, footage.of_kind(events, "track")
                rows.append([f"{width_px} px", search, f"{seconds:.1f}", *figures(crowd, listed, tracks)[:4]])
    table(rows)


if __name__ == "__main__":
    main()
