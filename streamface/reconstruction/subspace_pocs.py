"""Projection onto convex sets in a face subspace (Sezer et al., section 3.2)."""

import math

import numpy as np

from streamface.reconstruction.pixel_pocs import project_onto_bounds
from streamface.reconstruction.subspaces import Equations, Solver, Subspace

ROUNDS = 5
NORMAL_95 = 1.96


def pocs_outliers(equations: list[Equations], subspace: Subspace, start: np.ndarray) -> np.ndarray:
    """Each single residual is brought within three deviations (equations 2.32 to 2.35)."""
    from scipy.sparse import csr_array

    matrices = [csr_array(each.matrix) for each in equations]
    for _ in range(ROUNDS):
        for matrix, each in zip(matrices, equations, strict=True):
            start = project_onto_bounds(matrix, each.observed, start, bound=3 * each.deviation)
    return start


def variance_bound(deviation: float, count: int) -> float:
    """The bound on a residual's squared norm: `count` times equation 2.37's bound on its sample variance."""
    return deviation**2 * (NORMAL_95 + math.sqrt(2 * max(count - 1, 0))) ** 2 / 2


class ResidualBall:
    """The set of a for which |observed − matrix @ a|² is at most `bound` (equation 2.36)."""

    def __init__(self, matrix: np.ndarray, observed: np.ndarray, bound: float) -> None:
        self._matrix, self._observed, self._bound = matrix, observed, bound
        gains, axes = np.linalg.eigh(matrix.T @ matrix)
        seen = gains > 1e-10 * gains[-1]
        self._gains, self._axes = gains[seen], axes[:, seen]

    def project(self, a: np.ndarray) -> np.ndarray:
        """Equation 2.38, with the λ that puts the residual on the bound.

        The set is empty when even the best fit misses by more than the bound. Such a frame says that the noise model
        is wrong for it, so the bound is then counted from the best fit.
        """
        from scipy.optimize import brentq

        residual = self._observed - self._matrix @ a
        pull = self._axes.T @ (self._matrix.T @ residual)
        removable = pull**2 / self._gains
        floor = residual @ residual - removable.sum()
        allowed = self._bound - floor if floor < self._bound else self._bound * len(pull) / max(len(residual), 1)
        if removable.sum() <= allowed:
            return a
        log_lambda = brentq(
            lambda value: (removable / (1 + math.exp(value) * self._gains) ** 2).sum() - allowed, -60, 60
        )
        return a + self._axes @ (pull / (self._gains + math.exp(-log_lambda)))


def pocs_variance(equations: list[Equations], subspace: Subspace, start: np.ndarray) -> np.ndarray:
    """Each frame's residual as a whole is brought within the noise's variance (equations 2.36 to 2.38)."""
    balls = [
        ResidualBall(each.matrix, each.observed, variance_bound(each.deviation, len(each.observed)))
        for each in equations
    ]
    for ball in balls * ROUNDS:
        start = ball.project(start)
    return start


POCS_BY_CONSTRAINT: dict[str, Solver] = {"outliers": pocs_outliers, "variance": pocs_variance}
