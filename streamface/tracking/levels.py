"""The enlargements at which a frame is searched. Each keeps track of what has changed since it last looked."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np

from streamface.tracking.change import changes, relit
from streamface.tracking.rectangles import Rectangle, area, blobs, enclosing, tiles

SMALLEST_SEEN_PX, LARGEST_SEEN_PX = 16, 140
"""The widths, after enlarging, between which one search is trusted. A larger find is often a patch of floor."""
CELL = 20
"""Change is gathered in cells of this side, after enlarging."""
TILE, OVERLAP = 768, 96
"""A face too tall for the overlap is large enough for the next level to see."""
BUSY_PIXELS, BUSY_TURNS = 2_000_000, 5
"""Where so large a region keeps changing, as trees do, one tile in so many is searched, and the rest are skimmed."""


@dataclass
class Level:
    """It judges change on a copy of the frame that is `shrink` times smaller."""

    zoom: float
    smallest_px: float
    largest_px: float
    shrink: int
    next_s: float = -math.inf
    _seen: np.ndarray | None = None
    _busy_searches: int = 1
    """How many in a row. A video's opening is skimmed too: whoever moves after it is searched for in full."""
    _unswept: list[Rectangle] = field(default_factory=list)

    def pixels(self, region: Rectangle) -> float:
        return area(region) * self.zoom**2

    def changed(self, small: np.ndarray, mask: np.ndarray, size: tuple[int, int]) -> list[Rectangle]:
        """Rectangles around what differs, within the mask, from when it was last asked, with room for a face."""
        if self._seen is None:
            self._seen, changed = small.copy(), np.ones(small.shape, np.uint8)
        elif (before := relit(self._seen, small)) is not None:
            self._seen, changed = small.copy(), changes(small, before)
        else:
            changed = changes(small, self._seen)
        regions = self._around(changed & mask, size) if changed.any() else []
        for region in regions:
            left, top, right, bottom = (math.ceil(edge / self.shrink) for edge in region)
            self._seen[top:bottom, left:right] = small[top:bottom, left:right]
        return regions

    def _around(self, marks: np.ndarray, size: tuple[int, int]) -> list[Rectangle]:
        step = max(1, round(CELL / self.zoom / self.shrink))
        cells = cv2.dilate(marks, np.ones((step, step), np.uint8), anchor=(0, 0))[::step, ::step]
        roomy = blobs(cv2.dilate(cells, np.ones((5, 5), np.uint8))) * step
        return enclosing(marks, roomy, (0, 0, *size), self.shrink)

    def _tiles(self, region: Rectangle) -> Iterator[Rectangle]:
        return tiles(region, TILE / self.zoom, OVERLAP / self.zoom)

    def sweep(self, small: np.ndarray, mask: np.ndarray, size: tuple[int, int]) -> None:
        """Has all of the mask searched again: a large one by a tile at a time, so that a camera is not kept waiting."""
        regions = self._around(mask.copy(), size)
        if self._seen is None or sum(map(self.pixels, regions)) <= BUSY_PIXELS:
            self._seen, self.next_s = None, -math.inf
        elif not self._unswept:
            self._unswept = [tile for region in regions for tile in self._tiles(region)]
            # Light that has drifted would go on counting as noise, and hide faint changes.
            np.copyto(self._seen, small, where=changes(small, self._seen) == 0)

    def next_tiles(self, regions: list[Rectangle], *, may_skim: bool) -> list[tuple[Rectangle, bool]]:
        """The sweep's next tile and each tile of the regions, and whether a skim will do for it this time."""
        chosen, turn = [(self._unswept.pop(), may_skim)] if self._unswept else [], self._busy_searches
        are_busy = [may_skim and self.pixels(region) > BUSY_PIXELS for region in regions]
        self._busy_searches = turn + 1 if any(are_busy) else 0
        for region, is_busy in zip(regions, are_busy, strict=True):
            for number, tile in enumerate(self._tiles(region), turn):
                chosen.append((tile, is_busy and turn > 0 and number % BUSY_TURNS > 0))
        return chosen


def levels_for(zoom: float, shrink: int, shorter_side: int) -> list[Level]:
    """From the finest, at `zoom`, to one that sees a face as large as the frame."""
    levels = [Level(zoom, 0, LARGEST_SEEN_PX / zoom, shrink)]
    while levels[-1].largest_px < 0.7 * shorter_side:
        zoom /= 4
        levels.append(Level(zoom, 14 / zoom, LARGEST_SEEN_PX / zoom, shrink))
    levels[-1].largest_px = math.inf
    return levels
