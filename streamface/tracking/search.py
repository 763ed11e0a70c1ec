"""Decides where and at which enlargement the detector looks. It looks only where the picture has changed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from streamface import geometry
from streamface.ingest.frames import Frame
from streamface.models.yunet import Detector, Faces
from streamface.threads import in_parallel

Region = tuple[float, float, float, float]
Rectangle = tuple[int, int, int, int]

SMALLEST_SEEN_PX, LARGEST_SEEN_PX = 16, 140
"""The widths, after enlarging, between which one search is trusted. A larger find is often a patch of floor."""
MIN_SCORE, SURE_SCORE = 0.5, 0.75
HINT_SCORE, HINTED_UNDER_PX, MOST_HINTS = 0.1, 30, 48
"""The smallest faces score low. A closer look at each hint of one costs far less than enlarging everything more."""
SWEEP_EVERY_S = 30.0
CELL, CHANGE = 20, 7
"""Change is judged in cells of this side (after enlarging), and must exceed this many grey levels."""
TILE, OVERLAP = 768, 96
"""A face too tall for the overlap is large enough for the next level to see."""
PIXELS_PER_S, LONGEST_REST_S = 2_000_000, 0.5
"""After searching, a level rests in proportion to its work, while the cheaper, coarser ones go on."""


@dataclass
class _Level:
    zoom: float
    smallest_px: float
    largest_px: float
    seen: np.ndarray | None = None
    next_s: float = -math.inf


class Search:
    """`search` and `ignore` are (left, top, right, bottom) as shares of the frame, and apply to a face's centre."""

    def __init__(
        self, detector: Detector, min_face: float, search: tuple[Region, ...] = (), ignore: tuple[Region, ...] = ()
    ) -> None:
        self._detector, self._search, self._ignore = detector, search or ((0, 0, 1, 1),), ignore
        self._zoom = min(SMALLEST_SEEN_PX / min_face, 4)
        self._shrink = int(np.clip(2 ** round(math.log2(min_face / 2)), 2, 16))
        self._size, self._sweep_s = (0, 0), -math.inf
        self._levels: list[_Level] = []

    def __call__(self, frame: Frame, *, may_rest: bool = True) -> Faces:
        """The faces in whatever changed since it was last searched. Now and then, the faces everywhere."""
        if frame.size != self._size or frame.time_s >= self._sweep_s:
            self._size, self._sweep_s = frame.size, (frame.time_s // SWEEP_EVERY_S + 1) * SWEEP_EVERY_S
            self._levels = self._plan(min(frame.size))
        columns, rows = (max(side // self._shrink, 1) for side in frame.size)
        small = frame.luma[: rows * self._shrink, : columns * self._shrink]
        for times in reversed(range(self._shrink.bit_length() - 1)):  # OpenCV halves far faster than it quarters
            small = cv2.resize(small, (columns << times, rows << times), interpolation=cv2.INTER_AREA)
        parts = []
        for level in self._levels:
            if may_rest and frame.time_s < level.next_s:
                continue
            regions = self._changed(level, small)
            pixels = sum((right - left) * (bottom - top) for left, top, right, bottom in regions) * level.zoom**2
            level.next_s = frame.time_s + min(pixels / PIXELS_PER_S, LONGEST_REST_S)
            tiles = [tile for region in regions for tile in _tiles(region, level.zoom)]
            each = in_parallel if pixels > TILE**2 else map
            for found in each(partial(self._search_tile, frame, level), tiles):
                parts += found
        return self._allowed(distinct(Faces.join(parts)), frame)

    def around(self, frame: Frame, box_xywh: np.ndarray) -> Faces:
        """A closer look at where a known face should be, enlarged to suit it. Any thread may ask for one."""
        reach = 1.5 * box_xywh[2]
        (x, y), (width, height) = geometry.centres(box_xywh), frame.size
        left, top = max(0, int(x - reach) // 2 * 2), max(0, int(y - reach) // 2 * 2)
        right, bottom = min(width, int(x + reach)), min(height, int(y + reach))
        if right - left < reach / 2 or bottom - top < reach / 2:
            return Faces.join([])
        return self._allowed(self._look(frame, (left, top, right, bottom), 31 / box_xywh[2], MIN_SCORE), frame)

    def _search_tile(self, frame: Frame, level: _Level, tile: Rectangle) -> list[Faces]:
        found = self._look(frame, tile, level.zoom, MIN_SCORE if level.smallest_px else HINT_SCORE)
        found = found[(found.boxes_xywh[:, 2] >= level.smallest_px) & (found.boxes_xywh[:, 2] <= level.largest_px)]
        hints = found[(found.scores < SURE_SCORE) & (found.boxes_xywh[:, 2] < HINTED_UNDER_PX / self._zoom)]
        return [
            found[found.scores >= MIN_SCORE],
            *(self.around(frame, box) for box in hints.boxes_xywh[np.argsort(-hints.scores)[:MOST_HINTS]]),
        ]

    def _plan(self, shorter_side: int) -> list[_Level]:
        levels = [_Level(self._zoom, 0, LARGEST_SEEN_PX / self._zoom)]
        while levels[-1].largest_px < 0.7 * shorter_side:
            zoom = levels[-1].zoom / 4
            levels.append(_Level(zoom, 14 / zoom, LARGEST_SEEN_PX / zoom))
        levels[-1].largest_px = math.inf
        return levels

    def _changed(self, level: _Level, small: np.ndarray) -> list[Rectangle]:
        """Rectangles around what differs from when this level last searched it, with room for a face."""
        if level.seen is None:
            level.seen, changed = small.copy(), np.ones(small.shape, np.uint8)
        else:
            difference = cv2.absdiff(small, level.seen)
            if cv2.minMaxLoc(difference)[1] <= CHANGE:
                return []
            noise = float(np.median(difference[::7, ::7]))
            changed = (difference > np.clip(5 * noise, CHANGE, 3 * CHANGE)).view(np.uint8)
        changed = changed & self._mask(small.shape)
        step = max(1, round(CELL / level.zoom / self._shrink))
        cells = cv2.dilate(changed, np.ones((step, step), np.uint8), anchor=(0, 0))[::step, ::step]
        boxes = cv2.connectedComponentsWithStats(cv2.dilate(cells, np.ones((5, 5), np.uint8)))[2][1:, :4] * step
        regions = []
        for x, y, width, height in boxes[np.argsort(-boxes[:, 2] * boxes[:, 3])].tolist():
            if changed[y : y + height, x : x + width].any():  # a larger rectangle may have covered it
                changed[y : y + height, x : x + width] = 0
                level.seen[y : y + height, x : x + width] = small[y : y + height, x : x + width]
                right = self._size[0] if x + width >= small.shape[1] else (x + width) * self._shrink
                bottom = self._size[1] if y + height >= small.shape[0] else (y + height) * self._shrink
                regions.append((x * self._shrink, y * self._shrink, right, bottom))
        return regions

    def _mask(self, shape: tuple[int, ...]) -> np.ndarray:
        mask, (rows, columns) = np.zeros(shape, np.uint8), shape
        for regions, value in ((self._search, 1), (self._ignore, 0)):
            for left, top, right, bottom in regions:
                mask[round(top * rows) : round(bottom * rows), round(left * columns) : round(right * columns)] = value
        return mask

    def _look(self, frame: Frame, rectangle: Rectangle, zoom: float, min_score: float) -> Faces:
        found = self._detector(frame.bgr(*rectangle, zoom=zoom), min_score).placed(zoom, rectangle[:2])
        # A face that the rectangle's edge cuts gets a wrong box. The frame's own edge cannot be helped.
        inner = np.where(np.array(rectangle) == (0, 0, *frame.size), np.array([-1, -1, 1, 1]) * np.inf, rectangle)
        corners, sizes = found.boxes_xywh[:, :2], found.boxes_xywh[:, 2:]
        margins = np.hstack([corners - inner[:2], inner[2:] - corners - sizes])
        return found[(margins.min(1) > 0) & (sizes[:, 0] >= 3)]

    def _allowed(self, faces: Faces, frame: Frame) -> Faces:
        shares = (geometry.centres(faces.boxes_xywh) / frame.size).clip(0, 1)[:, None]

        def inside(regions: tuple[Region, ...]) -> np.ndarray:
            corners = np.reshape(regions, (-1, 4))
            return ((shares >= corners[:, :2]) & (shares <= corners[:, 2:])).all(2).sum(1) > 0

        return faces[inside(self._search) & ~inside(self._ignore)]


def _tiles(region: Rectangle, zoom: float) -> Iterator[Rectangle]:
    """Overlapping pieces, since the detector's memory grows with its input."""

    def cuts(start: int, end: int) -> list[tuple[int, int]]:
        overlap = OVERLAP / zoom
        count = max(1, math.ceil((end - start - overlap) / (TILE / zoom - overlap)))
        stride = (end - start - overlap) / count
        return [
            (int(start + n * stride) // 2 * 2, min(end, math.ceil(start + (n + 1) * stride + overlap)))
            for n in range(count)
        ]

    left, top, right, bottom = region
    return ((x0, y0, x1, y1) for y0, y1 in cuts(top, bottom) for x0, x1 in cuts(left, right))


def distinct(faces: Faces) -> Faces:
    """Of faces that mostly cover each other, only the surest."""
    if len(faces) < 2:
        return faces
    faces = faces[np.argsort(-faces.scores)]
    return faces[np.triu(geometry.overlaps(faces.boxes_xywh, faces.boxes_xywh), 1).max(0) <= 0.6]
