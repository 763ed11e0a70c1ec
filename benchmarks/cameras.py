"""What a soft, zoomed, starved or squeezed picture costs, on one crowd with faces 28 to 48 px wide.

    python -m benchmarks.cameras FACES [--models DIR] [--people 150]

FACES is as for `benchmarks.crowds`.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.crowds import FPS, HEADINGS, SCENE_WIDTHS, cast, figures, film, read_options, walkers
from benchmarks.figures import table
from streamface.matching.sharpness import Sharpness
from tests import footage

WIDTH_PX = 28


@dataclass(frozen=True)
class Camera:
    """It keeps a share of the `columns`."""

    change: Callable = np.asarray
    crf: int = 23
    columns: float = 1

    def record(self, images, path):
        size = round(images[0].shape[1] * self.columns / 2) * 2, len(images[0])
        kept = (cv2.resize(self.change(image), size, interpolation=cv2.INTER_AREA) for image in images)
        return footage.write(path, kept, rate=FPS, options={"crf": str(self.crf)})


def zoomed(image):
    small = cv2.resize(image, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, image.shape[1::-1], interpolation=cv2.INTER_CUBIC)


CAMERAS = {
    "Sharp": Camera(),
    "A blur of 1 px": Camera(partial(cv2.GaussianBlur, ksize=(0, 0), sigmaX=1)),
    "A blur of 2 px": Camera(partial(cv2.GaussianBlur, ksize=(0, 0), sigmaX=2)),
    "A digital zoom of 3": Camera(zoomed),
    "Starved of bits (CRF 34)": Camera(crf=34),
    "16:9 squeezed to 4:3": Camera(columns=0.75),
    "Half the columns": Camera(columns=0.5),
}


def main():
    args = read_options(__doc__)
    rows = [["Picture", "Found %", "Named %", "Wrong", HEADINGS[-1], "Named % if taken as it looks"]]
    with tempfile.TemporaryDirectory() as scratch:
        people, listed = cast(args.faces, args.people, Path(scratch))
        rng = np.random.default_rng(WIDTH_PX)
        crowd = list(walkers(people, WIDTH_PX, rng))
        images = list(film(crowd, WIDTH_PX, rng))
        for number, (name, camera) in enumerate(CAMERAS.items()):
            video = camera.record(images, Path(scratch) / f"{number}.mp4")
            tracks = partial(footage.tracks, video, watchlist=Path(scratch) / "gallery", models=args.models)
            found, _, named, wrong, _, alarming = figures(crowd, listed, tracks(aspect=np.divide(*SCENE_WIDTHS)))
            squeezed = [replace(one, places=one.places * (camera.columns, 1, 1)) for one in crowd]
            with patch.object(Sharpness, "width_px", lambda _, face_px: face_px):
                rows.append([name, found, named, wrong, alarming, figures(squeezed, listed, tracks())[2]])
    table(rows)


if __name__ == "__main__":
    main()
