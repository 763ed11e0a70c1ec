"""Two-level hierarchical block matching, with a sub-pixel vector for every pixel (Sezer et al., section 4.4)."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


@dataclass(frozen=True)
class Vectors:
    """Each array is (frames, rows, columns, ...) on the reference's grid.

    `xy` says how far each pixel's block has moved. `texture` (xx, xy, yy) is the block's structure tensor, which
    says in which directions that can be trusted. `error` is the block's mean squared difference once moved.
    """

    xy: np.ndarray
    texture: np.ndarray
    error: np.ndarray

    def at(self, rows: np.ndarray, columns: np.ndarray) -> Vectors:
        """Those of some pixels, as (frames, pixels, ...) arrays."""
        return Vectors(*(each[:, rows, columns] for each in (self.xy, self.texture, self.error)))


def match_blocks(reference: np.ndarray, frames: np.ndarray, *, block: int = 7, reach: int = 2) -> Vectors:
    """Motion from a (rows, columns) float32 picture to (n, rows, columns) others, up to `2 * reach + 1` pixels."""
    rows, columns = reference.shape
    coarse = _best_shifts(cv2.pyrDown(reference), halved(frames), block // 2 + 2, reach)
    whole = 2 * coarse.repeat(2, 1).repeat(2, 2)[:, :rows, :columns]
    whole += _best_shifts(reference, _moved(frames, whole), block, 1)
    # What is left is under a pixel, where a block's difference is nearly linear in its shift.
    moved = _moved(frames, whole)
    dy, dx = np.gradient((moved + reference) / 2, axis=(1, 2))
    difference = reference - moved
    products = dx * dx, dx * dy, dy * dy, dx * difference, dy * difference, difference**2
    xx, xy, yy, xd, yd, dd = (block_means(each, block) for each in products)
    determinant = (xx + 1) * (yy + 1) - xy**2  # the 1 keeps a flat block still
    part = np.stack([(yy + 1) * xd - xy * yd, (xx + 1) * yd - xy * xd], -1) / determinant[..., None]
    error = np.maximum(dd - part[..., 0] * xd - part[..., 1] * yd, 0)
    return Vectors(whole + part.clip(-1, 1), np.stack([xx, xy, yy], -1), error)


def halved(pictures: np.ndarray) -> np.ndarray:
    return np.array([cv2.pyrDown(picture) for picture in pictures])


def block_means(pictures: np.ndarray, block: int) -> np.ndarray:
    """All pictures in one call, end to end. A block at a top or bottom edge takes in a little of its neighbour."""
    return cv2.blur(pictures.reshape(-1, pictures.shape[-1]), (block, block)).reshape(pictures.shape)


def _best_shifts(reference: np.ndarray, frames: np.ndarray, block: int, reach: int) -> np.ndarray:
    padded = np.array([cv2.copyMakeBorder(frame, reach, reach, reach, reach, cv2.BORDER_REPLICATE) for frame in frames])
    shifted = sliding_window_view(padded, reference.shape, axis=(1, 2))
    costs = block_means(np.square(shifted - reference), block).reshape(len(frames), -1, *reference.shape)
    costs[:, costs.shape[1] // 2] *= 0.98  # in a tie, stay
    shifts_xy = np.indices((2 * reach + 1,) * 2, np.float32)[::-1].reshape(2, -1).T - reach
    return shifts_xy[costs.argmin(1)]


def _moved(frames: np.ndarray, vectors_xy: np.ndarray) -> np.ndarray:
    places = vectors_xy + np.indices(frames.shape[1:], np.float32)[::-1].transpose(1, 2, 0)
    return np.array([
        cv2.remap(frame, np.ascontiguousarray(where), None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        for frame, where in zip(frames, places, strict=True)
    ])  # fmt: skip
