"""Step 2: train the aligner, which corrects the rough pose that a detector gives a small face.

    python -m training.aligner WORK streamface/models/weights/aligner.onnx

Its outputs are the correction (log scale, turn, x and y shift, in `CORRECTION_UNITS`), the head's yaw
(which only helps it learn), and a logit for whether a face is there at all.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn

from streamface import geometry
from streamface.learning.people import HEAD_MARGIN, HEAD_SIDE
from streamface.models.aligner import CORRECTION_UNITS, SIDE, VIEW
from training import degrade
from training.faces import load, yaw
from training.fit import Residual, Standardise, as_input, export, fit, layer

SOURCE_SIDE = HEAD_SIDE // 2
SOURCE_GRID = geometry.grid(SOURCE_SIDE, HEAD_SIDE, -HEAD_MARGIN, -HEAD_MARGIN)
SHARES = {"lfw": 0.7, "portraits": 0.1, "fairface": 0.2}
GROUP, GROUPS = 32, 4


def build() -> nn.Sequential:
    return nn.Sequential(
        Standardise(), layer(3, 32, 2, 4), layer(32, 48, 2), Residual(48), layer(48, 96, 2), layer(96, 96),
        nn.Flatten(), nn.Linear(96 * 16, 128), nn.SiLU(), nn.Linear(128, 6),
    ).to(memory_format=torch.channels_last)  # fmt: skip


def read(work: Path, source: str) -> tuple[np.ndarray, np.ndarray]:
    aligned = load(work, source)
    small = [
        cv2.resize(wide, (SOURCE_SIDE, SOURCE_SIDE), interpolation=cv2.INTER_AREA) for wide in aligned["wide"][:12_000]
    ]
    return np.array(small), yaw(np.array(aligned["landmarks"]))


def new_backdrop(rng: np.random.Generator, face: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The head before another scene, so that neither shoulders nor a photo's edge give the pose away."""
    scene = cv2.resize(other[: rng.integers(1, 24), : rng.integers(1, 24)], face.shape[:2])
    head = np.zeros(face.shape[:2], np.float32)
    cv2.ellipse(head, (44, 47), (int(rng.integers(24, 42)), int(rng.integers(32, 48))), 0, 0, 360, 1.0, -1)
    head = cv2.blur(head, (5, 5))
    return cv2.blendLinear(face, scene, head, 1 - head)


def group(
    rng: np.random.Generator, sources: list[tuple[np.ndarray, np.ndarray]], shares: list[float], width_px: float
) -> tuple[np.ndarray, np.ndarray]:
    faces, views, targets = [], [], []
    for which in rng.choice(len(sources), GROUP, p=shares):
        pictures, yaws = sources[which]
        index, side = rng.integers(len(pictures)), rng.choice([-1, 1])
        face = np.ascontiguousarray(pictures[index][:, ::side])
        if rng.random() < 0.4:
            face = new_backdrop(rng, face, pictures[rng.integers(len(pictures))])
        present = rng.random() > 0.12
        correction = rng.standard_normal(4) * rng.uniform(0.2, 1.5)
        log_scale, turn, *shift = correction * CORRECTION_UNITS
        error = geometry.invert(
            geometry.similarity(np.exp(log_scale), turn, np.array(shift), about_xy=geometry.FACE_CENTRE_XY)
        )
        if not present:  # hair, an ear, a collar or the scene behind: whatever lies well off the face
            away = rng.uniform(0, 2 * np.pi)
            off_face = rng.uniform(45, 75) * np.array([np.cos(away), np.sin(away)])
            error = geometry.similarity(
                rng.uniform(0.35, 1), rng.normal(0, 1), off_face, about_xy=geometry.FACE_CENTRE_XY
            )
        faces.append(degrade.relight(rng, face))
        views.append(geometry.compose(error, VIEW))
        targets.append([*correction, side * yaws[index] / 10, present])
    return degrade.filmed(rng, faces, SOURCE_GRID, views, SIDE, width_px), np.array(targets, np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    torch.manual_seed(args.seed)
    network, sources, held_out = build(), [read(args.work, name) for name in SHARES], [read(args.work, "held_out")]

    def batch(
        rng: np.random.Generator,
        sources: list[tuple[np.ndarray, np.ndarray]],
        shares: list[float],
        widths_px: np.ndarray,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        pictures, targets = map(
            np.concatenate, zip(*(group(rng, sources, shares, px) for px in widths_px), strict=True)
        )
        with torch.autocast("cpu", torch.bfloat16):
            return network(as_input(pictures)).float(), torch.from_numpy(targets)

    def loss_at(step: int) -> torch.Tensor:
        rng = np.random.default_rng([args.seed, step])
        outputs, targets = batch(rng, sources, list(SHARES.values()), 6.5 * 4.5 ** rng.random(GROUPS))
        errors = nn.functional.smooth_l1_loss(outputs[:, :5], targets[:, :5], beta=0.15, reduction="none")
        presence = nn.functional.binary_cross_entropy_with_logits(outputs[:, 5], targets[:, 5])
        return (errors * targets[:, 5:]).mean() + 0.2 * presence

    def describe() -> str:
        parts = []
        for px in (8, 12, 24):
            outputs, targets = batch(np.random.default_rng(0), held_out, [1.0], np.full(8, px))
            errors = (outputs - targets)[targets[:, 5] > 0, :4].square().mean(0).sqrt().numpy() * CORRECTION_UNITS
            parts.append(f"{px} px {np.round(errors, 3)}")
        return "held-out error of scale, turn, x, y: " + "  ".join(parts)

    fit(network, loss_at, steps=args.steps, rate=0.015, checkpoint=args.work / "aligner.pt", describe=describe)
    export(network, SIDE, args.out)


if __name__ == "__main__":
    main()
