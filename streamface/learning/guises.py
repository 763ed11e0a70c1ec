"""What hides part of a face makes strangers alike. A cohort allows for that only if some of its own people share it."""

import itertools

import cv2
import numpy as np

from streamface import geometry
from streamface.learning.people import HEAD_MARGIN, HEAD_SIDE

_EYES_XY = geometry.TEMPLATE_XY[:2] + HEAD_MARGIN
_NOSE_X, _NOSE_Y = geometry.TEMPLATE_XY[2] + HEAD_MARGIN
_ROWS, _COLUMNS = np.indices((HEAD_SIDE, HEAD_SIDE, 1))[:2]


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


def _inside(centre_xy: tuple[float, float], radii: tuple[float, float], edge: float) -> np.ndarray:
    """The cover of an oval, which fades over the share `edge` of its radius."""
    reach = np.hypot((_COLUMNS - centre_xy[0]) / radii[0], (_ROWS - centre_xy[1]) / radii[1])
    return ((1 - reach) / edge + 0.5).clip(0, 1)


def _cloth(rng: np.random.Generator) -> np.ndarray:
    """A head's worth of it, with folds, and dark more often than not."""
    folds = cv2.resize(rng.normal(1, rng.uniform(0, 0.15), (12, 12)), (HEAD_SIDE, HEAD_SIDE))[..., None]
    return folds * rng.choice([20, 35, 60, 120, 200]) * rng.lognormal(0, 0.2, 3)


def _mixed(under: np.ndarray, over: np.ndarray | float, cover: np.ndarray) -> np.ndarray:
    return (under + (over - under.astype(float)) * cover).clip(0, 255).astype(np.uint8)


def hood(head: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Or a headscarf."""
    radii = rng.uniform(31, 42), rng.uniform(40, 54)
    opening = _inside((_NOSE_X, _NOSE_Y - rng.uniform(-1, 6)), radii, rng.uniform(0.03, 0.3))
    outline = _inside((_NOSE_X, _NOSE_Y), (rng.uniform(56, 100), rng.uniform(80, 120)), 0.05)
    return _mixed(head, _cloth(rng), outline * (1 - opening))


def cap(head: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Its peak may shade the eyes."""
    brim = _EYES_XY[0, 1] - rng.uniform(9, 24) + rng.uniform(-1, 4) * ((_COLUMNS - _NOSE_X) / 30) ** 2
    crown = _inside((_NOSE_X, _EYES_XY[0, 1]), (rng.uniform(48, 60), rng.uniform(62, 74)), 0.05)
    shadow = ((brim + rng.uniform(10, 36) - _ROWS) / 12).clip(0, 1) * rng.uniform(0, 0.7)
    return _mixed(_mixed(head, 0, shadow * crown), _cloth(rng), crown * (brim > _ROWS))


def infrared(head: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As by a night camera's own lamp: pale, flat skin against the dark, and eyes that may shine."""
    red = cv2.GaussianBlur(head[..., [2, 2, 2]], (0, 0), rng.uniform(0.5, 1.5)) / 255
    lit = red ** rng.uniform(0.5, 0.9) * rng.uniform(220, 350)
    for x, y in _EYES_XY if rng.random() < 0.7 else ():
        lit += 140 * _inside((x, y), (3, 3), 1)
    return _mixed(lit, 0, rng.uniform(0.4, 0.9) * (1 - _inside((_NOSE_X, _NOSE_Y - 8), (56, 76), 0.5)))


def smear(head: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As of someone who walks past a slow shutter."""
    return cv2.blur(head, (int(rng.integers(5, 12)) * 2 + 1, int(rng.choice([1, 1, 3, 5]))))


def spectacles(head: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Clear ones, with heavy frames."""
    worn, size, drop = head.copy(), (rng.uniform(28, 35), rng.uniform(17, 26)), rng.uniform(0, 3)
    bgr, thickness = rng.uniform(5, 45, 3).tolist(), int(rng.integers(2, 5))
    for x, y in _EYES_XY:
        cv2.ellipse(worn, ((x, y + drop), size, 0), bgr, thickness, cv2.LINE_AA)
    return worn


def disguise(head: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A mask, and a hood or a cap."""
    return (hood if rng.random() < 0.6 else cap)(mask(head, rng), rng)


GUISES = (*(mask, sunglasses, hood) * 2, side_light, cap, infrared, smear, spectacles, disguise)
"""Those that make strangers most alike come twice."""


def in_guises(heads: list[np.ndarray]) -> list[np.ndarray]:
    """Each head in one guise, and the guises in turn."""
    rng = np.random.default_rng(0)
    return [guise(head, rng) for head, guise in zip(heads, itertools.cycle(GUISES))]


def axes_of(guised: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span how each guise moves a vector from the `usual`. Rows are in `in_guises`' order."""
    kinds = np.resize([GUISES.index(guise) for guise in GUISES], len(guised))
    return np.linalg.qr(np.array([guised[kinds == kind].mean(0) - usual for kind in np.unique(kinds)]).T).Q
