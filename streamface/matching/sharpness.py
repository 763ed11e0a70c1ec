"""How much detail a face shows, which blur or a digital zoom can make far less than its width suggests."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from streamface import geometry

COARSE_PERIODS, FINE_PERIODS = (16, 40), (7, 12)
"""In aligned pixels. Finer waves than these are mostly noise."""
FALLS, SHARP_PX = (4.0, 5.5), (38, 18)
"""A face whose power falls so far is best scored as one so wide, on development people.

Nine in ten sharp faces fall by less. Past the second, noise hides how blurred a face is.
"""
USUAL_LEANS = (-0.9, 2.3)
"""About 95% of faces that hold still lie between these. Eyes and lips give more waves down a face than across it."""
PHOTO_LEANS = (-1.3, 2.8)
"""The same for nearly all enrolled photos."""

_ROWS, _COLUMNS = (span.stop - span.start for span in geometry.BROWS_TO_CHIN)
_TAPER = np.outer(np.hanning(_ROWS + 2)[1:-1], np.hanning(_COLUMNS + 2)[1:-1]).astype(np.float32)
_WAVES = np.fft.rfftfreq(_COLUMNS) + 1j * abs(np.fft.fftfreq(_ROWS))[:, None]
_COARSE, _FINE = (
    (abs(_WAVES) * longest >= 1) & (abs(_WAVES) * shortest < 1) for shortest, longest in (COARSE_PERIODS, FINE_PERIODS)
)
_ACROSS, _DOWN = _FINE & (np.angle(_WAVES, deg=True) < 30), _FINE & (np.angle(_WAVES, deg=True) > 60)


@dataclass(frozen=True)
class Sharpness:
    """Differences in mean log power: the `fall` from coarse waves to fine, and the `lean` of fine ones to run down."""

    fall: float
    lean: float

    @classmethod
    def of(cls, face: np.ndarray) -> Self:
        grey = cv2.cvtColor(np.asarray(face[geometry.BROWS_TO_CHIN], np.float32), cv2.COLOR_BGR2GRAY)
        power = np.log1p(abs(np.fft.rfft2((grey - grey.mean()) * _TAPER)) ** 2)
        coarse, fine, across, down = (float(power[waves].mean()) for waves in (_COARSE, _FINE, _ACROSS, _DOWN))
        return cls(coarse - fine, down - across)

    def is_smeared(self, usual_leans: tuple[float, float] = USUAL_LEANS) -> bool:
        """Blurred in one direction, as by motion. The other keeps enough detail to pass for a clear face."""
        return not usual_leans[0] < self.lean < usual_leans[1]

    def width_px(self, face_px: float) -> float:
        """How wide a face that was seen `face_px` wide need have been, for a sharp camera to show as much of it."""
        return min(face_px, float(np.interp(self.fall, FALLS, SHARP_PX, left=math.inf)))
