"""Interlaced pictures, whose even and odd rows show two moments.

Recorders often leave that undeclared, or declare it where nothing moves, so it is judged from the pixels in use.
"""

from collections.abc import Callable

import cv2
import numpy as np

from streamface import geometry

Mend = Callable[[np.ndarray], np.ndarray]
"""From a region's stored luma, whose first row is an even one, to a picture of one moment."""

COMB_PX, COMB_RATIO, COMB_FLOOR = 7, 1.2, 2
"""Within so many pixels, neighbouring rows of a comb differ by this much more than rows two apart."""
NOISE_MARGIN = 0.5
"""The floor is at least this share of what noise makes rows differ by: over four times the test's own scatter."""
SMOOTH_RATIO = 0.45
"""In squares, neighbouring rows of a face differ about a third as much as rows two apart; of noise, as much."""
CLEARLY_BETTER = 0.7
"""A shift is believed if it leaves under this share of the fields' disagreement. Noise alone seldom gains so much."""


def uncombed(plane: np.ndarray) -> np.ndarray:
    """Wherever rows look combed, the odd ones give way to the mean of their neighbours."""
    if len(plane) < 3:
        return plane
    near, far = (cv2.blur(cv2.absdiff(rows, plane[:-2]), (COMB_PX, COMB_PX))[::2] for rows in (plane[1:-1], plane[2:]))
    noise = cv2.mean(cv2.min(near, far))[0]  # combs raise only the first, and edges mostly the second
    floor = max(COMB_FLOOR, NOISE_MARGIN * noise)
    combs = cv2.compare(near, cv2.convertScaleAbs(far, alpha=COMB_RATIO, beta=floor), cv2.CMP_GT)
    if not cv2.hasNonZero(combs):
        return plane
    combs = cv2.dilate(combs, np.ones((COMB_PX // 2 + 2, COMB_PX + 2), np.uint8))
    return with_odd_rows(plane, np.where(combs, between_even_rows(plane), plane[1:-1:2]))


def rewoven(plane: np.ndarray) -> np.ndarray:
    """Moves the odd rows back by as much as the face in the middle moved, so that it keeps all its rows."""
    down, across = len(plane) // 8, round(0.28 * plane.shape[1])
    if min(down, across) < 2 or _is_smooth(plane[2 * down : -2 * down, across:-across]):
        return plane
    odd = plane[1:-1:2]
    costs = cv2.matchTemplate(odd, between_even_rows(plane)[down:-down, across:-across], cv2.TM_SQDIFF)
    least, _, (x, y), _ = cv2.minMaxLoc(costs)
    if least < CLEARLY_BETTER * costs[down, across] and 0 < x < 2 * across:
        before, _, after = costs[y, x - 1 : x + 2].tolist()
        shift_xy = x - across + (before - after) / (2 * (before + after - 2 * least)), y - down
        moved = geometry.warp(odd, geometry.similarity(shift_xy=shift_xy), odd.shape[::-1], cv2.INTER_CUBIC)
        plane = with_odd_rows(plane, moved)
    return uncombed(plane)


def _is_smooth(plane: np.ndarray) -> bool:
    near, far = (cv2.norm(rows, plane[:-2], cv2.NORM_L2SQR) for rows in (plane[1:-1], plane[2:]))
    return near <= SMOOTH_RATIO * far


def between_even_rows(plane: np.ndarray) -> np.ndarray:
    return cv2.addWeighted(plane[:-2:2], 0.5, plane[2::2], 0.5, 0)


def with_odd_rows(plane: np.ndarray, rows: np.ndarray) -> np.ndarray:
    whole = plane.copy()
    whole[1:-1:2] = rows
    return whole
