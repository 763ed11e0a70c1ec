"""Films still heads as a far camera would, and sends the footage through the real tracker."""

from collections.abc import Iterator

import cv2
import numpy as np

from streamface import geometry
from streamface.ingest.codec import through_h264
from streamface.ingest.frames import Frame
from streamface.learning.people import HEAD_MARGIN, HEAD_SIDE
from streamface.models.yunet import Detector
from streamface.reconstruction.imaging import blur_px
from streamface.tracking.search import Search
from streamface.tracking.tracker import track_all
from streamface.tracking.windows import Window

FPS, FRAMES, COLUMNS, WAVE = 15, 15, 6, 36
BACKDROP = 110
_CENTRE_XY = geometry.FACE_CENTRE_XY + HEAD_MARGIN


def head_in_view(
    head: np.ndarray, *, width_px: float, centre_xy: np.ndarray, roll_rad: float, size: tuple[int, int]
) -> np.ndarray:
    """A blurred head, as floats, sampled by a (width, height) sensor on which its face is `width_px` wide."""
    to_sensor = geometry.similarity(
        width_px / geometry.FACE_WIDTH, roll_rad, centre_xy - _CENTRE_XY, about_xy=_CENTRE_XY
    )
    return cv2.warpAffine(head, to_sensor, size)


def through_lens(head: np.ndarray, *, width_px: float, lens_px: float) -> np.ndarray:
    """A head, fading to nothing at its edge and blurred by a lens and a sensor's pixels.

    The fourth channel is its cover.
    """
    radius = np.hypot(*((np.indices((HEAD_SIDE, HEAD_SIDE)) - (HEAD_SIDE - 1) / 2) / (HEAD_SIDE / 2)))
    cover = np.clip((1 - radius) * 8, 0, 1).astype(np.float32)[..., None]
    sigma = blur_px(lens_px) * geometry.FACE_WIDTH / width_px
    return cv2.GaussianBlur(np.dstack([head * cover, cover]), (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)


def put_on(scene: np.ndarray, seen: np.ndarray) -> None:
    scene *= 1 - seen[..., 3:]
    scene += seen[..., :3]


def film_wave(heads: list[np.ndarray], width_px: float, cell: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """H.264 footage in which each head drifts in its own cell, for up to a second, in its own light and focus."""
    rows = -(-len(heads) // COLUMNS)
    frames = np.full((FRAMES, rows * cell, COLUMNS * cell, 3), BACKDROP, np.float32)
    for index, head in enumerate(heads):
        if rng.random() < 0.1:
            head = cv2.cvtColor(cv2.cvtColor(head, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        if rng.random() < 0.15:
            head = cv2.convertScaleAbs(head, alpha=rng.uniform(0.4, 0.8))
        own_px, step, roll = width_px * rng.uniform(0.88, 1.14), rng.normal(0, 0.015 * width_px, 2), rng.normal(0, 0.06)
        blurred = through_lens(
            head, width_px=own_px, lens_px=rng.uniform(0.25, 0.55) if rng.random() < 0.88 else rng.uniform(0.55, 1)
        )
        top, left = index // COLUMNS * cell, index % COLUMNS * cell
        for time in range(FRAMES if rng.random() < 0.75 else rng.integers(1, FRAMES)):
            centre_xy = cell / 2 + step * (time - FRAMES / 2) + rng.normal(0, 0.15, 2)
            seen = head_in_view(blurred, width_px=own_px, centre_xy=centre_xy, roll_rad=roll, size=(cell, cell))
            put_on(frames[time, top : top + cell, left : left + cell], seen)
    frames += rng.uniform(1, 4) * rng.standard_normal((*frames.shape[:3], 1), np.float32)
    return through_h264(frames.clip(0, 255).astype(np.uint8), crf=rng.triangular(14, 21, 28), fps=FPS)


def windows_of_wave(
    heads: list[np.ndarray], width_px: float, detector: Detector, rng: np.random.Generator
) -> list[list[Window]]:
    """The windows of each head's longest track; none, where the head was not found."""
    cell = round(1.3 * width_px) * 2 + 4
    images = film_wave(heads, width_px, cell, rng)
    frames = (Frame.from_bgr(image, index, index / FPS) for index, image in enumerate(images))
    tracks: dict[int, list[Window]] = {}
    for step in track_all(frames, Search(detector, max(8, width_px * 2 / 3))):
        for window in step.windows:
            tracks.setdefault(window.track, []).append(window)
    found: list[list[Window]] = [[] for _ in heads]
    for windows in sorted(tracks.values(), key=len):
        box = windows[0].middle.box_xywh
        (column, row), within = np.divmod(geometry.centres(box), cell)
        index = int(row * COLUMNS + column)
        if np.hypot(*(within - cell / 2)) < 0.6 * width_px and box[2] < 1.6 * width_px and index < len(heads):
            found[index] = windows
    return found
