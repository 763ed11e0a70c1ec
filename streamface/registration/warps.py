"""One warp for each frame, fitted to its pixels and its block vectors, and what of the frame did not register.

A warp's four parameters are its growth, its turn, and its shifts in x and y, about the picture's centre.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from streamface import geometry
from streamface.registration.blocks import Vectors, block_means, halved, match_blocks

MIN_LIKENESS = 0.8
"""A frame whose face correlates less than this with the reference's, once moved, did not register."""
FITTED_VECTORS = 100
"""Neighbouring pixels' blocks overlap, so about this many vectors say all that a face's do."""
HALVED_FROM_PX = 24
"""A face this wide has its blocks matched at half size, which is quicker and reaches twice as far."""
SETTLED_PX = 0.15
"""A warp that its last step moved by more has not been found."""


@dataclass(frozen=True)
class Warp:
    """`matrix` (2x3) takes a point of the reference to the frame. `fits` marks the reference's pixels that agree."""

    matrix: np.ndarray
    fits: np.ndarray
    registered: bool


class _Oval:
    """The pixels `inside` a face at a picture's centre, and how much each is in `focus`.

    `by_x` and `by_y` say how each one's x and y move with the four parameters.
    """

    def __init__(self, shape: tuple[int, int], face_px: int) -> None:
        self.face_px, self.centre_xy = face_px, ((shape[1] - 1) / 2, (shape[0] - 1) / 2)
        y, x = np.indices(shape, np.float32).reshape(2, -1) - np.array(self.centre_xy, np.float32)[::-1, None]
        focus = np.clip(2.5 - 2 * np.hypot(x / (0.5 * face_px), y / (0.62 * face_px)), 0, 1)
        self.inside = np.flatnonzero(focus)
        x, y, self.focus = x[self.inside], y[self.inside], focus[self.inside]
        self.by_x, self.by_y = np.stack([x, -y, x * 0 + 1, x * 0], 1), np.stack([y, x, x * 0, x * 0 + 1], 1)
        self.stiffness = np.diag([1, 1, 1e-6, 1e-6]) * 4 * face_px**2  # neighbouring frames hardly grow or turn

    def of(self, pictures: np.ndarray) -> np.ndarray:
        return pictures.reshape(len(pictures), -1).take(self.inside, 1)

    def matrices(self, parameters: np.ndarray) -> list[np.ndarray]:
        return [
            geometry.similarity(math.hypot(1 + grow, turn), math.atan2(turn, 1 + grow), (x, y), about_xy=self.centre_xy)
            for grow, turn, x, y in parameters.tolist()
        ]


_oval = lru_cache(64)(_Oval)


def register(reference: np.ndarray, frames: np.ndarray, *, face_px: float) -> list[Warp]:
    """The similarity from a grey picture, with a face `face_px` wide at its centre, to each of n others.

    The tracker mostly leaves a face within a pixel, where steps on the pixels alone find it. Block matching costs
    more and reaches further, so it gives a new start to each frame whose steps do not settle on a likeness.
    """
    pictures, oval = np.concatenate([reference[None], frames], dtype=np.float32), _oval(reference.shape, round(face_px))
    soft = np.array([cv2.GaussianBlur(picture, (0, 0), 0.7) for picture in pictures])
    stepper = _Stepper(soft[0], oval)
    parameters, is_settled = stepper.refined(soft[1:], stepper.step(soft[1:]))
    warps = _judge(pictures[0], pictures[1:], parameters, oval)
    if far := [index for index, warp in enumerate(warps) if not (warp.registered and is_settled[index])]:
        lost = pictures[1:][far]
        parameters = stepper.refined(soft[1:][far], _from_blocks(pictures[0], lost, oval))[0]
        for index, warp in zip(far, _judge(pictures[0], lost, parameters, oval), strict=True):
            warps[index] = warp
    return warps


def _brought_back(frames: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
    flags, size = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, frames.shape[:0:-1]
    pairs = zip(frames, matrices, strict=True)
    return np.array([cv2.warpAffine(*pair, size, flags=flags, borderMode=cv2.BORDER_REPLICATE) for pair in pairs])


class _Stepper:
    """Gauss-Newton steps toward one reference, blind to a change of brightness."""

    def __init__(self, reference: np.ndarray, oval: _Oval) -> None:
        gradients = [cv2.Sobel(reference, -1, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0)]
        self._oval, (self._face, dx, dy) = oval, oval.of(np.array([reference, *gradients]))
        slopes = dx[:, None] * oval.by_x + dy[:, None] * oval.by_y
        weighted = slopes.T * oval.focus
        solve = np.linalg.inv(weighted @ slopes + oval.stiffness) @ weighted
        self._solve = solve.T - np.outer(oval.focus / oval.focus.sum(), solve.sum(1))

    def step(self, moved: np.ndarray) -> np.ndarray:
        return (self._face - self._oval.of(moved)) @ self._solve

    def refined(self, frames: np.ndarray, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's parameters after two more steps, and whether they have settled."""
        for _ in range(2):
            step = self.step(_brought_back(frames, self._oval.matrices(parameters)))
            parameters = parameters + step
        return parameters, np.hypot(step[:, 2], step[:, 3]) < SETTLED_PX


def _from_blocks(reference: np.ndarray, frames: np.ndarray, oval: _Oval) -> np.ndarray:
    """A block covers much of a small face, so one fit to all the vectors is far steadier than any of them."""
    stride = max(1, len(oval.inside) // FITTED_VECTORS)
    rows, columns = np.divmod(oval.inside[::stride], reference.shape[1])
    if oval.face_px < HALVED_FROM_PX:
        vectors = match_blocks(reference, frames).at(rows, columns)
    else:
        half = match_blocks(cv2.pyrDown(reference), halved(frames)).at(rows // 2, columns // 2)
        vectors = Vectors(2 * half.xy, half.texture / 4, half.error)
    return _fit_to_vectors(vectors, stride * oval.focus[::stride], oval.by_x[::stride], oval.by_y[::stride])


def _fit_to_vectors(vectors: Vectors, focus: np.ndarray, by_x: np.ndarray, by_y: np.ndarray) -> np.ndarray:
    """Robust least squares, trusting each vector as far as its block has texture and matched well."""
    moves, texture, trust = vectors.xy, vectors.texture, focus / (vectors.error + 10)
    fitted = np.median(moves, axis=1, keepdims=True)
    for _ in range(2):
        xx, xy, yy = (texture * (trust / (1 + np.square(moves - fitted).sum(2)) ** 2)[..., None]).transpose(2, 0, 1)
        for_x, for_y = xx[:, None] * by_x.T + xy[:, None] * by_y.T, xy[:, None] * by_x.T + yy[:, None] * by_y.T
        normal = for_x @ by_x + for_y @ by_y + np.diag([100, 100, 1e-3, 1e-3])
        parameters = np.linalg.solve(normal, for_x @ moves[..., :1] + for_y @ moves[..., 1:])[..., 0]
        fitted = np.stack([parameters @ by_x.T, parameters @ by_y.T], -1)
    return parameters


def _judge(reference: np.ndarray, frames: np.ndarray, parameters: np.ndarray, oval: _Oval) -> list[Warp]:
    matrices = oval.matrices(parameters)
    moved = _brought_back(frames, matrices)
    faces = oval.of(np.concatenate([reference[None], moved]))
    faces -= faces.mean(1, keepdims=True)
    products = faces @ faces.T
    contrast, *contrasts = np.sqrt(products.diagonal()).tolist()
    errors = block_means(np.square(moved - reference), 3)
    usual_errors = np.sort(oval.of(errors))[:, len(oval.inside) // 2].tolist()
    return [
        Warp(
            matrix,
            error < max(6 * usual, 100),
            shared > MIN_LIKENESS * contrast * own
            and own > 0.3 * contrast  # anything correlates with a blank
            and abs(geometry.scale_of(matrix) - 1) < 0.15,
        )
        for matrix, error, usual, shared, own in zip(
            matrices, errors, usual_errors, products[0, 1:].tolist(), contrasts, strict=True
        )
    ]
