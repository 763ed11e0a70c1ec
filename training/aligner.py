"""Step 2: train the aligner, which corrects the rough pose that a detector gives a small face.

    python -m training.aligner WORK streamface/models/weights/aligner.onnx

Its outputs are the correction (log scale, turn, x and y shift, in `CORRECTION_UNITS`), the head's yaw
(which only helps it learn), and a logit for whether a face is there at all.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from streamface.models.aligner import CORRECTION_UNITS, SIDE, VIEW_SQUARE
from training import camera
from training.faces import Heads, read, yaw
from training.fit import Residual, Standardise, export, fit, layer
from training.pictures import DEVICE, bfloat16, grid, inverse, normal, similarity, sometimes, uniform

SHARES = {"lfw": 0.7, "portraits": 0.1, "fairface": 0.2}
GROUP, GROUPS = 32, 4


def build() -> nn.Sequential:
    return nn.Sequential(
        Standardise(), layer(3, 32, 2, 4), layer(32, 48, 2), Residual(48), layer(48, 96, 2), layer(96, 96),
        nn.Flatten(), nn.Linear(96 * 16, 128), nn.SiLU(), nn.Linear(128, 6),
    ).to(DEVICE, memory_format=torch.channels_last)  # fmt: skip


def head_view() -> Tensor:
    return grid(SIDE, *VIEW_SQUARE)


def corrections_of(outputs: Tensor) -> Tensor:
    log_scale, turn, x, y = (each * unit for each, unit in zip(outputs.T, CORRECTION_UNITS.tolist(), strict=False))
    return similarity(log_scale.exp(), turn, torch.stack([x, y], 1))


def group(rng: np.random.Generator, sets: list[Heads], shares: list[float], width_px: float) -> tuple[Tensor, Tensor]:
    drawn = [(sets[which], rng.integers(len(sets[which].pictures))) for which in rng.choice(len(sets), GROUP, p=shares)]
    heads = torch.tensor(np.array([each.pictures[index] for each, index in drawn]), device=DEVICE)
    yaws = torch.tensor([yaw(each.landmarks_xy[index]) / 10 for each, index in drawn], device=DEVICE).float()
    is_mirrored, is_present = sometimes(0.5, GROUP), sometimes(0.88, GROUP)
    corrections = normal(uniform(0.2, 1.5, GROUP, 1), GROUP, 4)
    away = torch.view_as_real(torch.polar(uniform(45, 75, GROUP), uniform(0, 2 * torch.pi, GROUP)))
    off_face = similarity(uniform(0.35, 1, GROUP), normal(1, GROUP), away)  # hair, an ear, a collar or the scene
    poses = torch.where(is_present[:, None, None], inverse(corrections_of(corrections)), off_face)
    footage = camera.Footage(
        rng, camera.relight(camera.mirror(heads, is_mirrored)), width_px, int(rng.choice([1, 2, 4]))
    )
    targets = torch.column_stack([corrections, torch.where(is_mirrored, -yaws, yaws), is_present])
    return footage.views(poses @ head_view(), SIDE).mean(1), targets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    network, sets, held_out = build(), [read(args.work, name) for name in SHARES], [read(args.work, "held_out")]

    def batch(
        rng: np.random.Generator, sets: list[Heads], shares: list[float], widths_px: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        torch.manual_seed(int(rng.integers(2**62)))
        pictures, targets = map(torch.cat, zip(*(group(rng, sets, shares, px) for px in widths_px), strict=True))
        with bfloat16():
            return network(pictures).float(), targets

    def loss_at(step: int) -> Tensor:
        rng = np.random.default_rng([args.seed, step])
        outputs, targets = batch(rng, sets, list(SHARES.values()), 6.5 * 4.5 ** rng.random(GROUPS))
        errors = nn.functional.smooth_l1_loss(outputs[:, :5], targets[:, :5], beta=0.15, reduction="none")
        presence = nn.functional.binary_cross_entropy_with_logits(outputs[:, 5], targets[:, 5])
        return (errors * targets[:, 5:]).mean() + 0.2 * presence

    def describe() -> str:
        parts = []
        for px in (8, 12, 24):
            outputs, targets = batch(np.random.default_rng(0), held_out, [1.0], np.full(8, px))
            errors = (outputs - targets)[targets[:, 5] > 0, :4].square().mean(0).sqrt().cpu().numpy() * CORRECTION_UNITS
            parts.append(f"{px} px {np.round(errors, 3)}")
        return "held-out error of scale, turn, x, y: " + "  ".join(parts)

    fit(network, loss_at, steps=args.steps, rate=0.015, checkpoint=args.work / "aligner.pt", describe=describe)
    export(network, SIDE, args.out)


if __name__ == "__main__":
    main()
