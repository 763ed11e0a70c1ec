"""What hides part of a face makes strangers alike. A cohort allows for that only if some of its own people share it."""

import itertools

import cv2
import numpy as np

from streamface import geometry
from streamface.learning.people import HEAD_MARGIN, HEAD_SIDE

_EYES_XY = geometry.TEMPLATE_XY[:2] + HEAD_MARGIN
_NOSE_X, _NOSE_Y = geometry.TEMPLATE_XY[2] + HEAD_MARGIN


def _oval(head: np.ndarray, centre_xy: tuple[float, float], radii: tuple[float, float], bgr: np.ndarray) -> np.ndarray:
    return cv2.ellipse(head.copy(), (centre_xy, (2 * radii[0], 2 * radii[1]), 0), bgr.clip(0, 255).tolist(), -1)


def sunglasses(head: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    radii, drop, bgr = (rng.uniform(14, 19), rng.uniform(9, 15)), rng.uniform(0, 4), rng.uniform(5, 45, 3)
    worn = _oval(head, (_NOSE_X, _EYES_XY[0, 1] - 5), (40, rng.uniform(1, 4)), bgr)
    for x, y in _EYES_XY:
        worn = _oval(worn, (x, y + drop), radii, bgr)
    return cv2.addWeighted(worn, share := rng.uniform(0.75, 1), head, 1 - share, 0)


def mask(head: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    top, bgr = _NOSE_Y - rng.uniform(0, 12), rng.choice([30, 190, 220]) + rng.normal(0, 20) + rng.normal(0, 15, 3)
    worn = _oval(head, (_NOSE_X, _NOSE_Y), (rng.uniform(38, 44), rng.uniform(44, 52)), bgr)
    below = np.arange(HEAD_SIDE)[:, None] > top + rng.uniform(0, 0.25) * abs(np.arange(HEAD_SIDE) - _NOSE_X)
    return np.where(below[..., None], worn, head)


def side_light(head: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    gains = rng.uniform(0.3, 0.7) + rng.choice([-1, 1]) * rng.uniform(1, 3) * np.linspace(-1, 1, HEAD_SIDE)
    return (head * gains.clip(rng.uniform(0.05, 0.2), 1)[:, None]).astype(np.uint8)


def in_guises(heads: list[np.ndarray]) -> list[np.ndarray]:
    """Each head in one guise, and the guises in turn."""
    rng, guises = np.random.default_rng(0), itertools.cycle([mask, sunglasses, side_light, mask, sunglasses])
    return [next(guises)(head, rng) for head in heads]
