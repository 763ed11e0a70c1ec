"""An endless supply of new faces, each as a watch would reconstruct it and as the teacher embeds it when sharp."""

import argparse
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from streamface import geometry
from streamface.models import aligner
from streamface.models.catalog import WEIGHTS
from streamface.reconstruction.imaging import RECONSTRUCTED_BLUR_PX
from streamface.reconstruction.interpolation import SHARPENING_PX, sharpening
from training import camera
from training.aligner import build, corrections_of, head_view
from training.blends import SHARES, Blender
from training.faces import read
from training.fit import start_from
from training.hindrances import hindered
from training.pictures import DEVICE, QUICK_FLOAT, as_bytes, bfloat16, blur, compiled, face_of, sometimes, uniform

GROUPS = 32
"""A round of lessons has so many groups, each filmed by one camera."""

Shot = tuple[float, int]
"""How wide a group's faces are, and for how many frames they are filmed. With none, they are enrolled photos."""


class Lesson(NamedTuple):
    """`sharp` has no channels unless it was asked for."""

    seen: Tensor
    sharp: Tensor
    vectors: Tensor


class Teacher:
    def __init__(self, data: Path) -> None:
        self._network = timm.create_model("edgenext_x_small", num_classes=512)
        self._network.load_state_dict(load_file(data / "teacher/edgeface_xs.safetensors"))
        self.axes = torch.linalg.qr(self._network.head.fc.weight.detach()).Q.to(DEVICE)
        """(512, 192): the subspace that its last layer reaches."""
        self._network.eval().requires_grad_(False).to(DEVICE, QUICK_FLOAT, memory_format=torch.channels_last)
        self._quickly = compiled(self.__call__)

    def __call__(self, faces: Tensor) -> Tensor:
        """Unit vectors, through which a gradient can pass."""
        scaled = (faces / 127.5 - 1).to(QUICK_FLOAT).contiguous(memory_format=torch.channels_last)
        return nn.functional.normalize(self._network(scaled).float())

    @torch.no_grad()
    def of_faces(self, faces: Tensor, batch: int) -> Tensor:
        """Every batch is made whole, since each new shape would be compiled anew."""
        rows = torch.arange(math.ceil(len(faces) / batch) * batch, device=DEVICE) % len(faces)
        return torch.cat([self._quickly(faces[each].contiguous()) for each in rows.split(batch)])[: len(faces)]


def _reconstructed(footage: camera.Footage, poses: Tensor) -> Tensor:
    """As the default reconstructor would, or now and then softer or sharper, as others do."""
    mean, each = footage.registered_mean(poses), (len(poses), 1, 1, 1)
    amount = torch.where(sometimes(0.75, *each), sharpening(footage.width_px), uniform(-0.3, 1.2, *each).relu())
    return mean.lerp(blur(mean, SHARPENING_PX * footage.pixel), -amount)


def _some_shrunk(faces: Tensor) -> Tensor:
    """An enrolled photo is embedded as it is, and as `templates.shrunk` makes it."""
    pixel = geometry.FACE_WIDTH / (8 * 4 ** uniform(0, 1, len(faces), 1))
    return torch.where(sometimes(0.3, len(faces), 1, 1, 1), blur(faces, RECONSTRUCTED_BLUR_PX * pixel), faces)


class Lessons:
    """Batches that are a function of the seed and the step alone. Each face is filmed `takes` times."""

    def __init__(
        self, data: Path, work: Path, shot: Callable[[np.random.Generator, float], Shot], *,
        seed: int, batch: int, group: int, takes: int, with_sharp: bool = False, with_hindrances: bool = False,
    ) -> None:  # fmt: skip
        self._shot, self._seed, self._batch, self._group, self._takes = shot, seed, batch, group, takes
        self._with_sharp, self._with_hindrances = with_sharp, with_hindrances
        self.sets, self.teacher = {name: read(work, name) for name in (*SHARES, "held_out")}, Teacher(data)
        self._blender, self._aligner = Blender(self.sets), build()
        start_from(self._aligner, WEIGHTS / "aligner.onnx", uniform(0, 255, 8, 3, aligner.SIDE, aligner.SIDE))
        self._aligner.eval()
        self._begun: dict[int, Callable[[], Lesson]] = {}
        self._round: tuple[int, Lesson] | None = None

    def heads(self, name: str) -> Tensor:
        return torch.from_numpy(self.sets[name].pictures).to(DEVICE)

    def vectors(self, faces: Tensor) -> Tensor:
        return self.teacher.of_faces(faces, 4 * self._group)

    def _reseed(self, *names: int) -> np.random.Generator:
        rng = np.random.default_rng([self._seed, *names])
        torch.manual_seed(int(rng.integers(2**62)))
        return rng

    def _begin_group(self, rng: np.random.Generator, heads: Tensor, shot: Shot) -> Callable[[], tuple[Tensor, Tensor]]:
        """Starts filming. What it returns gives the faces as seen, and the sharp ones at the same poses."""
        width_px, frames = shot
        footage = camera.Footage(rng, heads, width_px, frames) if frames else None

        def finish() -> tuple[Tensor, Tensor]:
            poses = camera.misalignment(len(heads), width_px)
            poses = self._aligned(footage, poses) if footage else poses
            seen = as_bytes(_reconstructed(footage, poses) if footage else _some_shrunk(camera.sharp(heads, poses)))
            return seen, as_bytes(camera.sharp(heads, poses)) if self._with_sharp else seen[:, :0]

        return finish

    def _aligned(self, footage: camera.Footage, poses: Tensor) -> Tensor:
        """Mostly what our own aligner makes of some of the frames, so that its errors are the ones learned."""
        views = footage.views(poses @ head_view(), aligner.SIDE, max(2, footage.frames // 4))
        with bfloat16():
            opinions = self._aligner(views.flatten(0, 1)).float().unflatten(0, views.shape[:2]).mean(1)
        return torch.where(sometimes(0.8, len(poses), 1, 1), poses @ corrections_of(opinions), poses)

    def _begin_round(self, number: int) -> Callable[[], Lesson]:
        rng, groups, vectors = self._reseed(number, 0), [], []
        places = iter((rng.permutation(GROUPS) + rng.random(GROUPS)) / GROUPS)
        for _ in range(GROUPS // self._takes // 4):
            heads = self._blender(4 * self._group)
            vectors += [self.vectors(face_of(heads))] * self._takes
            for some in heads.split(self._group) * self._takes:
                lit = camera.relight(camera.mirror(some, sometimes(0.5, len(some))))
                lit = hindered(rng, lit) if self._with_hindrances else lit
                groups.append(self._begin_group(rng, lit, self._shot(rng, next(places))))

        def finish() -> Lesson:
            self._reseed(number, 1)
            seen, sharp = zip(*(group() for group in groups), strict=True)
            return Lesson(*map(torch.cat, (seen, sharp, vectors)))

        return finish

    @torch.no_grad()
    def batch(self, step: int) -> Lesson:
        """The next round is filmed while this one is learned."""
        batches = GROUPS * self._group // self._batch
        number, place = divmod(step, batches)
        if not self._round or self._round[0] != number:
            finish = self._begun.get(number) or self._begin_round(number)
            self._begun = {number + 1: self._begin_round(number + 1)}
            self._round = number, finish()
        run = self._group // batches  # the takes of one face fall in different batches
        rows = torch.arange(GROUPS, device=DEVICE)[:, None]
        rows = rows * self._group + (place + rows // 4) % batches * run + torch.arange(run, device=DEVICE)
        return Lesson(*(each[rows.T.flatten()] for each in self._round[1]))

    @torch.no_grad()
    def check(self, name: str, shot: Shot, groups: int = 8) -> Lesson:
        """The first real faces of a set, in their own light."""
        rng, heads = self._reseed(), self.heads(name)[: groups * min(self._group, 128)]
        seen, sharp = zip(*(self._begin_group(rng, some, shot)() for some in heads.chunk(groups)), strict=True)
        return Lesson(torch.cat(seen), torch.cat(sharp), self.vectors(face_of(heads)))


def read_options(description: str, *, steps: int, batch: int, width: int) -> argparse.Namespace:
    """The command line of a recipe that learns from lessons. It seeds the network's first weights."""
    parser = argparse.ArgumentParser(description=description)
    for name in ("data", "work", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--minutes", type=float, default=math.inf, help="end by then, with fewer steps if need be")
    parser.add_argument("--batch", type=int, default=batch, help="the default times a power of two")
    parser.add_argument("--width", type=int, default=width, help="the channels of the first layer")
    parser.add_argument("--rate", type=float, default=0.01)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tune", type=Path, metavar="ONNX", help="go on from an exported network, rounded or not")
    args = parser.parse_args()
    args.deadline = time.monotonic() + 60 * args.minutes
    torch.manual_seed(args.seed)
    return args
