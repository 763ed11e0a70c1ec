"""Cuts upright regions with square pixels from a picture that is stored turned or squeezed."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from streamface import geometry
from streamface.ingest.fields import Mend

Size = tuple[int, int]


def resized(plane: np.ndarray, size: Size) -> np.ndarray:
    if plane.shape[::-1] == size:
        return plane
    is_shrunk = size[0] * size[1] < plane.size
    return cv2.resize(plane, size, interpolation=cv2.INTER_AREA if is_shrunk else cv2.INTER_LINEAR)


@dataclass(frozen=True)
class Layout:
    """A picture of the `stored` size has its true `size` once it is stretched, and given anticlockwise `turns`."""

    stored: Size
    size: Size
    turns: int

    def region(
        self,
        plane: np.ndarray,
        rectangle: tuple[int, int, int, int],
        size: Size,
        *,
        step_xy: Size = (1, 1),
        mend: Mend = np.asarray,
    ) -> np.ndarray:
        """The true picture's (left, top, right, bottom), at `size`, from a plane with a value for each `step_xy`."""
        first, last = self._stored_xy(*rectangle[:2], step_xy), self._stored_xy(*rectangle[2:], step_xy)
        low = [math.floor(min(ends) / 2 + 1e-6) * 2 for ends in zip(first, last, strict=True)]
        sides = [math.ceil(max(a, b) - 1e-6) - start for a, b, start in zip(first, last, low, strict=True)]
        part = mend(geometry.cut(plane, low[0], low[1], sides[0], sides[1]))
        to_part, kept = np.zeros((2, 3)), []
        for axis in range(2):
            along = (axis + self.turns) % 2
            step = (last[axis] - first[axis]) / size[along]
            kept.append(max(1, round(sides[axis] / max(abs(step), 1))))
            share = kept[axis] / sides[axis]
            to_part[axis, along], to_part[axis, 2] = step * share, (first[axis] - low[axis] + step / 2) * share - 0.5
        interpolation = cv2.INTER_CUBIC if step_xy == (1, 1) else cv2.INTER_LINEAR
        return geometry.warp(resized(part, (kept[0], kept[1])), to_part, size, interpolation)

    def _stored_xy(self, x: float, y: float, step_xy: Size) -> tuple[float, float]:
        x, y = x / self.size[0], y / self.size[1]
        for _ in range(self.turns):
            x, y = 1 - y, x
        return x * self.stored[0] / step_xy[0], y * self.stored[1] / step_xy[1]
