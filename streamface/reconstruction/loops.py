"""The two inner loops in which each step needs the last, compiled on first use."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def project_onto_slabs(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, observed: np.ndarray, bound: float, x: np.ndarray
) -> None:
    """Moves x, row by row of a CSR matrix, the least way that brings that row's residual within the bound."""
    for row in range(len(observed)):
        residual, energy = observed[row], 1e-300
        for entry in range(starts[row], starts[row + 1]):
            residual -= values[entry] * x[columns[entry]]
            energy += values[entry] ** 2
        if abs(residual) > bound:
            step = (residual - np.sign(residual) * bound) / energy
            for entry in range(starts[row], starts[row + 1]):
                x[columns[entry]] += step * values[entry]


@numba.njit(cache=True, nogil=True)
def descend_coordinates(gram: np.ndarray, pull: np.ndarray, rates: np.ndarray, x: np.ndarray) -> None:
    """Moves x to the minimum of ½xᵀGx − pullᵀx + Σ rates·|x|, one coordinate at a time."""
    slope = pull - gram @ x
    for _ in range(5000):
        largest = 0.0
        for i in range(len(x)):
            free = slope[i] + gram[i, i] * x[i]
            step = np.sign(free) * max(abs(free) - rates[i], 0.0) / max(gram[i, i], 1e-300) - x[i]
            if step:
                x[i] += step
                for j in range(len(x)):
                    slope[j] -= gram[i, j] * step
                largest = max(largest, abs(step) * gram[i, i])
        if largest < 1e-5:
            return
