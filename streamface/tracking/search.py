"""Decides where and at which enlargement the detector looks. It looks only where the picture has changed."""

import math
from functools import partial

import numpy as np

from streamface import geometry
from streamface.ingest.fields import uncombed
from streamface.ingest.frames import Frame
from streamface.models.yunet import Detector, Faces
from streamface.threads import a_core, in_parallel
from streamface.tracking.levels import SMALLEST_SEEN_PX, TILE, Level, levels_for
from streamface.tracking.rectangles import Rectangle, covering

Region = tuple[float, float, float, float]

MIN_SCORE, SURE_SCORE = 0.5, 0.75
HINT_SCORE, HINTED_UNDER_PX, MOST_HINTS = 0.1, 30, 48
"""The smallest faces score low. A closer look at each hint of one costs far less than enlarging everything more."""
SWEEP_EVERY_S = 30.0
PIXELS_PER_S, LONGEST_REST_S = 2_000_000, 0.5
"""After searching, a level rests in proportion to its work, while the cheaper, coarser ones go on."""
SKIM_ZOOM, SKIM_SCORE, SKIM_REACH = 0.625, 0.02, 1.6
"""At this share of the enlargement, most small faces still score so much. So many widths around each are searched."""


class Search:
    """`search` and `ignore` are (left, top, right, bottom) as shares of the frame, and apply to a face's centre."""

    def __init__(
        self, detector: Detector, min_face: float, search: tuple[Region, ...] = (), ignore: tuple[Region, ...] = ()
    ) -> None:
        self._detector, self._search, self._ignore = detector, search or ((0, 0, 1, 1),), ignore
        self._zoom = min(SMALLEST_SEEN_PX / min_face, 4)
        self._shrink = int(np.clip(2 ** round(math.log2(min_face / 2)), 2, 16))
        self._size, self._sweep_s = (0, 0), -math.inf
        self._levels: list[Level] = []
        self._mask = np.zeros((0, 0), np.uint8)

    def __call__(self, frame: Frame, *, may_rest: bool = True) -> Faces:
        """The faces in whatever changed since it was last searched. Now and then, the faces everywhere.

        Unless it `may_rest`, no level waits its turn and nothing is skimmed.
        """
        small = frame.thumbnail(self._shrink)
        if frame.size != self._size:
            self._size, self._mask = frame.size, self._mask_of(*small.shape)
            self._levels = levels_for(self._zoom, self._shrink, min(frame.size))
        elif frame.time_s >= self._sweep_s:
            for level in self._levels:
                level.sweep(small, self._mask, frame.size)
        self._sweep_s = (frame.time_s // SWEEP_EVERY_S + 1) * SWEEP_EVERY_S
        parts = []
        for level in self._levels:
            if may_rest and frame.time_s < level.next_s:
                continue
            regions = level.changed(small, self._mask, frame.size)
            pixels = sum(map(level.pixels, regions))
            level.next_s = frame.time_s + min(pixels / PIXELS_PER_S, LONGEST_REST_S)
            tiles = level.next_tiles(regions, may_skim=may_rest and level is self._levels[0])
            each = in_parallel if pixels > TILE**2 else map
            for found in each(partial(self._search_or_skim, frame, level), tiles):
                parts += found
        return self._allowed(distinct(Faces.join(parts)), frame)

    def around(self, frame: Frame, box_xywh: np.ndarray, *, moved_widths: float = 0) -> Faces:
        """A closer look at where a known face should be, enlarged to suit it. Any thread may ask for one."""
        reach = (1.5 + moved_widths) * box_xywh[2]
        (x, y), (width, height) = geometry.centres(box_xywh), frame.size
        left, top = max(0, int(x - reach) // 2 * 2), max(0, int(y - reach) // 2 * 2)
        right, bottom = min(width, int(x + reach)), min(height, int(y + reach))
        if right - left < reach / 2 or bottom - top < reach / 2:
            return Faces.join([])
        return self._allowed(self._look(frame, (left, top, right, bottom), 31 / box_xywh[2], MIN_SCORE), frame)

    def _search_or_skim(self, frame: Frame, level: Level, job: tuple[Rectangle, bool]) -> list[Faces]:
        tile, is_skimmed = job
        with a_core():
            parts = self._skim(frame, level, tile) if is_skimmed else [tile]
            return [found for part in parts for found in self._search_tile(frame, level, part)]

    def _skim(self, frame: Frame, level: Level, tile: Rectangle) -> list[Rectangle]:
        """The parts of a tile that hint at a face, for two fifths of the work of searching it."""
        hints = self._look(frame, tile, level.zoom * SKIM_ZOOM, SKIM_SCORE).boxes_xywh
        hints = hints[hints[:, 2] <= level.largest_px]
        reaches_px = SKIM_REACH * np.maximum(hints[:, 2], SMALLEST_SEEN_PX / level.zoom)
        return covering(geometry.centres(hints), reaches_px, tile, self._shrink)

    def _search_tile(self, frame: Frame, level: Level, tile: Rectangle) -> list[Faces]:
        found = self._look(frame, tile, level.zoom, MIN_SCORE if level.smallest_px else HINT_SCORE)
        found = found[(found.boxes_xywh[:, 2] >= level.smallest_px) & (found.boxes_xywh[:, 2] <= level.largest_px)]
        hints = found[(found.scores < SURE_SCORE) & (found.boxes_xywh[:, 2] < HINTED_UNDER_PX / self._zoom)]
        return [
            found[found.scores >= MIN_SCORE],
            *(self.around(frame, box) for box in hints.boxes_xywh[np.argsort(-hints.scores)[:MOST_HINTS]]),
        ]

    def _mask_of(self, rows: int, columns: int) -> np.ndarray:
        mask = np.zeros((rows, columns), np.uint8)
        for regions, value in ((self._search, 1), (self._ignore, 0)):
            for left, top, right, bottom in regions:
                mask[round(top * rows) : round(bottom * rows), round(left * columns) : round(right * columns)] = value
        return mask

    def _look(self, frame: Frame, rectangle: Rectangle, zoom: float, min_score: float) -> Faces:
        mend = uncombed if zoom > 0.5 else np.asarray  # shrinking blends the rows anyway
        found = self._detector(frame.bgr(*rectangle, zoom=zoom, mend=mend), min_score).placed(zoom, rectangle[:2])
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


def distinct(faces: Faces) -> Faces:
    """Of faces that mostly cover each other, only the surest."""
    if len(faces) < 2:
        return faces
    faces = faces[np.argsort(-faces.scores)]
    return faces[np.triu(geometry.overlaps(faces.boxes_xywh, faces.boxes_xywh), 1).max(0) <= 0.6]
