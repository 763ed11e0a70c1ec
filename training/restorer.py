"""Step 4: train the restorer, which redraws a small face so that an embedder made for sharp ones knows it better.

    python -m training.restorer DATA WORK WORK/restorer.onnx

The teacher, frozen, should embed the redrawn face as it does the sharp one. A loss on the pixels keeps the picture a
face, so that the gain carries over to other embedders.
"""

import numpy as np
import torch
from torch import Tensor, nn

from streamface import geometry
from training.fit import Outliers, Residual, Standardise, export, fit, layer, standardised, start_from
from training.lessons import Lesson, Lessons, Shot, read_options
from training.pictures import DEVICE, as_bytes, bfloat16, compiled

PIXEL_WEIGHT = 0.7


class Level(nn.Module):
    """Adds what `inner` finds at half the resolution."""

    def __init__(self, width: int, *inner: nn.Module) -> None:
        super().__init__()
        self.body = nn.Sequential(
            layer(width, 2 * width, 2), *inner, layer(2 * width, width, 1, 1), nn.Upsample(scale_factor=2)
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class Restorer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.AvgPool2d(2), Standardise(), layer(3, width, 2, 4))
        self.place = nn.Parameter(torch.zeros(1, width, 28, 28))
        lowest = Level(2 * width, Residual(4 * width), Residual(4 * width))
        self.body = nn.Sequential(
            Residual(width),
            Level(width, Residual(2 * width), lowest, Residual(2 * width)),
            Residual(width),
            nn.Conv2d(width, 3 * 16, 3, 1, 1),
            nn.PixelShuffle(4),
        )
        nn.init.zeros_(self.body[-2].weight)
        nn.init.zeros_(self.body[-2].bias)

    def forward(self, faces: Tensor) -> Tensor:
        _, contrast = standardised(faces)
        return faces + 0.1 * contrast * self.body(self.stem(faces) + self.place).float()


def shot(rng: np.random.Generator, place: float) -> Shot:
    width_px = float(np.interp(place, [0, 0.12, 0.5, 0.85, 1], [8, 11, 16, 24, 33]))
    return width_px, int(rng.choice([1, 5, 5, 10, 15, 15] if width_px < 24 else [1, 5, 10]))


def main() -> None:
    args = read_options(__doc__, steps=29_000, batch=32, width=32)
    network = Restorer(args.width).to(DEVICE, memory_format=torch.channels_last)
    lessons = Lessons(
        args.data, args.work, shot, seed=args.seed, batch=args.batch, group=args.batch // 2, takes=2, with_sharp=True
    )
    if args.tune:
        start_from(network, args.tune, lessons.batch(0).seen.float())
    outliers = Outliers(network)

    def restore(faces: Tensor) -> Tensor:
        with bfloat16():
            return network(faces.float())

    @compiled
    def loss_of(seen: Tensor, sharp: Tensor, vectors: Tensor) -> Tensor:
        faces = restore(seen)
        unlikeness = 1 - (lessons.teacher(faces.clamp(0, 255)) * vectors).sum(1).mean()
        _, contrast = standardised(sharp.float())
        return unlikeness + PIXEL_WEIGHT * ((faces - sharp) / contrast).abs().mean() + outliers.take()

    checks = [(name, px, lessons.check(name, (px, 15))) for name in ("held_out", "lfw") for px in (12, 16, 24)]

    def likeness(lesson: Lesson) -> Tensor:
        return (lessons.vectors(as_bytes(restore(lesson.seen))) * lesson.vectors).sum(1).mean()

    def describe() -> str:
        return "cosines with the sharp faces: " + "  ".join(
            f"{name} {px} px {likeness(lesson):.3f}" for name, px, lesson in checks
        )

    fit(
        network, lambda step: loss_of(*lessons.batch(step)),
        steps=args.steps, rate=args.rate, checkpoint=args.work / f"{args.out.stem}.pt", describe=describe,
        deadline=args.deadline,
    )  # fmt: skip
    export(network, geometry.FACE_SIDE, args.out)


if __name__ == "__main__":
    main()
