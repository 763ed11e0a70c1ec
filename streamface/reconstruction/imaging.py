"""The imaging model y = D B W x + n (Sezer et al., equations 2.17 and 2.18), as one sparse matrix."""

import math
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import cv2
import numpy as np

from streamface import geometry

if TYPE_CHECKING:  # SciPy is slow to import, and the default reconstructor does without it
    from scipy.sparse import csr_array

LENS_PX = 0.45
"""The standard deviation of a camera's lens blur, in its own pixels."""
LUMA = np.array([0.114, 0.587, 0.299], np.float32)


def blur_px(lens_px: float = LENS_PX) -> float:
    """The deviation of all of a camera's blur, in its own pixels: the lens's, and 0.29 for a pixel's own box."""
    return math.hypot(lens_px, 0.29)


RECONSTRUCTED_BLUR_PX = 1.1 * blur_px()
"""The deviation of the blur that a reconstructed face is left with, in the camera's pixels."""


@dataclass(frozen=True)
class View:
    """The camera's own BGR pixels, and the face's pose in them. `fits` marks those that registered (None: all)."""

    image: np.ndarray
    pose: np.ndarray
    fits: np.ndarray | None = None

    @property
    def face_px(self) -> float:
        return geometry.scale_of(self.pose) * geometry.FACE_WIDTH


def imaging_matrix(centres_xy: np.ndarray, shape: tuple[int, int], *, factor: float, lens: float) -> csr_array:
    """H, with a row for each sensor pixel and a column for each pixel of a fine (rows, columns) grid.

    The warp W is in `centres_xy`, (m, 2): where each sensor pixel falls on the grid. A sensor pixel is `factor`
    grid pixels wide, for any real factor, and `lens` is the Gaussian blur's deviation in grid pixels.
    """
    from scipy.sparse import csr_array
    from scipy.special import ndtr

    lens = max(lens, 0.35)  # any less would read the nearest grid pixel, not between them
    taps = math.ceil(factor + 4.5 * lens)
    indices = np.ceil(centres_xy - taps / 2).astype(np.int32)[..., None] + np.arange(taps, dtype=np.int32)
    offsets = indices - centres_xy[..., None]
    weights = ndtr((offsets + factor / 2) / lens) - ndtr((offsets - factor / 2) / lens)
    weights *= (indices >= 0) & (indices < np.array(shape[::-1])[:, None])
    weights /= np.maximum(weights.sum(2, keepdims=True), 1e-12)
    columns = indices[:, 1, :, None].clip(0, shape[0] - 1) * shape[1] + indices[:, 0, None, :].clip(0, shape[1] - 1)
    values = weights[:, 1, :, None] * weights[:, 0, None, :]
    starts = np.arange(len(centres_xy) + 1, dtype=np.int32) * taps**2
    return csr_array((values.ravel(), columns.ravel(), starts), shape=(len(centres_xy), shape[0] * shape[1]))


def sensor_centres(shape: tuple[int, int], factor: float) -> np.ndarray:
    """Where the pixels of an unwarped (rows, columns) sensor fall on a grid `factor` times as fine."""
    return (np.indices(shape)[::-1].reshape(2, -1).T + 0.5) * factor - 0.5


@cache
def shrinking_matrix(side: int, low_side: int) -> np.ndarray:
    """B: the dense matrix that films a square picture with a smaller sensor."""
    factor = side / low_side
    return imaging_matrix(
        sensor_centres((low_side, low_side), factor), (side, side), factor=factor, lens=0.3 * factor
    ).toarray()


@cache
def edge_matrix(shape: tuple[int, int]) -> csr_array:
    """L: the differences between neighbouring pixels, across and down."""
    from scipy import sparse

    down, across = (sparse.eye_array(n - 1, n, k=1) - sparse.eye_array(n - 1, n) for n in shape)
    return sparse.vstack(
        [sparse.kron(sparse.eye_array(shape[0]), across), sparse.kron(down, sparse.eye_array(shape[1]))]
    ).tocsr()


def observe(view: View, side: int) -> tuple[csr_array, np.ndarray]:
    """H and y for those of a view's pixels that registered and lie on the aligned face, on a `side` x `side` grid."""
    to_grid = geometry.invert(geometry.compose(view.pose, geometry.grid(side)))
    factor = geometry.scale_of(to_grid)
    centres_xy = geometry.apply(to_grid, sensor_centres(view.image.shape[:2], 1))
    used = (abs(centres_xy - (side - 1) / 2) <= side / 2).all(1)
    if view.fits is not None:
        used &= view.fits.ravel()
    matrix = imaging_matrix(centres_xy[used], (side, side), factor=factor, lens=LENS_PX * factor)
    return matrix, (view.image.reshape(-1, 3)[used] @ LUMA).astype(float)


def observe_all(views: list[View], side: int) -> tuple[csr_array, np.ndarray]:
    from scipy.sparse import vstack

    matrices, pixels = zip(*(observe(view, side) for view in views), strict=True)
    return vstack(matrices, format="csr"), np.concatenate(pixels)


def doubling_side(view: View) -> int:
    """The side of a grid twice as fine as the camera's pixels, or of the aligned face if that is coarser."""
    return int(np.clip(round(2 * geometry.FACE_SIDE * geometry.scale_of(view.pose)), 12, geometry.FACE_SIDE))


def luma_on(face: np.ndarray, side: int) -> np.ndarray:
    """An aligned face's brightness on a `side` x `side` grid, as a vector."""
    return cv2.resize(face @ LUMA, (side, side), interpolation=cv2.INTER_AREA).ravel().astype(float)


def with_luma(face: np.ndarray, luma: np.ndarray) -> np.ndarray:
    """An aligned face with its brightness replaced by a square grid's.

    Cameras keep too little colour to reconstruct.
    """
    side = math.isqrt(luma.size)
    full = cv2.resize(luma.reshape(side, side).astype(np.float32), face.shape[:2], interpolation=cv2.INTER_CUBIC)
    return (face + (full - face @ LUMA)[..., None]).clip(0, 255)
