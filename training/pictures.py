"""Batches on the training device: (n, 3, side, side) RGB pictures in 0..255, and (n, 3, 3) matrices between them."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from streamface import geometry
from training.faces import MARGIN, SIDE

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
HAS_BFLOAT16 = DEVICE.type == "cuda" or torch.cpu.get_capabilities().get("avx512_bf16", False)
QUICK_FLOAT = torch.bfloat16 if HAS_BFLOAT16 else torch.float32
torch.set_flush_denormal(True)  # a blur's tails are tiny, and a processor crawls on such numbers


def compiled[Function: Callable](function: Function) -> Function:
    return torch.compile(function, dynamic=False, disable=DEVICE.type == "cpu")


def bfloat16() -> torch.autocast:
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=HAS_BFLOAT16)


def uniform(low: float, high: float, *shape: int) -> Tensor:
    return low + (high - low) * torch.rand(shape, device=DEVICE)


def normal(deviation: float | Tensor, *shape: int) -> Tensor:
    return deviation * torch.randn(shape, device=DEVICE)


def sometimes(chance: float, *shape: int) -> Tensor:
    return uniform(0, 1, *shape) < chance


def similarity(scale: Tensor, turn_rad: Tensor, shift_xy: Tensor) -> Tensor:
    """Matrices that scale and turn about the origin, then shift. The arguments broadcast."""
    cos, sin, x, y = torch.broadcast_tensors(scale * turn_rad.cos(), scale * turn_rad.sin(), *shift_xy.unbind(-1))
    zero = torch.zeros_like(cos)
    return torch.stack([cos, -sin, x, sin, cos, y, zero, zero, zero + 1], -1).unflatten(-1, (3, 3))


def inverse(similarities: Tensor) -> Tensor:
    back = similarities[..., :2, :2].mT / similarities[..., :2, :1].square().sum(-2, keepdim=True)
    return torch.cat([torch.cat([back, -back @ similarities[..., :2, 2:]], -1), similarities[..., 2:, :]], -2)


@cache
def grid(side: int, span: float = geometry.FACE_SIDE, left: float = 0.0, top: float = 0.0) -> Tensor:
    """From a picture's pixels to *face points*, which are aligned pixels counted from the face's centre."""
    x, y = geometry.FACE_CENTRE_XY
    return torch.tensor(np.r_[geometry.grid(side, span, left - x, top - y), [[0, 0, 1]]], device=DEVICE).float()


def points(to_picture: Tensor, side: int) -> Tensor:
    """Where (..., 2 or 3, 3) matrices take each pixel of a square: (..., side, side, 2)."""
    steps = torch.arange(side, device=DEVICE)[:, None]
    across, down, origin = to_picture[..., None, None, :2, :].unbind(-1)
    return across * steps + (down * steps[:, None] + origin)


def sample(pictures: Tensor, points_xy: Tensor, mode: str = "bilinear") -> Tensor:
    return nn.functional.grid_sample(pictures, points_xy * (2 / (pictures.shape[-1] - 1)) - 1, mode, "border", True)


def blur(pictures: Tensor, sigma_xy: Tensor) -> Tensor:
    """A Gaussian blur with each picture's own (n, 2) or (n, 1) deviations."""
    steps = torch.arange(pictures.shape[-1], device=DEVICE)
    weights = torch.softmax((steps[:, None] - steps).square() * (-0.5 / sigma_xy.square())[..., None, None], -1)
    across = (pictures.flatten(1, 2) @ weights[:, 0].mT).view(pictures.shape)
    return weights[:, -1:] @ across


def enlarge(pictures: Tensor, side: int) -> Tensor:
    """Cubic interpolation, as OpenCV's `resize` does it."""
    weights = _cubic(pictures.shape[-1], side)
    return weights @ (pictures @ weights.T)


@cache
def _cubic(small: int, large: int) -> Tensor:
    return nn.functional.interpolate(torch.eye(small)[None, None], (large, small), mode="bicubic")[0, 0].to(DEVICE)


def smooth_noise(count: int, channels: int, knots: int) -> Tensor:
    """Random fields over a head, of deviation about 1, that vary `knots` times across it."""
    weights = (
        -((torch.linspace(0, knots - 1, SIDE, device=DEVICE)[:, None] - torch.arange(knots, device=DEVICE)) ** 2)
    ).exp()
    return weights @ (normal(math.sqrt(2 / math.pi), count, channels, knots, knots) @ weights.T)


def oval(centre_xy: Tensor, radii_xy: Tensor, hardness: float) -> Tensor:
    """(n, 1, SIDE, SIDE) covers of ovals on a head, whose edges fade over 1 / `hardness` of the radius."""
    steps = torch.arange(SIDE, device=DEVICE)
    across, down = ((steps - centre_xy[..., None]) / radii_xy[..., None]).square().unbind(1)
    return ((1 - (across[:, None] + down[..., None]).sqrt()) * hardness + 0.5).clamp(0, 1)[:, None]


def face_of(heads: Tensor) -> Tensor:
    return heads[..., MARGIN:-MARGIN, MARGIN:-MARGIN]


def as_bytes(pictures: Tensor) -> Tensor:
    return pictures.round().clamp(0, 255).byte()
