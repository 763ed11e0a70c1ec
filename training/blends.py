"""Makes faces of people who do not exist: parts of up to three real ones, reshaped."""

import numpy as np
import torch
from torch import Tensor, nn

from streamface import geometry
from training.faces import MARGIN, SIDE, Heads, yaw
from training.pictures import DEVICE, as_bytes, compiled, oval, points, sample, smooth_noise, sometimes, uniform

SHARES = {"lfw": 0.44, "portraits": 0.08, "fairface": 0.48}
"""How often each set lends a face."""
FEWEST_TRIED, MOST_TRIED = 4, 64
"""A face is blended with the likest of so many others. Unlike faces would leave ghosts, and average out."""
PARTNER_CHANCES = 0.9, 0.4
_CORE = np.s_[..., 61:116, 48:96]
"""The part of a head whose colours are matched."""


class Blender:
    def __init__(self, sets: dict[str, Heads]) -> None:
        heads = torch.cat([torch.from_numpy(sets[name].pictures).to(DEVICE) for name in SHARES])
        landmarks = np.concatenate([sets[name].landmarks_xy for name in SHARES])
        turned = yaw(landmarks) < 0  # all look one way here; the camera mirrors half of them
        landmarks[turned] = landmarks[turned][:, [1, 0, 2, 4, 3]] * (-1, 1) + (geometry.FACE_SIDE - 1, 0)
        heads[turned] = heads[turned].flip(-1)
        self._heads, self._landmarks = heads, torch.tensor(landmarks + MARGIN, device=DEVICE).float()
        self._fits = torch.linalg.pinv(nn.functional.pad(self._landmarks, (0, 1), value=1).cpu()).to(DEVICE)
        thumbnails = torch.cat(
            [nn.functional.avg_pool2d(each[..., 40:124, 36:108].float(), 12) for each in heads.split(1024)]
        )
        looks = nn.functional.normalize((thumbnails - thumbnails.mean((1, 2, 3), keepdim=True)).flatten(1))
        self._looks = torch.cat([looks, self._landmarks.flatten(1) / 12], 1)
        chances = [
            np.full(len(sets[name].pictures), share / len(sets[name].pictures)) for name, share in SHARES.items()
        ]
        self._bounds = torch.tensor(np.concatenate(chances).cumsum()[:-1], device=DEVICE).float()

    def _draw(self, *shape: int) -> Tensor:
        return torch.searchsorted(self._bounds, uniform(0, 1, *shape))

    def _partners(self, firsts: Tensor) -> Tensor:
        tried = self._draw(len(firsts), MOST_TRIED)
        distances = (self._looks[tried] - self._looks[firsts, None]).norm(dim=2)
        counts = FEWEST_TRIED * (MOST_TRIED / FEWEST_TRIED) ** uniform(0, 1, len(firsts), 1)
        distances[torch.arange(MOST_TRIED, device=DEVICE) >= counts] = torch.inf
        return tried.gather(1, distances.argmin(1, keepdim=True))[:, 0]

    def __call__(self, count: int) -> Tensor:
        """So many new heads, as bytes."""
        firsts, where = self._draw(count), _reshaping(count)
        heads, blends = sample(self._heads[firsts].float(), where, "bicubic"), uniform(0, 1, count, 1, 1, 1)
        for chance in PARTNER_CHANCES:
            others = self._partners(firsts)
            across, down, origin = (self._fits[firsts] @ self._landmarks[others])[:, None, None].unbind(3)
            moved = torch.addcmul(torch.addcmul(origin, where[..., :1], across), where[..., 1:], down)
            other = sample(self._heads[others].float(), moved, "bicubic")
            heads = _blend(heads, other, heads[_CORE].contiguous(), other[_CORE].contiguous(), blends < chance)
        return as_bytes(heads)


def _symmetric_noise(count: int, signs: tuple[int, ...], knots: tuple[int, int]) -> Tensor:
    """Faces are symmetric, so their parts and their shapes are too."""
    coarse, fine = (smooth_noise(count, len(signs), each) for each in knots)
    angle = uniform(0, torch.pi / 2, count, 1, 1, 1)
    noise = coarse * angle.cos() + fine * angle.sin()
    return torch.stack([each + sign * each.flip(-1) for sign, each in zip(signs, noise.unbind(1), strict=True)], 1)


@compiled
def _reshaping(count: int) -> Tensor:
    flow = _symmetric_noise(count, (-1, 1), (6, 11)) * uniform(0.2, 1.0, count, 1, 1, 1)
    return points(torch.eye(3, device=DEVICE), SIDE) + flow.permute(0, 2, 3, 1)


@compiled
def _blend(heads: Tensor, others: Tensor, cores: Tensor, other_cores: Tensor, is_blended: Tensor) -> Tensor:
    count = len(heads)
    (spread, mean), (other_spread, other_mean) = (
        torch.std_mean(each, (2, 3), keepdim=True) for each in (cores, other_cores)
    )
    gain = ((spread + 4) / (other_spread + 4) * (mean.abs() + 8) / (other_mean.abs() + 8)).sqrt().clamp(0.4, 1.8)
    parts = _symmetric_noise(count, (1,), (5, 9)) * uniform(0.1, 0.9, count, 1, 1, 1)
    share = (parts + uniform(0.3, 0.8, count, 1, 1, 1)).clamp(0, 1) * is_blended
    centre_xy, radii_xy = torch.tensor([[[72.0, 88.0]], [[41.0, 51.0]]], device=DEVICE)
    share = torch.where(sometimes(0.7, count, 1, 1, 1), share * oval(centre_xy, radii_xy, 4), share)
    return heads.lerp((others - other_mean) * gain + mean, share)
