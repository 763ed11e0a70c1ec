"""Step 4: train the restorer, which redraws a small face so that an embedder made for sharp ones knows it better.

    python -m training.restorer DATA WORK streamface/models/weights/restorer.onnx

The teacher, frozen, should embed the redrawn face as it does the sharp one. A loss on the pixels keeps the picture a
face, so that the gain carries over to other embedders. `--tune` runs the second stage: it goes on from an exported
restorer, mostly on the tracks of step 5.
"""

import argparse
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from safetensors.torch import load_file
from torch import nn

from streamface import geometry
from streamface.learning.people import HEAD_GRID
from training import degrade, tracks
from training.faces import RESTORED_SHARES, load, poses_of, wait_for
from training.fit import Residual, Standardise, as_input, export, fit, layer, start_from

BATCH, GROUP, MIXED_BATCHES = 32, 16, 8
PIXEL_WEIGHT = 0.7
TRACKED = 24
"""How many of a batch are tracks, in the second stage."""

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
    return wide, poses_of(wide, HEAD_GRID), np.load(work / f"{name}.vectors.npy").astype(np.float32)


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
    filmed = degrade.filmed(rng, faces, HEAD_GRID, views, geometry.FACE_SIDE, width_px, sharpened_share=0.9)
    return [filmed, degrade.sharp(faces, HEAD_GRID, views, geometry.FACE_SIDE), np.array(vectors)]


def joined(groups: list[list[np.ndarray]]) -> list[np.ndarray]:
    return [np.concatenate(parts) for parts in zip(*groups, strict=True)]


class Lessons:
    """Batches like a `group`, each a function of the seed and the step alone, of which so many are `tracked`."""

    def __init__(self, work: Path, seed: int, tracked: int) -> None:
        self._work, self._seed, self._tracked = work, seed, tracked
        self._sources = [read(work, name) for name in RESTORED_SHARES]
        self._mixed, self._shard = lru_cache(1)(self._mix), cache(self._read_shard)

    def _mix(self, round_: int) -> list[np.ndarray]:
        rng = np.random.default_rng([self._seed, round_])
        widths_px = 8 * 4.5 ** rng.random((BATCH - self._tracked) * MIXED_BATCHES // GROUP)
        return joined([group(rng, self._sources, list(RESTORED_SHARES.values()), px) for px in widths_px])

    def _read_shard(self, number: int) -> list[np.ndarray]:
        return list(np.load(wait_for(self._work / f"tracks{number}.npz")).values())

    def _track(self, rng: np.random.Generator, shards: int) -> list[np.ndarray]:
        shard = self._shard(int(rng.integers(shards)))
        index, side = rng.integers(len(shard[0])), rng.choice([1, -1])
        filmed, sharp, vector = (each[index, None] for each in shard)
        return [filmed[:, :, ::side], sharp[:, :, ::side], vector]

    def batch(self, step: int) -> list[np.ndarray]:
        rng, shards = np.random.default_rng([self._seed, step, 1]), min(tracks.SHARDS, 12 + step // 190)
        imitated = [each[step % MIXED_BATCHES :: MIXED_BATCHES] for each in self._mixed(step // MIXED_BATCHES)]
        return joined([imitated, *(self._track(rng, shards) for _ in range(self._tracked))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=9000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tune", type=Path, metavar="ONNX")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    torch.manual_seed(args.seed)
    network = Restorer().to(memory_format=torch.channels_last)
    lessons = Lessons(args.work, args.seed, TRACKED if args.tune else 0)
    if args.tune:
        start_from(network, args.tune, as_input(joined([lessons.batch(step) for step in range(8)])[0]))
    teacher = timm.create_model("edgenext_x_small", num_classes=512)
    teacher.load_state_dict(load_file(args.data / "teacher/edgeface_xs.safetensors"))
    teacher.eval().requires_grad_(False).to(torch.bfloat16, memory_format=torch.channels_last)

    def restore(filmed: np.ndarray) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            return network(as_input(filmed))

    def likeness(faces: torch.Tensor, vectors: np.ndarray) -> torch.Tensor:
        seen = teacher((faces / 127.5 - 1).bfloat16()).float()
        return nn.functional.cosine_similarity(seen, torch.from_numpy(vectors)).mean()

    def loss_at(step: int) -> torch.Tensor:
        filmed, sharp, vectors = lessons.batch(step)
        faces, truth = restore(filmed), as_input(sharp)
        return 1 - likeness(faces, vectors) + PIXEL_WEIGHT * ((faces - truth) / contrast(truth)).abs().mean()

    rng, held_out = np.random.default_rng(0), [read(args.work, "held_out")]
    checks = {px: joined([group(rng, held_out, [1.0], px) for _ in range(8)]) for px in (12, 16, 24)}

    def describe() -> str:
        return "held-out likeness, before and after: " + "  ".join(
            f"{px} px {likeness(as_input(filmed), vectors):.3f} {likeness(restore(filmed), vectors):.3f}"
            for px, (filmed, _, vectors) in checks.items()
        )

    rate, checkpoint = (0.004, f"restorer-tuned{args.seed}.pt") if args.tune else (0.008, "restorer.pt")
    fit(network, loss_at, steps=args.steps, rate=rate, checkpoint=args.work / checkpoint, describe=describe)
    export(network, geometry.FACE_SIDE, args.out)


if __name__ == "__main__":
    main()
