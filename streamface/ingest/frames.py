"""A frame, kept as the decoder made it so that only the pixels in use are ever converted."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Self

import cv2
import numpy as np

from streamface import geometry
from streamface.ingest.colours import Colours, declared_colours
from streamface.ingest.fields import Mend, uncombed
from streamface.ingest.layouts import Layout, resized

WINDOW_FRAMES = 5
"""So many neighbouring frames are fused into one picture of a face."""


@dataclass(frozen=True)
class Frame:
    """Its size and regions are those of the upright picture with square pixels, which a `layout` makes of the planes.

    The chroma planes have the luma's size, or half of it either way. `index` counts a source's frames, dropped ones
    too, so frames are neighbours when it rises by one.
    """

    index: int
    time_s: float
    luma: np.ndarray
    chroma: tuple[np.ndarray, np.ndarray]
    colours: Colours
    wall_time: datetime | None = None
    layout: Layout | None = None

    @classmethod
    def from_bgr(
        cls, image: np.ndarray, index: int = 0, time_s: float = 0.0, wall_time: datetime | None = None
    ) -> Self:
        luma, red, blue = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb))
        return cls(index, time_s, luma, (blue, red), declared_colours(), wall_time)

    @property
    def size(self) -> tuple[int, int]:
        return self.layout.size if self.layout else (self.luma.shape[1], self.luma.shape[0])

    def grey(self, left: int, top: int, width: int, height: int) -> np.ndarray:
        """The luma of a rectangle, with the frame's edge repeated wherever the rectangle leaves it."""
        if self.layout:
            return self.layout.region(self.luma, (left, top, left + width, top + height), (width, height))
        return geometry.cut(self.luma, left, top, width, height)

    def thumbnail(self, shrink: int) -> np.ndarray:
        """The luma, smaller by a power of two."""
        columns, rows = (max(side // shrink, 1) for side in self.size)
        small, step = self.luma, 1
        while 2 * step < shrink and min(small.shape) > 1:  # OpenCV halves far faster than it quarters
            height, width = (side // 2 for side in small.shape)
            small, step = resized(small[: 2 * height, : 2 * width], (width, height)), 2 * step
        if self.layout:
            whole = 0, 0, columns * shrink, rows * shrink
            return self.layout.region(small, whole, (columns, rows), step_xy=(step, step))
        return resized(small[: 2 * rows, : 2 * columns], (columns, rows))

    def bgr(
        self,
        left: int = 0,
        top: int = 0,
        right: int | None = None,
        bottom: int | None = None,
        *,
        zoom: float = 1.0,
        mend: Mend = uncombed,
    ) -> np.ndarray:
        """The colour picture of a region inside the frame, whose `left` and `top` are even, resized by `zoom`."""
        width, height = self.size
        right, bottom = min(right or width, width), min(bottom or height, height)
        size = max(1, round((right - left) * min(zoom, 1))), max(1, round((bottom - top) * min(zoom, 1)))
        image = self.colours.bgr(cv2.merge(self._planes(left, top, right, bottom, size, mend)))
        return cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC) if zoom > 1 else image

    def _planes(
        self, left: int, top: int, right: int, bottom: int, size: tuple[int, int], mend: Mend
    ) -> list[np.ndarray]:
        down, across = (1 + (part < whole) for part, whole in zip(self.chroma[0].shape, self.luma.shape, strict=True))
        if self.layout:
            region = partial(self.layout.region, rectangle=(left, top, right, bottom), size=size)
            chroma = [region(plane, step_xy=(across, down)) for plane in self.chroma]
            return [region(self.luma, mend=mend), *chroma]
        inside = np.s_[top // down : -(-bottom // down), left // across : -(-right // across)]
        planes = mend(self.luma[top:bottom, left:right]), self.chroma[0][inside], self.chroma[1][inside]
        return [resized(plane, size) for plane in planes]
