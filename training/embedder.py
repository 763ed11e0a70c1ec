"""Step 3: train the small-face network to give the teacher's embedding of a sharp face from a filmed one.

    python -m training.embedder DATA WORK WORK/smallface.onnx

The loss is the squared error against a unit vector, so the network learns the mean of the embeddings
that a picture could have come from. The length of that mean says how much the picture shows.

That loss teaches best what many faces share, which tells look-alikes apart least. So a short last stage adds a cost
for being like other people.
"""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from streamface import geometry
from training.fit import Outliers, Residual, Standardise, export, fit, layer, start_from
from training.lessons import Lessons, Shot, read_options
from training.pictures import DEVICE, bfloat16, compiled, face_of

FEATURES = 192  # the rank of the teacher's embeddings
ENROLLED_SHARE = 0.28
CROWD = {"lfw": 5500, "portraits": 500, "fairface": 4000}
RIVAL_WEIGHT, RIVAL_TEMPERATURE, SAME_PERSON = 1.4, 0.045, 0.45
FINISHING_STEPS = 300


class SmallFace(nn.Module):
    """An aligned 112x112 face in, as for any embedder; it looks at the middle 96 at half the resolution."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            Standardise(),
            layer(3, width, 2, 4),
            layer(width, 2 * width, 2),
            *(Residual(2 * width) for _ in range(2)),
            layer(2 * width, 4 * width, 2),
            *(Residual(4 * width) for _ in range(2)),
            layer(4 * width, 8 * width, 2),
            nn.Flatten(),
            nn.Linear(8 * width * 9, FEATURES),
        )

    def forward(self, faces: Tensor) -> Tensor:
        return self.body(nn.functional.avg_pool2d(faces[:, :, 16:112, 8:104], 2)).float() / FEATURES**0.5


class Targets:
    """The teacher's vectors as the network should give them: centred, in their own subspace, and of unit length."""

    def __init__(self, lessons: Lessons) -> None:
        self._real = {name: lessons.vectors(face_of(lessons.heads(name))) for name in CROWD}
        self._mean = torch.cat([self._real["lfw"], self._real["portraits"]]).mean(0)
        self._axes = lessons.teacher.axes

    def __call__(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize((vectors - self._mean) @ self._axes)

    def turn_to(self, outputs: Tensor, vectors: Tensor) -> None:
        """Takes the axes in which a trained network gives these vectors, since any will do."""
        left, _, right = torch.linalg.svd(self(vectors).T @ outputs)
        self._axes = self._axes @ left @ right

    def crowd(self) -> Tensor:
        """Those of some real faces."""
        drawn = [each[torch.randint(len(each), (CROWD[name],), device=DEVICE)] for name, each in self._real.items()]
        return self(torch.cat(drawn))


def shot(rng: np.random.Generator, place: float) -> Shot:
    if place < ENROLLED_SHARE:
        return math.inf, 0
    width_px = 7.5 * 5 ** ((place - ENROLLED_SHARE) / (1 - ENROLLED_SHARE))
    return width_px, int(rng.choice([1, 3, 5, 5, 5, 10] if width_px < 24 else [1, 3, 5]))


def likeness_to_rivals(outputs: Tensor, targets: Tensor, crowd: Tensor) -> Tensor:
    """The mean cosine between each output and the other people in a crowd of targets whom it is most like."""
    seen = nn.functional.normalize(outputs)
    with torch.no_grad(), bfloat16():
        cosines = (seen @ crowd.T).masked_fill(targets @ crowd.T > SAME_PERSON, -1)
        rivals = torch.softmax(cosines / RIVAL_TEMPERATURE, 1) @ crowd
    return (seen * rivals).sum(1).mean()


def drop_blank(last: nn.Linear, outputs: Tensor) -> None:
    """Takes away the direction of the mean of `outputs`, which are for faces too small to show much.

    Knowing nothing, a finished network points away from everyone, which would make all such faces alike.
    """
    blank = nn.functional.normalize(outputs.mean(0), dim=0)
    last.weight -= blank.outer(blank @ last.weight)
    last.bias -= blank * (blank @ last.bias)


def main() -> None:
    args = read_options(__doc__, steps=28_000, batch=256, width=48)
    network = SmallFace(args.width).to(DEVICE, memory_format=torch.channels_last)
    lessons = Lessons(
        args.data, args.work, shot,
        seed=args.seed, batch=args.batch, group=args.batch // 4, takes=4, with_hindrances=True,
    )  # fmt: skip
    np.save(args.work / "samples.npy", lessons.batch(0).seen[:256].cpu().numpy())
    targets_of, outliers = Targets(lessons), Outliers(network)

    def run(faces: Tensor) -> Tensor:
        with bfloat16():
            return network(faces.float())

    if args.tune:
        start_from(network, args.tune, lessons.batch(0).seen.float())
        with torch.no_grad():
            photos, _, vectors = lessons.check("lfw", (math.inf, 0), 64)
            targets_of.turn_to(run(photos), vectors)
    learn = compiled(lambda faces: (run(faces), outliers.take()))

    def loss_at(step: int, *, is_finishing: bool) -> Tensor:
        seen, _, vectors = lessons.batch(step + args.steps * is_finishing)
        (outputs, loss), targets = learn(seen), targets_of(vectors)
        loss = loss + (outputs - targets).square().sum(1).mean()
        return loss + RIVAL_WEIGHT * likeness_to_rivals(outputs, targets, targets_of.crowd()) if is_finishing else loss

    checks = [(name, px, lessons.check(name, (px, 5))) for name in ("held_out", "lfw") for px in (12, 16, 24, 40)]

    def describe() -> str:
        return "cosines with the targets: " + "  ".join(
            f"{name} {px} px {torch.cosine_similarity(run(seen), targets_of(vectors)).mean():.3f}"
            for name, px, (seen, _, vectors) in checks
        )

    train = partial(fit, network, describe=describe)
    checkpoint, finished = (args.work / f"{args.out.stem}{stage}.pt" for stage in ("", f"-finished{args.steps}"))
    train(
        partial(loss_at, is_finishing=False),
        steps=args.steps, rate=args.rate, checkpoint=checkpoint, deadline=args.deadline,
    )  # fmt: skip
    train(partial(loss_at, is_finishing=True), steps=FINISHING_STEPS, rate=0.0015, checkpoint=finished)
    with torch.no_grad():
        network.eval()
        drop_blank(network.body[-1], run(lessons.check("lfw", (8, 5), 16).seen))
    export(network, geometry.FACE_SIDE, args.out)


if __name__ == "__main__":
    main()
