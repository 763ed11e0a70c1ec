"""One warp for each frame, fitted to its block vectors, and what of the frame did not register."""

from dataclasses import dataclass

import cv2
import numpy as np

from streamface import geometry
from streamface.registration.blocks import Vectors, halved, match_blocks

MIN_LIKENESS = 0.8
"""A frame whose face correlates less than this with the reference's, once moved, did not register."""
FITTED_VECTORS = 100
"""Neighbouring pixels' blocks overlap, so about this many vectors say all that a face's do."""
HALVED_FROM_PX = 24
"""A face this wide has its blocks matched at half size, which is quicker and reaches twice as far."""


@dataclass(frozen=True)
class Warp:
    """`matrix` (2x3) takes a point of the reference to the frame. `fits` marks the reference's pixels that agree."""

    matrix: np.ndarray
    fits: np.ndarray
    registered: bool


def register(reference: np.ndarray, frames: np.ndarray, *, face_px: float) -> list[Warp]:
    """The similarity from a grey picture, with a face `face_px` wide at its centre, to each of n others.

    A block covers much of a small face, so one fit to all the vectors is far steadier than any of them.
    """
    reference, frames = reference.astype(np.float32), frames.astype(np.float32)
    centre_xy = (np.array(reference.shape[::-1]) - 1) / 2
    y, x = np.indices(reference.shape, np.float32).reshape(2, -1) - centre_xy[::-1, None].astype(np.float32)
    focus = np.clip(2.5 - 2 * np.hypot(x / (0.5 * face_px), y / (0.62 * face_px)), 0, 1)
    inside = np.flatnonzero(focus)
    x, y, focus = x[inside], y[inside], focus[inside]
    # How a point's x and y move with the four parameters: growth, turn, and the two shifts.
    by_x, by_y = np.stack([x, -y, x * 0 + 1, x * 0], 1), np.stack([y, x, x * 0, x * 0 + 1], 1)
    stiffness = np.diag([1, 1, 1e-6, 1e-6]) * 4 * face_px**2  # neighbouring frames differ little in size and turn
    stride = max(1, len(inside) // FITTED_VECTORS)
    vectors = _vectors_at(reference, frames, *np.divmod(inside[::stride], reference.shape[1]), face_px)
    parameters = _fit_to_vectors(vectors, stride * focus[::stride], by_x[::stride], by_y[::stride])

    def matrix(of: np.ndarray) -> np.ndarray:
        return geometry.similarity(np.hypot(1 + of[0], of[1]), np.arctan2(of[1], 1 + of[0]), of[2:], about_xy=centre_xy)

    def brought_back(pictures: np.ndarray | list[np.ndarray]) -> np.ndarray:
        flags, size = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, reference.shape[::-1]
        pairs = zip(pictures, parameters, strict=True)
        return np.array(
            [cv2.warpAffine(each, matrix(of), size, flags=flags, borderMode=cv2.BORDER_REPLICATE) for each, of in pairs]
        )

    # Gauss-Newton steps on the pixels themselves take out the vectors' lean toward whole shifts.
    soft, *soft_frames = (cv2.GaussianBlur(picture, (0, 0), 0.7) for picture in (reference, *frames))
    dy, dx = (each.ravel()[inside, None] for each in np.gradient(soft))
    slopes = dx * by_x + dy * by_y
    solve = np.linalg.solve((slopes.T * focus) @ slopes + stiffness, slopes.T * focus)
    for _ in range(2):
        differences = (soft - brought_back(soft_frames)).reshape(len(frames), -1)[:, inside]
        parameters += (differences - (differences @ focus / focus.sum())[:, None]) @ solve.T
    return _judge(reference, brought_back(frames), [*map(matrix, parameters)], inside)


def _vectors_at(
    reference: np.ndarray, frames: np.ndarray, rows: np.ndarray, columns: np.ndarray, face_px: float
) -> Vectors:
    if face_px < HALVED_FROM_PX:
        return match_blocks(reference, frames).at(rows, columns)
    half = match_blocks(cv2.pyrDown(reference), halved(frames)).at(rows // 2, columns // 2)
    return Vectors(2 * half.xy, half.texture / 4, half.error)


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


def _judge(reference: np.ndarray, moved: np.ndarray, matrices: list[np.ndarray], inside: np.ndarray) -> list[Warp]:
    face, moved_faces = reference.ravel()[inside], moved.reshape(len(moved), -1)[:, inside]
    face, moved_faces = face - face.mean(), moved_faces - moved_faces.mean(1, keepdims=True)
    contrast, contrasts = np.linalg.norm(face), np.linalg.norm(moved_faces, axis=1)
    # Anything correlates with a blank.
    are_alike = (moved_faces @ face > MIN_LIKENESS * contrast * contrasts) & (contrasts > 0.3 * contrast)
    errors = np.array([cv2.blur(each, (3, 3)) for each in np.square(moved - reference)])
    limits = np.maximum(6 * np.median(errors.reshape(len(moved), -1)[:, inside], axis=1), 100)
    return [
        Warp(matrix, error < limit, bool(is_alike) and abs(geometry.scale_of(matrix) - 1) < 0.15)
        for matrix, error, limit, is_alike in zip(matrices, errors, limits, are_alike, strict=True)
    ]
