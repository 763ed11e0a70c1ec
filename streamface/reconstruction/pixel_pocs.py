"""Projection onto convex sets in the pixel domain (Sezer et al., section 3.1)."""

from typing import TYPE_CHECKING

import numpy as np

from streamface.reconstruction.imaging import View, doubling_side, luma_on, observe_all, with_luma
from streamface.reconstruction.interpolation import bilinear, registered_mean

if TYPE_CHECKING:
    from scipy.sparse import csr_array

BOUND, ROUNDS = 3.0, 4


def project_onto_bounds(matrix: csr_array, observed: np.ndarray, x: np.ndarray, *, bound: float) -> np.ndarray:
    """One pass of projections onto the sets |yᵢ − hᵢ·x| ≤ bound (equations 2.22 and 2.35)."""
    from streamface.reconstruction.loops import project_onto_slabs

    x = x.astype(float)
    project_onto_slabs(matrix.indptr, matrix.indices, matrix.data, observed, float(bound), x)
    return x


def solve_pixel_pocs(
    matrix: csr_array, pixels: np.ndarray, start: np.ndarray, *, bound: float = BOUND, rounds: int = ROUNDS
) -> np.ndarray:
    """Equation 2.24: the residual bounds, then the range of grey levels, in turn."""
    for _ in range(rounds):
        start = project_onto_bounds(matrix, pixels, start, bound=bound).clip(0, 255)
    return start


def pixel_pocs(views: list[View]) -> np.ndarray:
    side = doubling_side(views[0])
    # The last projections have the last word, so the reference frame goes last.
    return with_luma(
        registered_mean(views), solve_pixel_pocs(*observe_all(views[::-1], side), luma_on(bilinear(views), side))
    )
