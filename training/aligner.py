"""Step 2: train the aligner, which corrects the rough pose that a detector gives a small face.

    python -m training.aligner WORK streamface/models/weights/aligner.onnx

Its outputs are the correction (log scale, turn, x and y shift, in `CORRECTION_UNITS`), the head's yaw
(which only helps it learn), and a logit for whether a face is there at all.

From scratch, it learns the poses that landmarks give. With `--tune`, it learns to put a small, often covered face where
its former self puts the sharp, bare one.
"""

import argparse
import copy
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from streamface.models.aligner import CORRECTION_UNITS, SIDE, VIEW_SQUARE
from training import camera
from training.faces import Heads, read, yaw
from training.fit import Residual, Standardise, export, fit, layer, start_from
from training.hindrances import hindered
from training.pictures import DEVICE, bfloat16, grid, inverse, normal, similarity, sometimes, uniform

SHARES = {"lfw": 0.7, "portraits": 0.1, "fairface": 0.2}
GROUP, GROUPS = 32, 3
STARTS = 3
"""Filming costs far more than the network, so each filmed head is seen from this many rough poses."""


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


def settled_poses(teacher: nn.Module, heads: Tensor) -> Tensor:
    """Where an aligner puts each sharp, bare head, as it would an enrolled photo. Landmarks are far noisier."""
    poses = torch.eye(3, device=DEVICE).expand(len(heads), 3, 3)
    with torch.no_grad():
        for _ in range(2):
            views = camera.seen_through(heads, poses @ grid(2 * SIDE, *VIEW_SQUARE), 2 * SIDE)
            poses = poses @ corrections_of(teacher(nn.functional.avg_pool2d(views, 2)))
    return poses


def _starts() -> tuple[Tensor, Tensor, Tensor]:
    """Rough poses, the corrections that they need, and which are on the face at all."""
    is_present, corrections = sometimes(0.88, GROUP), normal(uniform(0.2, 1.5, GROUP, 1), GROUP, 4)
    away = torch.view_as_real(torch.polar(uniform(45, 75, GROUP), uniform(0, 2 * torch.pi, GROUP)))
    off_face = similarity(uniform(0.35, 1, GROUP), normal(1, GROUP), away)  # hair, an ear, a collar or the scene
    poses = torch.where(is_present[:, None, None], inverse(corrections_of(corrections)), off_face)
    return poses, corrections, is_present


def group(
    rng: np.random.Generator, sets: list[Heads], shares: list[float], width_px: float, teacher: nn.Module | None
) -> tuple[Tensor, Tensor]:
    drawn = [(sets[which], rng.integers(len(sets[which].pictures))) for which in rng.choice(len(sets), GROUP, p=shares)]
    heads = torch.tensor(np.array([each.pictures[index] for each, index in drawn]), device=DEVICE)
    yaws = torch.tensor([yaw(each.landmarks_xy[index]) / 10 for each, index in drawn], device=DEVICE).float()
    is_mirrored = sometimes(0.5, GROUP)
    heads, yaws = camera.mirror(heads, is_mirrored), torch.where(is_mirrored, -yaws, yaws)
    seen = hindered(rng, camera.relight(heads)) if teacher else camera.relight(heads)
    footage = camera.Footage(rng, seen, width_px, int(rng.choice([1, 2, 4])))
    true_poses = settled_poses(teacher, heads) if teacher else torch.eye(3, device=DEVICE)
    poses, corrections, is_present = zip(*(_starts() for _ in range(STARTS)), strict=True)
    pictures = [footage.views(true_poses @ each @ head_view(), SIDE).mean(1) for each in poses]
    return torch.cat(pictures), torch.column_stack([torch.cat(corrections), yaws.repeat(STARTS), torch.cat(is_present)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rate", type=float, default=0.015)
    parser.add_argument("--tune", type=Path, metavar="ONNX", help="the aligner to start from, and to agree with")
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    network, sets, held_out = build(), [read(args.work, name) for name in SHARES], [read(args.work, "held_out")]
    shares, teacher = list(SHARES.values()), None

    def batch(
        rng: np.random.Generator, sets: list[Heads], shares: list[float], widths_px: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        torch.manual_seed(int(rng.integers(2**62)))
        groups = (group(rng, sets, shares, px, teacher) for px in widths_px)
        pictures, targets = map(torch.cat, zip(*groups, strict=True))
        return pictures, targets

    def answers(pictures: Tensor) -> Tensor:
        with bfloat16():
            return network(pictures).float()

    def loss_at(step: int) -> Tensor:
        rng = np.random.default_rng([args.seed, step])
        pictures, targets = batch(rng, sets, shares, 6.5 * 4.5 ** rng.random(GROUPS))
        outputs = answers(pictures)
        errors = nn.functional.smooth_l1_loss(outputs[:, :5], targets[:, :5], beta=0.15, reduction="none")
        presence = nn.functional.binary_cross_entropy_with_logits(outputs[:, 5], targets[:, 5])
        return (errors * targets[:, 5:]).mean() + 0.2 * presence

    def describe() -> str:
        parts = []
        for px in (8, 12, 24):
            pictures, targets = batch(np.random.default_rng(0), held_out, [1.0], np.full(8, px))
            errors = (answers(pictures) - targets)[targets[:, 5] > 0, :4].square().mean(0).sqrt().cpu().numpy()
            parts.append(f"{px} px {np.round(errors * CORRECTION_UNITS, 3)}")
        return "held-out error of scale, turn, x, y: " + "  ".join(parts)

    if args.tune:
        start_from(network, args.tune, batch(np.random.default_rng(args.seed), sets, shares, np.geomspace(7, 29, 8))[0])
        teacher = copy.deepcopy(network).eval()
    fit(
        network,
        loss_at,
        steps=args.steps,
        rate=args.rate,
        checkpoint=args.work / f"{args.out.stem}.pt",
        describe=describe,
    )
    export(network, SIDE, args.out)


if __name__ == "__main__":
    main()
