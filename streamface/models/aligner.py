"""Our aligner: a tiny network that corrects the rough pose which a detector gives a small face."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamface import geometry
from streamface.models.runtime import open_network

SIDE = 32
VIEW_SQUARE = 136, -12, -4
VIEW = geometry.grid(SIDE, *VIEW_SQUARE)
"""The aligner sees the whole head, since its outline is most of what a tiny face shows."""

CORRECTION_UNITS = np.array([0.12, 0.14, 8.0, 8.0])
"""What one unit of output means, for log scale, turn (radians) and the x and y shifts (aligned pixels)."""


class Alignment(NamedTuple):
    """The corrected pose of the first picture, the chance that it shows a face, and how far the pose was turned."""

    pose: np.ndarray
    presence: float
    turn_rad: float


class Aligner:
    def __init__(self, path: Path, *, device: str = "cpu") -> None:
        self._session = open_network(path, device=device)

    def __call__(self, images: list[np.ndarray], poses: list[np.ndarray]) -> Alignment:
        """One correction, from the mean of BGR pictures that `poses` register. A second call improves one far off."""
        pairs = zip(images, poses, strict=True)
        views = np.array([geometry.sample(image, geometry.compose(pose, VIEW), SIDE) for image, pose in pairs])
        blob = views.mean(0, np.float32, keepdims=True)[..., ::-1].transpose(0, 3, 1, 2)
        outputs = self._session.run(None, {"data": blob})[0][0]
        log_scale, turn, x, y = (outputs[:4].clip(-4, 4) * CORRECTION_UNITS).tolist()
        correction = geometry.similarity(math.exp(log_scale), turn, (x, y), about_xy=geometry.FACE_CENTRE_XY)
        return Alignment(geometry.compose(poses[0], correction), (1 + math.tanh(outputs[5] / 2)) / 2, turn)
