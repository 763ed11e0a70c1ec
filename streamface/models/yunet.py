"""YuNet (Wu, Peng and Yu, 2023) on one picture."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from streamface.models.runtime import open_graph
from streamface.models.yunet_graph import graph_of, layers_in_file, layers_in_package

STRIDES = (8, 16, 32)


@dataclass(frozen=True)
class Faces:
    """Parallel arrays: (n, 4) boxes, (n, 5, 2) landmarks and (n,) scores in 0..1."""

    boxes_xywh: np.ndarray
    landmarks_xy: np.ndarray
    scores: np.ndarray

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, chosen: np.ndarray) -> Faces:
        return Faces(self.boxes_xywh[chosen], self.landmarks_xy[chosen], self.scores[chosen])

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(
            np.concatenate([np.zeros((0, 4)), *(part.boxes_xywh for part in parts)]),
            np.concatenate([np.zeros((0, 5, 2)), *(part.landmarks_xy for part in parts)]),
            np.concatenate([np.zeros(0), *(part.scores for part in parts)]),
        )

    def placed(self, zoom: float, corner_xy: tuple[float, float]) -> Faces:
        """These faces in the picture from which the searched one was cut at a corner, then enlarged."""
        boxes = self.boxes_xywh / zoom + (*corner_xy, 0, 0)
        return Faces(boxes, (self.landmarks_xy + 0.5) / zoom - 0.5 + corner_xy, self.scores)


class Detector:
    """With no `path` to the makers' file, the weights are those in their package."""

    def __init__(self, path: Path | None = None, *, device: str = "cpu") -> None:
        self._session = open_graph(graph_of(layers_in_file(path) if path else layers_in_package()), device=device)

    def __call__(self, image: np.ndarray, min_score: float) -> Faces:
        """The faces in a BGR picture, at its own size. YuNet sees faces from about 10 to 300 px wide."""
        below, beside = (-side % STRIDES[-1] for side in image.shape[:2])
        blob = np.array([cv2.split(cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_CONSTANT))], np.float32)
        least_logit = 2 * math.log(min_score)  # a score is the geometric mean of two chances, each under exp(logit)
        cells = []
        for stride, (heads,) in zip(STRIDES, self._session.run(None, {"input": blob}), strict=True):
            rows, columns = np.nonzero(heads[1] > least_logit)
            if len(rows):
                cells.append(np.vstack([heads[:, rows, columns], columns, rows, np.full(len(rows), stride)]))
        if not cells:
            return Faces.join([])
        logits, shifts_xy, log_sizes, points, cells_xy, strides = np.split(np.hstack(cells).T, [2, 4, 6, 16, 18], 1)
        scores, sizes = (1 + np.exp(-logits)).prod(1) ** -0.5, np.exp(log_sizes) * strides
        boxes = np.hstack([(cells_xy + shifts_xy) * strides - sizes / 2, sizes])
        faces = Faces(boxes, (points.reshape(-1, 5, 2) + cells_xy[:, None]) * strides[..., None], scores)
        return faces[np.array(cv2.dnn.NMSBoxes(boxes.tolist(), scores.tolist(), min_score, 0.3), int)]
