"""Shows training heads as a far camera would: light, lens, sensor, noise and real H.264."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import torch
from torch import Tensor

from streamface import geometry
from streamface.ingest.codec import through_h264
from streamface.reconstruction.imaging import blur_px
from training.faces import MARGIN, SIDE
from training.pictures import (
    DEVICE,
    as_bytes,
    blur,
    compiled,
    enlarge,
    grid,
    inverse,
    normal,
    oval,
    points,
    sample,
    similarity,
    smooth_noise,
    sometimes,
    uniform,
)

COLUMNS = 16
"""Heads are filmed side by side, so they come in multiples of this."""
_ENCODERS = ThreadPoolExecutor(os.cpu_count())


@compiled
def relight(heads: Tensor) -> Tensor:
    """Another backdrop, exposure, white balance and direction of light; sometimes grey, sometimes partly hidden."""
    count, each = len(heads), (len(heads), 1, 1, 1)
    middle_xy = normal(3, count, 2) + SIDE / 2 + 4 * torch.arange(2, device=DEVICE)
    head = oval(middle_xy, uniform(50, 84, count, 1) + 16 * torch.arange(2, device=DEVICE), 6)
    scene = uniform(20, 220, *each) + normal(12, count, 3, 1, 1) + smooth_noise(count, 1, 9) * uniform(0, 6, *each) ** 2
    heads = heads.float().lerp(scene, (1 - head) * sometimes(0.4, *each))
    hidden = oval(uniform(0, SIDE, count, 2), uniform(14, 44, count, 2), 20) * sometimes(0.05, *each)
    heads = heads.lerp(uniform(0, 180, *each) + normal(25, count, 3, 1, 1), hidden).clamp(1e-3, 255)
    log_gain = normal(0.18, *each) - 0.1 + normal(0.06, count, 3, 1, 1)
    log_gain = log_gain + 0.2 * smooth_noise(count, 1, 4) * sometimes(0.4, *each) - 0.5 * sometimes(0.1, *each)
    lit = 255 * (normal(0.2, *each).exp() * (heads / 255).log() + log_gain).exp() + normal(8, *each) + 4
    lit = torch.where(sometimes(0.12, *each), 0.3 * lit[:, :1] + 0.59 * lit[:, 1:2] + 0.11 * lit[:, 2:], lit)
    return as_bytes(torch.where(sometimes(0.35, *each), heads, lit))


def mirror(heads: Tensor, is_mirrored: Tensor) -> Tensor:
    return torch.where(is_mirrored[:, None, None, None], heads.flip(-1), heads)


def misalignment(count: int, width_px: float) -> Tensor:
    """Random poses, off by about as much as the aligner is on a face so wide."""
    return similarity(
        normal(0.008 + 0.18 / width_px, count).exp(),
        normal(0.008 + 0.2 / width_px, count),
        normal(0.5 + 11 / width_px, count, 2),
    )


@cache
def _to_head() -> Tensor:
    return inverse(grid(SIDE, SIDE, -MARGIN, -MARGIN))


def sharp(heads: Tensor, poses: Tensor) -> Tensor:
    """The face of each head at a pose, with no camera between."""
    return sample(heads.float(), points(_to_head() @ poses @ grid(geometry.FACE_SIDE), geometry.FACE_SIDE), "bicubic")


class Footage:
    """Heads that drift for some frames, about `width_px` wide. The encoder works on them in the background."""

    def __init__(self, rng: np.random.Generator, heads: Tensor, width_px: float, frames: int) -> None:
        count, self.width_px, self.frames = len(heads), width_px, frames
        self._cell = cell = int(width_px * (1.7 + 0.02 * frames)) // 2 * 2 + 2
        self.pixel = geometry.FACE_WIDTH / width_px / uniform(0.88, 1.14, count, 1)
        """How many aligned pixels one of the camera's covers, for each head."""
        lens = torch.where(sometimes(0.85, count, 1), uniform(0.2, 0.6, count, 1), uniform(0.4, 1.1, count, 2))
        blurred = blur(heads.float(), (lens.square() + blur_px(0) ** 2).sqrt() * self.pixel)
        times = torch.arange(frames, device=DEVICE)[:, None] - (frames - 1) / 2
        drift = uniform(-0.5, 0.5, count, 1, 2) + normal(0.014 * width_px, count, 1, 2) * times
        shift_xy = (drift + normal(0.15, count, frames, 2)) * self.pixel[..., None]
        shift_xy[..., 1] += (geometry.FACE_SIDE - 1) / 2 - geometry.FACE_CENTRE_XY[1]
        zoom, turn = 1 + normal(0.004, count, 1) * times.T, normal(0.09, count, 1) + normal(0.003, count, 1) * times.T
        middle = torch.eye(3, device=DEVICE)
        middle[:2, 2] = -(cell - 1) / 2
        to_face = similarity(self.pixel * zoom, turn, shift_xy) @ middle
        seen = sample(blurred, points(_to_head() @ to_face, cell).flatten(1, 2))
        seen = as_bytes(seen + normal(uniform(0.5, 4, count, 1, 1, 1), count, 1, *seen.shape[2:]))
        sheets = seen.view(-1, COLUMNS, 3, frames, cell, cell).permute(3, 0, 4, 1, 5, 2).flip(-1)
        sheets = sheets.reshape(frames, -1, COLUMNS * cell, 3).contiguous().to("cpu", non_blocking=True)
        crf = rng.triangular(13, 22, 30) if rng.random() < 0.93 else None
        copied = torch.cuda.current_stream().record_event(torch.cuda.Event(blocking=True)) if heads.is_cuda else None
        self._sheets = _ENCODERS.submit(self._encode, sheets, crf, copied)
        error_px = normal(uniform(0.02, 0.16, count, 1, 1) * (frames > 1), count, frames, 2)
        self._to_frames = inverse(to_face)
        self._to_frames[..., :2, 2] += error_px
        self._frames: Tensor | None = None

    @staticmethod
    def _encode(sheets: Tensor, crf: float | None, copied: torch.cuda.Event | None) -> Tensor:
        if copied:
            copied.synchronize()
        if crf:
            for sheet, decoded in zip(sheets.numpy(), list(through_h264(sheets.numpy(), crf=crf)), strict=True):
                sheet[:] = decoded
        return sheets

    def views(self, to_face: Tensor, side: int, every: int = 1) -> Tensor:
        """(n, frames, 3, side, side) pictures through each head's matrix, registered about as well as in a watch."""
        if self._frames is None:
            sheets, cell = self._sheets.result().to(DEVICE, non_blocking=True), self._cell
            self._frames = sheets.view(len(sheets), -1, cell, COLUMNS, cell, 3).permute(1, 3, 0, 5, 2, 4).flatten(0, 1)
        frames = self._frames[:, ::every].flip(2).flatten(0, 1).float().contiguous()
        where = points((self._to_frames[:, ::every] @ to_face[:, None]).flatten(0, 1), side)
        return sample(frames, where, "bicubic").unflatten(0, (len(to_face), -1))

    def registered_mean(self, poses: Tensor) -> Tensor:
        side = min(round(3 * geometry.FACE_SIDE * self.width_px / geometry.FACE_WIDTH), geometry.FACE_SIDE)
        return enlarge(self.views(poses @ grid(side), side).mean(1), geometry.FACE_SIDE)
