"""Step 3: train the small-face network to give the teacher's embedding of a sharp face from a filmed one.

    python -m training.embedder WORK streamface/models/weights/smallface.onnx

The loss is the squared error against a unit vector, so the network learns the mean of the embeddings
that a picture could have come from. The length of that mean says how much the picture shows. `--tune` runs the
second stage: it goes on from an exported network, on other blends than the first stage's.

That loss teaches best what many faces share, which tells look-alikes apart least. So `--finish` adds a cost for
being like other people, and one that readies the network to run in bytes.
"""

import argparse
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
CROWD = {"lfw": 5500, "portraits": 500, "fairface": 4000}
RIVAL_WEIGHT, RIVAL_TEMPERATURE, SAME_PERSON = 1.4, 0.045, 0.45
OUTLIER_WEIGHT, USUAL_DEVIATIONS = 0.3, 6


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

    def crowd(self, step: int) -> np.ndarray:
        """The targets of some real faces."""
        rng = np.random.default_rng([self._seed, step, 1])
        return np.concatenate([rng.choice(self.shard(name)[2], count) for name, count in CROWD.items()])


def show(rng: np.random.Generator, faces: list[np.ndarray], poses: list[np.ndarray], width_px: float) -> np.ndarray:
    views = [geometry.compose(degrade.aligned_view(rng, pose, width_px), VIEW) for pose in poses]
    if np.isinf(width_px):
        return degrade.sharp(faces, KEPT_GRID, views, SIDE)
    return degrade.filmed(rng, faces, KEPT_GRID, views, SIDE, width_px)


def likeness_to_rivals(outputs: torch.Tensor, targets: torch.Tensor, crowd: torch.Tensor) -> torch.Tensor:
    """The mean cosine between each output and the other people in a crowd of targets whom it is most like."""
    seen, own, crowd = (nn.functional.normalize(each) for each in (outputs, targets, crowd))
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        cosines = (seen @ crowd.T).masked_fill(own @ crowd.T > SAME_PERSON, -1)
        rivals = torch.softmax(cosines / RIVAL_TEMPERATURE, 1) @ crowd
    return (seen * rivals).sum(1).mean()


def outliers_in(network: nn.Module) -> list[torch.Tensor]:
    """A list to which each layer adds, as it trains, a cost for numbers so far beyond its usual ones that a byte
    could not hold both."""
    costs: list[torch.Tensor] = []

    def measure(layer: nn.Module, _: object, output: torch.Tensor) -> None:
        if layer.training:
            some = output[: BATCH // 8]
            costs.append(nn.functional.softshrink(some / some.detach().std(), USUAL_DEVIATIONS).square().mean())

    for each in network.modules():
        if isinstance(each, nn.BatchNorm2d | Residual):
            each.register_forward_hook(measure)
    return costs


def drop_blank(last: nn.Linear, outputs: torch.Tensor) -> None:
    """Takes away the direction of the mean of `outputs`, which are for faces too small to show much.

    Knowing nothing, a finished network points away from everyone, which would make all such faces alike.
    """
    blank = nn.functional.normalize(outputs.mean(0), dim=0)
    last.weight -= blank.outer(blank @ last.weight)
    last.bias -= blank * (blank @ last.bias)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tune", type=Path, metavar="ONNX")
    parser.add_argument("--finish", action="store_true")
    args = parser.parse_args()
    torch.set_flush_denormal(True)  # most rivals' shares are tiny, and a processor crawls on such numbers
    cv2.setNumThreads(1)
    torch.manual_seed(args.seed)
    network, lessons = build(), Lessons(args.work, args.seed, LATER_BLENDS if args.tune else FIRST_BLENDS)

    def run(pictures: np.ndarray) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            return network(as_input(pictures)).float()

    if args.tune:
        start_from(network, args.tune, as_input(np.concatenate([lessons.batch(step)[0] for step in range(4)])))
    outliers = outliers_in(network) if args.finish else []

    def loss_at(step: int) -> torch.Tensor:
        pictures, vectors = lessons.batch(step)
        outputs, targets = run(pictures), torch.from_numpy(vectors)
        loss = nn.functional.mse_loss(outputs, targets)
        if args.finish:
            loss += RIVAL_WEIGHT * likeness_to_rivals(outputs, targets, torch.from_numpy(lessons.crowd(step)))
            loss += OUTLIER_WEIGHT * sum(outliers)
            outliers.clear()
        return loss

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
    rate = 0.0015 if args.finish else rate
    fit(network, loss_at, steps=args.steps, rate=rate, checkpoint=args.work / checkpoint, describe=describe)
    if args.finish:
        faces, poses, _ = lessons.shard("lfw")
        tiny = [
            show(rng, list(faces[group]), list(poses[group]), 8) for group in rng.integers(len(faces), size=(64, GROUP))
        ]
        with torch.no_grad():
            drop_blank(network.eval()[-1], torch.cat([*map(run, tiny)]))
    export(Shipped(network), geometry.FACE_SIDE, args.out)


if __name__ == "__main__":
    main()
