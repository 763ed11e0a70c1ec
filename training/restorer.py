"""Step 4: train the restorer, which redraws a small face so that an embedder made for sharp ones knows it better.

    python -m training.restorer DATA WORK streamface/models/weights/restorer.onnx

The teacher, frozen, should embed the redrawn face as it does the sharp one. A loss on the pixels keeps the picture a
face, so that the gain carries over to other embedders.
"""

import argparse
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from safetensors.torch import load_file
from torch import nn

from streamface import geometry
from training import degrade
from training.faces import WIDE_MARGIN, WIDE_SIDE, load, poses_of
from training.fit import Residual, Standardise, as_input, export, fit, layer

WIDE_GRID = geometry.grid(WIDE_SIDE, WIDE_SIDE, -WIDE_MARGIN, -WIDE_MARGIN)
SHARES = {"lfw": 0.45, "portraits": 0.1, "fairface": 0.45}
BATCH, GROUP, MIXED_BATCHES = 32, 16, 8
PIXEL_WEIGHT = 0.7

Source = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Wide crops, their poses, and the teacher's vectors."""


class Level(nn.Module):
    """Adds what `inner` finds at half the resolution."""

    def __init__(self, width: int, *inner: nn.Module) -> None:
        super().__init__()
        self.body = nn.Sequential(
            layer(width, 2 * width, 2), *inner, layer(2 * width, width, 1, 1), nn.Upsample(scale_factor=2)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.body(x)


class Restorer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.AvgPool2d(2), Standardise(), layer(3, 32, 2, 4))
        self.place = nn.Parameter(torch.zeros(1, 32, 28, 28))
        self.body = nn.Sequential(
            Residual(32),
            Level(32, Residual(64), Level(64, Residual(128), Residual(128)), Residual(64)),
            Residual(32),
            nn.Conv2d(32, 3 * 16, 3, 1, 1),
            nn.PixelShuffle(4),
        )
        nn.init.zeros_(self.body[-2].weight)
        nn.init.zeros_(self.body[-2].bias)

    def forward(self, faces: torch.Tensor) -> torch.Tensor:
        change = self.body(self.stem(faces) + self.place).float()
        return faces + 0.1 * contrast(faces) * change


def contrast(faces: torch.Tensor) -> torch.Tensor:
    return (faces - faces.mean((1, 2, 3), keepdim=True)).square().mean((1, 2, 3), keepdim=True).sqrt() + 4


def read(work: Path, name: str) -> Source:
    wide = np.asarray(load(work, name)["wide"])
    return wide, poses_of(wide, WIDE_GRID), np.load(work / f"{name}.vectors.npy").astype(np.float32)


def group(rng: np.random.Generator, sources: list[Source], shares: list[float], width_px: float) -> list[np.ndarray]:
    """Filmed faces, the sharp ones in the same views, and the teacher's vectors."""
    faces, views, vectors = [], [], []
    for which in rng.choice(len(sources), GROUP, p=shares):
        index = rng.integers(len(sources[which][0]))
        face, pose, vector = (each[index] for each in sources[which])
        if rng.random() < 0.5:
            face, pose = degrade.mirrored(face, pose)
        faces.append(degrade.relight(rng, face))
        views.append(degrade.aligned_view(rng, pose, width_px))
        vectors.append(vector)
    filmed = degrade.filmed(rng, faces, WIDE_GRID, views, geometry.FACE_SIDE, width_px, sharpened_share=0.9)
    return [filmed, degrade.sharp(faces, WIDE_GRID, views, geometry.FACE_SIDE), np.array(vectors)]


def joined(groups: list[list[np.ndarray]]) -> list[np.ndarray]:
    return [np.concatenate(parts) for parts in zip(*groups, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=9000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    torch.manual_seed(args.seed)
    network, sources = Restorer().to(memory_format=torch.channels_last), [read(args.work, name) for name in SHARES]
    teacher = timm.create_model("edgenext_x_small", num_classes=512)
    teacher.load_state_dict(load_file(args.data / "teacher/edgeface_xs.safetensors"))
    teacher.eval().requires_grad_(False).to(torch.bfloat16, memory_format=torch.channels_last)

    @lru_cache(1)
    def mixed(round_: int) -> list[np.ndarray]:
        rng = np.random.default_rng([args.seed, round_])
        widths_px = 8 * 4.5 ** rng.random(BATCH * MIXED_BATCHES // GROUP)
        return joined([group(rng, sources, list(SHARES.values()), px) for px in widths_px])

    def restore(filmed: np.ndarray) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            return network(as_input(filmed))

    def likeness(faces: torch.Tensor, vectors: np.ndarray) -> torch.Tensor:
        seen = teacher((faces / 127.5 - 1).bfloat16()).float()
        return nn.functional.cosine_similarity(seen, torch.from_numpy(vectors)).mean()

    def loss_at(step: int) -> torch.Tensor:
        filmed, sharp, vectors = (each[step % MIXED_BATCHES :: MIXED_BATCHES] for each in mixed(step // MIXED_BATCHES))
        faces, truth = restore(filmed), as_input(sharp)
        return 1 - likeness(faces, vectors) + PIXEL_WEIGHT * ((faces - truth) / contrast(truth)).abs().mean()

    rng, held_out = np.random.default_rng(0), [read(args.work, "held_out")]
    checks = {px: joined([group(rng, held_out, [1.0], px) for _ in range(8)]) for px in (12, 16, 24)}

    def describe() -> str:
        return "held-out likeness, before and after: " + "  ".join(
            f"{px} px {likeness(as_input(filmed), vectors):.3f} {likeness(restore(filmed), vectors):.3f}"
            for px, (filmed, _, vectors) in checks.items()
        )

    fit(network, loss_at, steps=args.steps, rate=0.008, checkpoint=args.work / "restorer.pt", describe=describe)
    export(network, geometry.FACE_SIDE, args.out)


if __name__ == "__main__":
    main()
