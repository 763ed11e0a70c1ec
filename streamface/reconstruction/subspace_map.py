"""Bayesian estimation in a face subspace (Sezer et al., section 3.3). Both solve in white coordinates."""

import math

import numpy as np

from streamface.reconstruction.subspaces import Equations, Subspace


def normal_equations(equations: list[Equations], subspace: Subspace) -> tuple[np.ndarray, np.ndarray]:
    """G and p such that the negative log likelihood of white coordinates s is ½sᵀGs − pᵀs, plus a constant."""
    matrix, observed = map(np.concatenate, zip(*(each.whitened() for each in equations), strict=True))
    return subspace.from_white.T @ (matrix.T @ matrix) @ subspace.from_white, subspace.from_white.T @ (
        matrix.T @ observed
    )


def pca_map(equations: list[Equations], subspace: Subspace, start: np.ndarray) -> np.ndarray:
    """With a Gaussian prior, which has a closed form and needs no start."""
    gram, pull = normal_equations(equations, subspace)
    return subspace.from_white @ np.linalg.solve(gram + np.eye(len(pull)), pull)


def ica_map(equations: list[Equations], subspace: Subspace, start: np.ndarray) -> np.ndarray:
    """With a Laplacian prior (equation 2.47), by coordinate descent: steepest descent stalls at the prior's kink."""
    from streamface.reconstruction.loops import descend_coordinates

    gram, pull = normal_equations(equations, subspace)
    white = np.linalg.solve(gram + np.eye(len(pull)), pull)  # the Gaussian answer is a nearer start than any frame
    descend_coordinates(gram, pull, np.full(len(pull), math.sqrt(2)), white)
    return subspace.from_white @ white
