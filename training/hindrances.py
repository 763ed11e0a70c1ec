"""What comes between a camera and a face: clothes, shadows, a night lamp or a slow shutter.

They are painted otherwise than the cohort's guises, and than the benchmarks' coverings.
"""

import numpy as np
import torch
from torch import Tensor, nn

from streamface import geometry
from training.faces import MARGIN, SIDE
from training.pictures import DEVICE, as_bytes, normal, oval, smooth_noise, sometimes, uniform

_EYES_XY, _NOSE_XY = (torch.tensor(geometry.TEMPLATE_XY[at] + MARGIN, device=DEVICE).float() for at in ([0, 1], 2))


def _places(count: int, below: float, deviation: float) -> Tensor:
    """Points about so far below the nose."""
    return _NOSE_XY + below * torch.arange(2, device=DEVICE) + normal(deviation, count, 2)


def _radii(count: int, across: tuple[float, float], down: tuple[float, float]) -> Tensor:
    return torch.stack([uniform(*across, count), uniform(*down, count)], 1)


def _cloth(count: int) -> Tensor:
    """Dark more often than not."""
    each = count, 1, 1, 1
    shade = 12 + 220 * uniform(0, 1, *each) ** 3
    return shade * (normal(0.15, count, 3, 1, 1) + smooth_noise(count, 1, 12) * uniform(0, 0.25, *each)).exp()


def _shaded(heads: Tensor, cover: Tensor, least: float, most: float) -> Tensor:
    return heads * (1 - cover * uniform(least, most, len(heads), 1, 1, 1))


def hood(heads: Tensor) -> Tensor:
    count = len(heads)
    centre_xy, radii_xy = _places(count, -1, 3), _radii(count, (31, 46), (38, 58))
    shaded = _shaded(heads, 1 - oval(centre_xy, 0.9 * radii_xy, 2), 0, 0.6)
    outline = oval(centre_xy, radii_xy + uniform(14, 70, count, 1), 20)
    return shaded.lerp(_cloth(count), outline * (1 - oval(centre_xy, radii_xy, 12)))


def cap(heads: Tensor) -> Tensor:
    count = len(heads)
    centre_xy, radii_xy = _places(count, -66, 4), _radii(count, (48, 110), (26, 36))
    crown = oval(_places(count, -22, 2), _radii(count, (48, 60), (56, 74)), 20)
    shaded = _shaded(heads, oval(centre_xy, radii_xy + uniform(8, 34, count, 1), 4), 0, 0.8)
    return shaded.lerp(_cloth(count), crown * oval(centre_xy, radii_xy, 20))


def mask(heads: Tensor) -> Tensor:
    count = len(heads)
    cloth = torch.where(sometimes(0.5, count, 1, 1, 1), _cloth(count), 255 - _cloth(count))
    return heads.lerp(cloth, oval(_places(count, 24, 3), _radii(count, (36, 50), (22, 32)), 12))


def sunglasses(heads: Tensor) -> Tensor:
    count = len(heads)
    offset_xy, radii_xy = normal(1.5, count, 2), _radii(count, (15, 21), (9, 15))
    lenses = torch.maximum(*(oval(eye_xy + offset_xy, radii_xy, 8) for eye_xy in _EYES_XY))
    return heads.lerp(uniform(0, 45, count, 1, 1, 1), lenses * uniform(0.6, 1, count, 1, 1, 1))


def shadow(heads: Tensor) -> Tensor:
    count = len(heads)
    away_xy = nn.functional.normalize(normal(1, count, 2)) * uniform(70, 110, count, 1)
    return _shaded(heads, oval(_NOSE_XY + away_xy, _radii(count, (80, 100), (80, 100)), 5), 0.4, 0.85)


def night_lamp(heads: Tensor) -> Tensor:
    count, each = len(heads), (len(heads), 1, 1, 1)
    pale = (heads[:, :1] / 255) ** uniform(0.55, 1, *each) * uniform(200, 330, *each)
    glints = sum(oval(eye_xy.expand(count, 2), _radii(count, (2, 5), (2, 5)), 1) for eye_xy in _EYES_XY)
    beyond = 1 - oval(_places(count, -8, 3), _radii(count, (44, 62), (60, 80)), 2)
    return _shaded(pale + glints * uniform(-80, 180, *each).relu(), beyond, 0, 0.9).expand_as(heads)


def smear(heads: Tensor) -> Tensor:
    """Mostly across, as people walk."""
    count, steps = len(heads), torch.arange(SIDE, device=DEVICE)
    weights = (uniform(3, 12, count, 1, 1, 1) - (steps[:, None] - steps).abs()).clamp(0, 1)
    weights = weights / weights.sum(-1, keepdim=True)
    return torch.where(sometimes(0.75, count, 1, 1, 1), heads @ weights.mT, weights @ heads)


CHANCES = {sunglasses: 0.04, mask: 0.05, cap: 0.08, hood: 0.09, shadow: 0.06, night_lamp: 0.06, smear: 0.1}
"""Each is drawn by itself, in this order, which leaves about six heads in ten as they were."""


def hindered(rng: np.random.Generator, heads: Tensor) -> Tensor:
    seen = heads.clone()
    for hindrance, chance in CHANCES.items():
        if rows := np.flatnonzero(rng.random(len(heads)) < chance).tolist():
            seen[rows] = as_bytes(hindrance(seen[rows].float()))
    return seen
