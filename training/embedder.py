"""Step 3: train the small-face network to give the teacher's embedding of a sharp face from a filmed one.

    python -m training.embedder WORK streamface/models/weights/smallface.onnx

The loss is the squared error against a unit vector, so the network learns the mean of the embeddings
that a picture could have come from. The length of that mean says how much the picture shows. `--tune` runs the
second stage: it goes on from an exported network, on other blends than the first stage's.
"""

import argparse
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn

from streamface import geometry
from training import degrade
from training.faces import FIRST_BLENDS, KEPT_GRID, LATER_BLENDS, poses_of, wait_for
from training.fit import Residual, Standardise, as_input, export, fit, layer, start_from

SIDE, VIEW = 48, geometry.grid(48, 96, 8, 16)
FEATURES = 192  # the rank of the teacher's embeddings
BATCH, GROUP, MIXED_BATCHES = 256, 32, 4
REAL_SHARES = {"lfw": 0.1, "portraits": 0.015, "fairface": 0.105}


def build() -> nn.Sequential:
    return nn.Sequential(
        Standardise(),
        layer(3, 48, 2, 4),
        layer(48, 96, 2),
        *(Residual(96) for _ in range(2)),
        layer(96, 192, 2),
        *(Residual(192) for _ in range(2)),
        layer(192, 384, 2),
        nn.Flatten(),
        nn.Linear(384 * 9, FEATURES),
    ).to(memory_format=torch.channels_last)


class Shipped(nn.Module):
    """The network with the interface of any embedder: an aligned 112x112 face in, a vector out."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, faces: torch.Tensor) -> torch.Tensor:
        return self.network(nn.functional.avg_pool2d(faces[:, :, 16:112, 8:104], 2)) / FEATURES**0.5


class Lessons:
    """Batches of filmed faces with their targets, each a function of the seed and the step alone."""

    def __init__(self, work: Path, seed: int, blends: range) -> None:
        self._work, self._seed, self._blends = work, seed, blends
        vectors = np.concatenate([np.load(work / f"{name}.vectors.npy") for name in ("lfw", "portraits")]).astype(
            np.float32
        )
        self._mean = vectors.mean(0)
        self._axes = np.linalg.svd(vectors - self._mean, full_matrices=False)[2][:FEATURES].T
        self.shard, self._mixed = cache(self._shard), lru_cache(1)(self._mix)

    def _shard(self, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Faces, their poses, and targets."""
        targets = (np.load(wait_for(self._work / f"{name}.vectors.npy")) - self._mean) @ self._axes
        if name == "lfw":  # a person's other photos show which part of an embedding is chance
            people = np.unique(np.load(self._work / "lfw.folders.npy"), return_inverse=True)[1]
            sums = np.zeros((people.max() + 1, FEATURES), np.float32)
            np.add.at(sums, people, targets)
            targets += sums[people] / np.bincount(people)[people, None]
        targets *= FEATURES**0.5 / np.linalg.norm(targets, axis=1, keepdims=True)
        faces = np.asarray(np.load(self._work / f"{name}.faces.npy", mmap_mode="r"))
        return faces, poses_of(faces, KEPT_GRID), targets.astype(np.float32)

    def _mix(self, round_: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self._seed, round_])
        blends = self._blends[: 1 + round_ * MIXED_BATCHES // 220]
        names = [*REAL_SHARES, *(f"blend{shard}" for shard in blends)]
        shares = [*REAL_SHARES.values(), *[(1 - sum(REAL_SHARES.values())) / len(blends)] * len(blends)]
        pictures, targets = [], []
        for _ in range(BATCH * MIXED_BATCHES // GROUP):
            faces, poses = [], []
            for which in rng.choice(len(names), GROUP, p=shares):
                shard_faces, shard_poses, shard_targets = self.shard(names[which])
                index = rng.integers(len(shard_faces))
                face, pose = shard_faces[index], shard_poses[index]
                if rng.random() < 0.5:
                    face, pose = degrade.mirrored(face, pose)
                poses.append(pose)
                faces.append(degrade.relight(rng, face))
                targets.append(shard_targets[index])
            pictures.append(show(rng, faces, poses, np.inf if rng.random() < 0.3 else 7.5 * 5 ** rng.random()))
        order = rng.permutation(len(targets))
        return np.concatenate(pictures)[order], np.array(targets)[order]

    def batch(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        pictures, targets = self._mixed(step // MIXED_BATCHES)
        return pictures[step % MIXED_BATCHES :: MIXED_BATCHES], targets[step % MIXED_BATCHES :: MIXED_BATCHES]


def show(rng: np.random.Generator, faces: list[np.ndarray], poses: list[np.ndarray], width_px: float) -> np.ndarray:
    views = [geometry.compose(degrade.aligned_view(rng, pose, width_px), VIEW) for pose in poses]
    if np.isinf(width_px):
        return degrade.sharp(faces, KEPT_GRID, views, SIDE)
    return degrade.filmed(rng, faces, KEPT_GRID, views, SIDE, width_px)


def whiten(network: nn.Sequential, run: Callable[[np.ndarray], torch.Tensor], lessons: Lessons) -> None:
    """Evens out the outputs' variances, on real training faces, by changing the last layer.

    The network learns the teacher's commonest directions best, so they outweigh the rarer ones that tell people apart.
    """
    rng, outputs = np.random.default_rng(0), []
    for name, groups in (("lfw", 160), ("fairface", 64)):
        faces, poses, _ = lessons.shard(name)
        for group in rng.integers(len(faces), size=(groups, GROUP)):
            outputs.append(run(show(rng, list(faces[group]), list(poses[group]), rng.choice([12, 16, 24, np.inf]))))
    seen = torch.cat(outputs)
    variances, axes = torch.linalg.eigh(torch.cov(nn.functional.normalize(seen).T))
    matrix, mean, last = (axes * (variances + variances.mean()) ** -0.5).T, seen.mean(0), network[-1]
    matrix *= seen.norm() / ((seen - mean) @ matrix.T).norm()
    last.weight.copy_(matrix @ last.weight)
    last.bias.copy_(matrix @ (last.bias - mean))


def unwhiten(last: nn.Linear, outputs: torch.Tensor, targets: torch.Tensor) -> None:
    """Turns a shipped network's outputs back toward the teacher's, by least squares."""
    solution = torch.linalg.lstsq(nn.functional.pad(outputs, (0, 1), value=1), targets).solution
    last.weight.copy_(solution[:-1].T @ last.weight)
    last.bias.copy_(last.bias @ solution[:-1] + solution[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tune", type=Path, metavar="ONNX")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    torch.manual_seed(args.seed)
    network, lessons = build(), Lessons(args.work, args.seed, LATER_BLENDS if args.tune else FIRST_BLENDS)

    def run(pictures: np.ndarray) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            return network(as_input(pictures)).float()

    if args.tune:
        pictures, targets = zip(*map(lessons.batch, range(32)), strict=True)
        start_from(network, args.tune, as_input(np.concatenate(pictures[:4])))
        with torch.no_grad():
            unwhiten(network.eval()[-1], torch.cat([*map(run, pictures)]), torch.from_numpy(np.concatenate(targets)))
        network.train()

    def loss_at(step: int) -> torch.Tensor:
        pictures, targets = lessons.batch(step)
        return nn.functional.mse_loss(run(pictures), torch.from_numpy(targets))

    (faces, poses, _), people = lessons.shard("held_out"), np.load(args.work / "held_out.folders.npy")
    firsts = [i for i in range(len(people) - 1) if people[i] == people[i + 1] and people[i] != people[i - 1]]
    gallery = degrade.sharp(
        list(faces[firsts]), KEPT_GRID, [geometry.compose(pose, VIEW) for pose in poses[firsts]], SIDE
    )
    groups = np.array_split(np.add(firsts, 1), 16)
    rng = np.random.default_rng(0)
    probes = {
        px: np.concatenate([show(rng, list(faces[group]), list(poses[group]), px) for group in groups])
        for px in (8, 12, 16, 24, np.inf)
    }

    def describe() -> str:
        enrolled = nn.functional.normalize(run(gallery))
        right = {px: (run(probe) @ enrolled.T).argmax(1) == torch.arange(len(probe)) for px, probe in probes.items()}
        return f"held-out rank-1 of {len(firsts)}: " + "  ".join(
            f"{px} px {r.float().mean():.1%}" for px, r in right.items()
        )

    rate, checkpoint = (0.006, f"embedder-tuned{args.seed}.pt") if args.tune else (0.012, "embedder.pt")
    fit(network, loss_at, steps=args.steps, rate=rate, checkpoint=args.work / checkpoint, describe=describe)
    with torch.no_grad():
        whiten(network.eval(), run, lessons)
        print(f"whitened  {describe()}")
    export(Shipped(network), geometry.FACE_SIDE, args.out)


if __name__ == "__main__":
    main()
