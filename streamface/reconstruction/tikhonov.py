"""Tikhonov super-resolution (Hennings-Yeomans et al., equation 3), over all the frames of a window."""

from typing import TYPE_CHECKING

import numpy as np

from streamface.reconstruction.imaging import View, doubling_side, edge_matrix, luma_on, observe_all, with_luma
from streamface.reconstruction.interpolation import registered_mean

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ALPHA = 0.1


def solve_tikhonov(
    matrix: csr_array,
    pixels: np.ndarray,
    shape: tuple[int, int],
    *,
    alpha: float,
    start: np.ndarray,
    tolerance: float = 1e-4,
) -> np.ndarray:
    """The x that minimises |Hx − y|² + α²|Lx|², by conjugate gradients."""
    from scipy.sparse.linalg import LinearOperator, cg

    edges, matrix_t = edge_matrix(shape), matrix.T
    edges_t = edges.T
    normal = LinearOperator(
        (len(start),) * 2, lambda x: matrix_t @ (matrix @ x) + alpha**2 * (edges_t @ (edges @ x)), dtype=float
    )
    return cg(normal, matrix_t @ pixels, start, rtol=tolerance, maxiter=500)[0]


def tikhonov(views: list[View]) -> np.ndarray:
    side, start = doubling_side(views[0]), registered_mean(views)
    alpha = ALPHA * len(views) ** 0.5  # compressed frames share their errors, so more of them earn no more trust
    return with_luma(
        start,
        solve_tikhonov(
            *observe_all(views, side), (side, side), alpha=alpha, start=luma_on(start, side), tolerance=3e-4
        ),
    )
