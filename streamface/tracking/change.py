"""Tells what has changed between two small pictures from the noise of a camera, which grows in the dark."""

import cv2
import numpy as np

FAINT_LEVELS, SHARP_LEVELS, SURE_LEVELS = 5, 7, 21
"""The least differences that count, in a patch and alone, and the most that noise excuses, since it may be wind."""
FAINT_NOISES, SHARP_NOISES = 4, 8
FEWEST_FAINT = 3
"""Of a pixel and its eight neighbours. Noise seldom makes a patch, and even the smallest face does."""


def changes(small: np.ndarray, before: np.ndarray) -> np.ndarray:
    """One for each pixel that differs sharply, or faintly in a patch."""
    difference = cv2.absdiff(small, before)
    if cv2.minMaxLoc(difference)[1] <= FAINT_LEVELS:
        return np.zeros_like(small)
    sample = difference[::7, ::7]
    noise = np.minimum(sample, 3 * np.median(sample) + 2).mean()  # what really moved must not count
    is_faint = difference > int(max(FAINT_NOISES * noise, FAINT_LEVELS))
    is_sharp = difference > int(np.clip(SHARP_NOISES * noise, SHARP_LEVELS, SURE_LEVELS))
    together = cv2.boxFilter(is_faint.view(np.uint8), -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
    return (is_sharp | (is_faint & (together >= FEWEST_FAINT))).view(np.uint8)
