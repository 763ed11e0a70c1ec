"""How much detail a face shows, which blur or a digital zoom can make far less than its width suggests."""

import math

import cv2
import numpy as np

from streamface import geometry

COARSE_PERIODS, FINE_PERIODS = (16, 40), (7, 12)
"""In aligned pixels. Finer waves than these are mostly noise."""
FALLS, SHARP_PX = (4.0, 5.5), (38, 18)
"""A face whose log power falls so far from coarse waves to fine is best scored as one so wide, on development people.

Nine in ten sharp faces fall by less. Past the second, noise hides how blurred a face is.
"""

_ROWS, _COLUMNS = (span.stop - span.start for span in geometry.BROWS_TO_CHIN)
_TAPER = np.outer(np.hanning(_ROWS + 2)[1:-1], np.hanning(_COLUMNS + 2)[1:-1]).astype(np.float32)
_FREQUENCIES = np.hypot(np.fft.fftfreq(_ROWS)[:, None], np.fft.rfftfreq(_COLUMNS))
_COARSE, _FINE = (
    (1 / longest <= _FREQUENCIES) & (1 / shortest > _FREQUENCIES)
    for shortest, longest in (COARSE_PERIODS, FINE_PERIODS)
)


def fall_of(face: np.ndarray) -> float:
    grey = cv2.cvtColor(np.asarray(face[geometry.BROWS_TO_CHIN], np.float32), cv2.COLOR_BGR2GRAY)
    power = abs(np.fft.rfft2((grey - grey.mean()) * _TAPER)) ** 2 + 1
    return float(np.log(power[_COARSE]).mean() - np.log(power[_FINE]).mean())


def sharp_width_px(face: np.ndarray, face_px: float) -> float:
    """How wide an aligned face, seen `face_px` wide, need have been for a sharp camera to show as much of it."""
    return min(face_px, float(np.interp(fall_of(face), FALLS, SHARP_PX, left=math.inf)))
