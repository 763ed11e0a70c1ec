"""YuNet (Wu, Peng and Yu, 2023) on one picture, from its ONNX file or from its authors' package."""

import ctypes
import math
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from threading import Lock
from typing import Protocol, Self

import cv2
import numpy as np
from threadpoolctl import ThreadpoolController

from streamface.models.rewrites import free_the_input_size, join_the_heads
from streamface.models.runtime import open_network

STRIDES = (8, 16, 32)
_FIRST_CALL = Lock()


@dataclass(frozen=True)
class Faces:
    """Parallel arrays: (n, 4) boxes, (n, 5, 2) landmarks and (n,) scores in 0..1."""

    boxes_xywh: np.ndarray
    landmarks_xy: np.ndarray
    scores: np.ndarray

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, chosen: np.ndarray) -> "Faces":
        return Faces(self.boxes_xywh[chosen], self.landmarks_xy[chosen], self.scores[chosen])

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(
            np.concatenate([np.zeros((0, 4)), *(part.boxes_xywh for part in parts)]),
            np.concatenate([np.zeros((0, 5, 2)), *(part.landmarks_xy for part in parts)]),
            np.concatenate([np.zeros(0), *(part.scores for part in parts)]),
        )

    def placed(self, zoom: float, corner_xy: tuple[float, float]) -> "Faces":
        """These faces in the picture from which the searched one was cut at a corner, then enlarged."""
        boxes = self.boxes_xywh / zoom + (*corner_xy, 0, 0)
        return Faces(boxes, (self.landmarks_xy + 0.5) / zoom - 0.5 + corner_xy, self.scores)


class Detector(Protocol):
    def __call__(self, image: np.ndarray, min_score: float) -> Faces:
        """The faces in a BGR picture, at its own size. YuNet sees faces from about 10 to 300 px wide."""


def _padded(image: np.ndarray) -> np.ndarray:
    rows, columns = image.shape[:2]
    return cv2.copyMakeBorder(image, 0, -rows % STRIDES[-1], 0, -columns % STRIDES[-1], cv2.BORDER_CONSTANT)


class OnnxYuNet:
    """The makers' ONNX file, freed from the 640x640 input that it declares."""

    def __init__(self, path: Path, *, device: str = "cpu") -> None:
        self._session = open_network(path, device=device, rewrites=[free_the_input_size, join_the_heads])

    def __call__(self, image: np.ndarray, min_score: float) -> Faces:
        blob = np.array([cv2.split(_padded(image))], np.float32)
        least_logit = 2 * math.log(min_score)  # a score is the geometric mean of two chances, each under exp(logit)
        cells = []
        for stride, (heads,) in zip(STRIDES, self._session.run(None, {"input": blob}), strict=True):
            rows, columns = np.nonzero(heads[1] > least_logit)
            cells.append(np.vstack([heads[:, rows, columns], columns, rows, np.full(len(rows), stride)]))
        logits, shifts_xy, log_sizes, points, cells_xy, strides = np.split(np.hstack(cells).T, [2, 4, 6, 16, 18], 1)
        scores, sizes = (1 + np.exp(-logits)).prod(1) ** -0.5, np.exp(log_sizes) * strides
        boxes = np.hstack([(cells_xy + shifts_xy) * strides - sizes / 2, sizes])
        faces = Faces(boxes, (points.reshape(-1, 5, 2) + cells_xy[:, None]) * strides[..., None], scores)
        return faces[np.array(cv2.dnn.NMSBoxes(boxes.tolist(), scores.tolist(), min_score, 0.3), int)]


class PackagedYuNet:
    """The same network as compiled into `yuface`: slower, with whole-pixel landmarks, but with no download.

    The package's own `detect` leaks its result buffer at every call and holds Python's lock, so its library is
    called directly. That fills a buffer with a 32-bit count, then sixteen 16-bit numbers for each of up to 1024 faces.
    """

    def __init__(self) -> None:
        library = ctypes.CDLL(str(resources.files("yuface") / "libfacedetection.so"))
        self._detect = library["_Z14facedetect_cnnPhS_iii"]
        self._detect.argtypes, self._detect.restype = [ctypes.c_void_p] * 2 + [ctypes.c_int] * 3, ctypes.c_void_p
        self._pools = ThreadpoolController().select(user_api="openmp")
        with _FIRST_CALL:  # it sets up its weights on first use, without a lock of its own
            self(np.zeros((32, 32, 3), np.uint8), 1)

    def __call__(self, image: np.ndarray, min_score: float) -> Faces:
        padded, buffer = _padded(image), np.zeros(0x9000 // 2, np.int16)
        with self._pools.limit(limits=1):  # its threads spin at every layer, and crawl on a busy machine
            self._detect(buffer.ctypes.data, padded.ctypes.data, padded.shape[1], len(padded), padded.strides[0])
        found = buffer[2 : 2 + 16 * buffer.view(np.int32)[0]].reshape(-1, 16)
        found = found[found[:, 0] > 100 * min_score]
        # Coordinates are cut down to whole pixels, which loses half a pixel on average.
        return Faces(found[:, 1:5] + 0.5, found[:, 5:15].reshape(-1, 5, 2) + 0.5, found[:, 0] / 100)
