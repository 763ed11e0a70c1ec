"""Our aligner: a tiny network that corrects the rough pose which a detector gives a small face."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamface import geometry
from streamface.models.runtime import open_network

SIDE = 32
VIEW_SQUARE = 136, -12, -4
VIEW = geometry.grid(SIDE, *VIEW_SQUARE)
"""The aligner sees the whole head, since its outline is most of what a tiny face shows."""

CORRECTION_UNITS = np.array([0.12, 0.14, 8.0, 8.0])
"""What one unit of output means, for log scale, turn (radians) and the x and y shifts (aligned pixels)."""


@dataclass(frozen=True)
class Alignment:
    """For n pictures: (n, 2, 3) corrected poses and (n,) chances of a face."""

    poses: np.ndarray
    presence: np.ndarray


class Aligner:
    def __init__(self, path: Path, *, device: str = "cpu") -> None:
        self._session = open_network(path, device=device)

    def __call__(self, images: list[np.ndarray], poses: list[np.ndarray] | np.ndarray) -> Alignment:
        """One correction of each pose in its BGR picture. A second call improves a pose that was far off."""
        views = np.array(
            [
                geometry.sample(image, geometry.compose(pose, VIEW), SIDE)
                for image, pose in zip(images, poses, strict=True)
            ]
        )
        outputs = self._session.run(None, {"data": views[..., ::-1].transpose(0, 3, 1, 2).astype(np.float32)})[0]
        corrected = [
            geometry.compose(
                pose, geometry.similarity(np.exp(log_scale), turn, (x, y), about_xy=geometry.FACE_CENTRE_XY)
            )
            for pose, (log_scale, turn, x, y) in zip(poses, outputs[:, :4].clip(-4, 4) * CORRECTION_UNITS, strict=True)
        ]
        return Alignment(np.array(corrected), 1 / (1 + np.exp(-outputs[:, 5].clip(-30, 30))))
