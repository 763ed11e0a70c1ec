"""Gives a dark or washed-out face the contrast of the well-lit photos that large embedders learn from."""

import cv2
import numpy as np

from streamface import geometry

USUAL_GREY, LEAST_CONTRAST, MOST_GAIN = 125, 32, 6
"""Contrast is the deviation of the values inside a face. Well-lit ones have more, even when tiny."""


def with_contrast(face: np.ndarray) -> np.ndarray:
    """An aligned BGR face, as floats. The more it is stretched, the nearer its mean comes to the usual grey."""
    inside = face[geometry.BROWS_TO_CHIN]
    mean, contrast = (each.item() for each in cv2.meanStdDev(inside.reshape(len(inside), -1)))
    face = np.asarray(face, np.float32)
    if contrast >= LEAST_CONTRAST:
        return face
    gain = LEAST_CONTRAST / max(contrast, LEAST_CONTRAST / MOST_GAIN)
    return (face * gain + (USUAL_GREY + (mean - USUAL_GREY) / gain - mean * gain)).clip(0, 255)
