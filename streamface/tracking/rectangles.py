"""The pieces of a frame that the detector is shown."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

Rectangle = tuple[int, int, int, int]
"""Left, top, right and bottom, in a frame's pixels. The left and top are even, as `Frame.bgr` needs."""


def area(rectangle: Rectangle) -> int:
    left, top, right, bottom = rectangle
    return (right - left) * (bottom - top)


def tiles(region: Rectangle, side_px: float, overlap_px: float) -> Iterator[Rectangle]:
    """Overlapping pieces, since the detector's memory grows with its input."""

    def cuts(start: int, end: int) -> list[tuple[int, int]]:
        count = max(1, math.ceil((end - start - overlap_px) / (side_px - overlap_px)))
        stride = (end - start - overlap_px) / count
        return [
            (int(start + n * stride) // 2 * 2, min(end, math.ceil(start + (n + 1) * stride + overlap_px)))
            for n in range(count)
        ]

    left, top, right, bottom = region
    return ((x0, y0, x1, y1) for y0, y1 in cuts(top, bottom) for x0, x1 in cuts(left, right))


def blobs(cells: np.ndarray) -> np.ndarray:
    """The (n, 4) x, y, width and height of each group of marked cells that touch, the largest first."""
    boxes = cv2.connectedComponentsWithStats(cells)[2][1:, :4]
    return boxes[np.argsort(-boxes[:, 2] * boxes[:, 3])]


def enclosing(marks: np.ndarray, blobs_xywh: np.ndarray, within: Rectangle, cell_px: int) -> list[Rectangle]:
    """A rectangle for each blob that holds a mark of its own. `marks` has a cell for each `cell_px`, and is wiped."""
    left, top, right, bottom = within
    rectangles = []
    for x, y, width, height in blobs_xywh.tolist():
        if marks[y : y + height, x : x + width].any():  # a larger rectangle may have covered it
            marks[y : y + height, x : x + width] = 0
            x1 = right if x + width >= marks.shape[1] else left + (x + width) * cell_px
            y1 = bottom if y + height >= marks.shape[0] else top + (y + height) * cell_px
            rectangles.append((left + x * cell_px, top + y * cell_px, x1, y1))
    return rectangles


def covering(centres_xy: np.ndarray, reaches_px: np.ndarray, within: Rectangle, cell_px: int) -> list[Rectangle]:
    """Rectangles that hold a square about each centre, with one for all squares that touch. `cell_px` is even."""
    left, top, right, bottom = within
    cells = np.zeros((-((top - bottom) // cell_px), -((left - right) // cell_px)), np.uint8)
    corners = np.hstack([centres_xy - reaches_px[:, None], centres_xy + reaches_px[:, None]]) - (left, top, left, top)
    for x0, y0, x1, y1 in (corners / cell_px).round().clip(0).astype(int).tolist():
        cells[y0:y1, x0:x1] = 1
    return enclosing(cells, blobs(cells), within, cell_px)
