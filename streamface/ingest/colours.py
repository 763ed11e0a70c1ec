"""Turns a video's values into the colours of an ordinary photo, which the networks learned from."""

from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np
from av.video.reformatter import Colorspace, ColorTrc

_RED_AND_BLUE_SHARES: dict[int, tuple[float, float]] = {
    Colorspace.ITU709: (0.2126, 0.0722),
    Colorspace.BT2020: (0.2627, 0.0593),
}
_BT601_SHARES = 0.299, 0.114
_BT2020_TO_BT709_BGR = np.array([[1.1187, -0.1006, -0.0182], [-0.0083, 1.1329, -0.1246], [-0.0728, -0.5876, 1.6605]])
WHITE_NITS, GAMMA = 203, 2.2


def pq_nits(signal: np.ndarray) -> np.ndarray:
    """The light that HDR10's values from 0 to 1 stand for, by SMPTE ST 2084."""
    root = signal ** (1 / 78.84375)
    return 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)


def _pq_tones() -> np.ndarray:
    """For each byte, its light as a share of white. Highlights are squeezed in below that, not cut off."""
    light = pq_nits(np.arange(256) / 255) / WHITE_NITS
    return (light / np.cbrt(1 + light**3)).astype(np.float32)


_PQ_TONES = _pq_tones()


@dataclass(frozen=True)
class Colours:
    """As a video declares them, by FFmpeg's numbers. The defaults are JPEG's."""

    colorspace: int = Colorspace.ITU601
    is_full_range: bool = True
    transfer: int = ColorTrc.UNSPECIFIED

    @cached_property
    def _matrix(self) -> np.ndarray:
        red, blue = _RED_AND_BLUE_SHARES.get(self.colorspace, _BT601_SHARES)
        to_blue, to_red, green = 2 * (1 - blue), 2 * (1 - red), 1 - red - blue
        matrix = np.array([[1, to_blue, 0], [1, -to_blue * blue / green, -to_red * red / green], [1, 0, to_red]])
        if not self.is_full_range:
            matrix *= [255 / 219, 255 / 224, 255 / 224]
        return np.c_[matrix, -matrix @ [0 if self.is_full_range else 16, 128, 128]]

    def bgr(self, yuv: np.ndarray) -> np.ndarray:
        image = cv2.transform(yuv, self._matrix)
        if self.transfer != ColorTrc.SMPTE2084:
            return image
        light = cv2.transform(cv2.LUT(image, _PQ_TONES), _BT2020_TO_BT709_BGR)
        return cv2.convertScaleAbs(light.clip(0, 1) ** np.float32(1 / GAMMA), alpha=255)


declared_colours = cache(Colours)
"""Frames share one, so that its matrix is worked out once."""
