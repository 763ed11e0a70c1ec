"""Tells what has changed between two small pictures from a camera's noise, and from a change of its exposure."""

import cv2
import numpy as np

FAINT_LEVELS, SHARP_LEVELS, SURE_LEVELS = 5, 7, 21
"""The least differences that count, in a patch and alone, and the most that noise excuses, since it may be wind."""
FAINT_NOISES, SHARP_NOISES = 4, 8
FEWEST_FAINT = 3
"""Of a pixel and its eight neighbours. Noise seldom makes a patch, and even the smallest face does."""
LEAST_SHIFT_LEVELS, MOST_GAIN = 4, 1.4
"""A smaller change of light passes for noise, and a greater one may show a face that could not be seen before."""
TONES, FEWEST_PIXELS = 8, 31_250
"""The second stands for half a megapixel at the default `min_face`. A smaller frame is cheap to search again."""


def relit(before: np.ndarray, small: np.ndarray) -> np.ndarray | None:
    """`before` in the light of `small`, if most of it got lighter or darker, and one tone curve explains that."""
    if small.size <= FEWEST_PIXELS:
        return None
    old, new = (each[::7, ::7].ravel().astype(np.int16) for each in (before, small))
    shift = abs(np.median(new - old))
    dimmer, brighter = sorted(np.median([old, new], 1))
    if shift < LEAST_SHIFT_LEVELS or brighter > MOST_GAIN * dimmer:
        return None
    bands = np.argsort(old)[: len(old) // TONES * TONES].reshape(TONES, -1)
    tones, gains = np.median(old[bands], 1), np.median(new[bands] / old[bands].clip(1), 1)
    curve = (np.arange(256) * np.interp(np.arange(256), tones, gains)).round().clip(0, 255).astype(np.uint8)
    return cv2.LUT(before, curve) if np.median(abs(new - curve[old])) <= shift / 2 else None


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
