"""How a face is lit. Under one harsh lamp, or a night camera's own, strangers score far higher against each other."""

import math
from functools import cache

import cv2
import numpy as np

from streamface.files import load_arrays
from streamface.models.catalog import WEIGHTS

KIND, VERSION = "shading model", 1
EYES_TO_MOUTH, SIDE = np.s_[40:100, 28:84], 14
USUAL_SHARED, FACTOR, MOST_FACTOR = 1.8, 30, 200
"""Two photos from different days seldom share more than the first. Each unit beyond it costs the second.

The third keeps the rate under the harshest real shadows tried, where more would only lose true matches.
"""
GREY_TINTS, GREY_FACTOR = (0.03, 0.08), 20
"""A night camera's lamp casts no shadow to go by, but its picture is grey. Skin in colour seldom falls under 0.15."""


def brightness(face: np.ndarray) -> np.ndarray:
    """The middle of an aligned face, coarsely, as shares of its mean."""
    grey = cv2.cvtColor(np.asarray(face[EYES_TO_MOUTH], np.float32), cv2.COLOR_BGR2GRAY)
    cells = cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA).ravel()
    return cells / max(cells.mean(), 1)


@cache
def _model() -> dict[str, np.ndarray]:
    return load_arrays(WEIGHTS / "shading.npz", KIND, VERSION)[1]


def shading_of(face: np.ndarray) -> np.ndarray:
    """How far an aligned face is from the usual one, in the few ways that a lamp's direction changes a face."""
    return (brightness(face) - _model()["usual"]) @ _model()["axes"]


def greyness(face: np.ndarray) -> float:
    """One for an aligned face without colour, and zero for one with."""
    blue, green, red = (max(mean, 1) for mean in cv2.mean(face[EYES_TO_MOUTH])[:3])
    return float(np.interp(math.hypot(math.log(blue / green), math.log(red / green)), GREY_TINTS, (1, 0)))


def light_factor(shading: np.ndarray, grey: float, face: np.ndarray) -> float:
    """How many times more strangers a photo of this shading and greyness can draw in the light of a `face`."""
    shared = math.sqrt(max(float(shading @ shading_of(face)), 0))
    return min(FACTOR ** max(shared - USUAL_SHARED, 0) * GREY_FACTOR ** (grey * greyness(face)), MOST_FACTOR)
