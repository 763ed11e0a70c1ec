"""A frame, kept as the decoder made it so that only the pixels in use are ever converted."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Self

import cv2
import numpy as np

from streamface.ingest.fields import is_combed, one_field

WINDOW_FRAMES = 5
"""So many neighbouring frames are fused into one picture of a face."""


@cache
def yuv_to_bgr(*, bt709: bool, full_range: bool) -> np.ndarray:
    """The 3x4 matrix of ITU-R BT.601 or BT.709."""
    red, blue = (0.2126, 0.0722) if bt709 else (0.299, 0.114)
    to_blue, to_red, green = 2 * (1 - blue), 2 * (1 - red), 1 - red - blue
    matrix = np.array([[1, to_blue, 0], [1, -to_blue * blue / green, -to_red * red / green], [1, 0, to_red]])
    if not full_range:
        matrix *= [255 / 219, 255 / 224, 255 / 224]
    return np.c_[matrix, -matrix @ [0 if full_range else 16, 128, 128]]


@dataclass(frozen=True)
class Frame:
    """An upright picture with square pixels. The chroma planes have the luma's size, or half of it.

    `index` counts a source's frames, dropped ones too, so frames are neighbours when it rises by one.
    """

    index: int
    time_s: float
    luma: np.ndarray
    chroma: tuple[np.ndarray, np.ndarray]
    to_bgr: np.ndarray
    wall_time: datetime | None = None

    @classmethod
    def from_bgr(
        cls, image: np.ndarray, index: int = 0, time_s: float = 0.0, wall_time: datetime | None = None
    ) -> Self:
        luma, red, blue = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb))
        return cls(index, time_s, luma, (blue, red), yuv_to_bgr(bt709=False, full_range=True), wall_time)

    @property
    def size(self) -> tuple[int, int]:
        return self.luma.shape[1], self.luma.shape[0]

    def bgr(
        self, left: int = 0, top: int = 0, right: int | None = None, bottom: int | None = None, *, zoom: float = 1.0
    ) -> np.ndarray:
        """The colour picture of a region inside the frame, whose `left` and `top` are even, resized by `zoom`.

        A region that shows two moments in alternate rows keeps only one.
        """
        luma = self.luma[top:bottom, left:right]
        luma = one_field(luma) if is_combed(luma) else luma
        rows, columns = luma.shape
        step = 1 if self.chroma[0].shape == self.luma.shape else 2
        region = np.s_[top // step : -(-(top + rows) // step), left // step : -(-(left + columns) // step)]
        size = max(1, round(columns * min(zoom, 1))), max(1, round(rows * min(zoom, 1)))
        planes = [_resized(plane, size) for plane in (luma, self.chroma[0][region], self.chroma[1][region])]
        image = cv2.transform(cv2.merge(planes), self.to_bgr)
        return cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC) if zoom > 1 else image


def _resized(plane: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    if plane.shape[::-1] == size:
        return plane
    return cv2.resize(plane, size, interpolation=cv2.INTER_AREA if size[0] < plane.shape[1] else cv2.INTER_LINEAR)
