"""Lights a head from one direction, as the sun or a porch lamp does, by way of a rough relief of any face."""

import math
from functools import cache

import cv2
import numpy as np

from streamface.learning.people import HEAD_MARGIN, HEAD_SIDE

LIGHTS = (
    *((azimuth, elevation) for azimuth in (-75, -40, 40, 75) for elevation in (-35, 0, 35, 60)),
    *((0, elevation) for elevation in (-60, -35, 40, 60, 78)),
)
"""In degrees from the camera, toward the picture's right and toward its top."""
_FEATURES = (
    (56, 69, 6, 7, 14), (56, 57, 5, 11, 7),  # the nose's tip and bridge
    (38, 52, 12, 8, -9), (74, 52, 12, 8, -9), (38, 52, 7, 4, 3), (74, 52, 7, 4, 3),  # sockets and eyes
    (56, 40, 34, 6, 3), (32, 71, 12, 11, 3), (80, 71, 12, 11, 3),  # brows and cheeks
    (56, 87, 14, 4, 5), (56, 96, 12, 3.5, 4), (56, 112, 14, 8, 9),  # lips and chin
)  # fmt: skip
"""Each is a bump in the aligned face: x, y, half its width and height, and how far it stands out."""
_ROWS, _COLUMNS = np.indices((HEAD_SIDE, HEAD_SIDE), np.float32) - HEAD_MARGIN
_REACH = np.hypot((_COLUMNS - 56) / 50, (_ROWS - 60) / 70)
_RELIEF = 45 * np.sqrt((1 - _REACH**2).clip(0)) + sum(
    depth * np.exp(-(((_COLUMNS - x) / across) ** 2) - ((_ROWS - y) / down) ** 2)
    for x, y, across, down, depth in _FEATURES
)


@cache
def _sunlight(azimuth: float, elevation: float) -> np.ndarray:
    """How much of the light each pixel gets: by its slope, and none where the brows, nose or lips are in the way."""
    across, up = math.radians(azimuth), math.radians(elevation)
    x, y, z = math.sin(across) * math.cos(up), -math.sin(up), math.cos(across) * math.cos(up)
    slopes_y, slopes_x = np.gradient(_RELIEF)
    lit = ((z - x * slopes_x - y * slopes_y) / np.sqrt(1 + slopes_x**2 + slopes_y**2)).clip(0)
    for distance in range(2, 50, 2):
        lit *= np.roll(_RELIEF, (-round(distance * y), -round(distance * x)), (0, 1)) < _RELIEF + distance * z + 1
    return cv2.GaussianBlur(lit, (0, 0), 1.5)


def in_light(head: np.ndarray, light: tuple[float, float], *, ambient: float) -> np.ndarray:
    """About as bright as before. `ambient` is the light that reaches the shadows, as a share of the lamp's."""
    gains = _sunlight(*light) + ambient
    gains = 1 + (gains / gains[_REACH < 0.7].mean() - 1) * ((1.1 - _REACH) * 5).clip(0, 1)
    return (head * gains[..., None]).clip(0, 255).astype(np.uint8)
