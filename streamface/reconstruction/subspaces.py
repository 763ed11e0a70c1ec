"""PCA and ICA face subspaces (Sezer et al., sections 2 and 4.5), and how a window is put into one."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import cv2
import numpy as np

from streamface import geometry
from streamface.reconstruction.imaging import (
    LENS_PX,
    View,
    blur_px,
    imaging_matrix,
    luma_on,
    observe,
    sensor_centres,
    with_luma,
)
from streamface.reconstruction.interpolation import registered_mean

PRIOR_SIDE = 56
NOISE_WIDTHS_PX = (6, 8, 12, 16, 24, 41, 82)
CAMERA_NOISE = 3.0


def standardised(faces: np.ndarray) -> np.ndarray:
    """Each row with zero mean and unit variance."""
    centred = faces - faces.mean(-1, keepdims=True)
    return centred / np.maximum(centred.std(-1, keepdims=True), 1e-6)


def principal_axes(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` orthonormal (count, pixels) axes of rows with zero mean, and the deviation along each."""
    from sklearn.utils.extmath import randomized_svd

    count = min(count, len(centred) - 1, centred.shape[1])
    is_small = min(centred.shape) <= 700
    _, spread, axes = (
        np.linalg.svd(centred, full_matrices=False) if is_small else randomized_svd(centred, count, random_state=0)
    )
    count = min(count, int((spread > 1e-5 * spread[0]).sum()))
    return axes[:count], spread[:count] / math.sqrt(len(centred))


def independent_rotation(white: np.ndarray, *, seed: int = 0) -> np.ndarray:
    """The rotation R that makes the columns of `white @ R.T` independent: symmetric FastICA with tanh."""
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        # Directions in which faces are nearly Gaussian never settle, and any rotation of those serves alike.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return (
            FastICA(algorithm="parallel", fun="logcosh", whiten=False, max_iter=200, random_state=seed)
            .fit(white)
            .components_
        )


@dataclass(frozen=True)
class Subspace:
    """A face is `mean + coefficients @ basis`, with orthonormal rows in the basis.

    For PCA the basis is the principal axes. For ICA (architecture II) it is their rotation: the rotation is learned
    on white data, and the scaling is left out of the coefficients, as the paper does.
    """

    mean: np.ndarray
    axes: np.ndarray
    deviations: np.ndarray
    rotation: np.ndarray

    @classmethod
    def learn(cls, faces: np.ndarray, count: int, *, seed: int = 0) -> Self:
        """The ICA subspace of (n, pixels) faces; `principal` gives the PCA one."""
        mean = faces.mean(0)
        axes, deviations = principal_axes(faces - mean, count)
        return cls(mean, axes, deviations, independent_rotation((faces - mean) @ axes.T / deviations, seed=seed))

    def principal(self) -> Self:
        return replace(self, rotation=np.eye(len(self.axes)))

    @cached_property
    def basis(self) -> np.ndarray:
        return self.rotation @ self.axes

    @cached_property
    def from_white(self) -> np.ndarray:
        """The matrix from white coordinates (uncorrelated, or independent, with unit variance) to coefficients."""
        return (self.rotation * self.deviations) @ self.rotation.T

    def coefficients(self, faces: np.ndarray) -> np.ndarray:
        return (faces - self.mean) @ self.basis.T

    def faces(self, coefficients: np.ndarray) -> np.ndarray:
        return self.mean + coefficients @ self.basis


@dataclass(frozen=True)
class Equations:
    """One frame's `observed = matrix @ coefficients + noise` (equation 2.30), with the noise's mean taken out.

    `deviation` is the noise's mean standard deviation. `whitener` undoes its covariance, where it is not white.
    """

    matrix: np.ndarray
    observed: np.ndarray
    deviation: float
    whitener: np.ndarray | None = None

    def whitened(self) -> tuple[np.ndarray, np.ndarray]:
        if self.whitener is None:
            return self.matrix / self.deviation, self.observed / self.deviation
        return self.whitener @ self.matrix, self.whitener @ self.observed


Solver = Callable[[list[Equations], Subspace, np.ndarray], np.ndarray]
"""From the frames' equations, the subspace and starting coefficients, to better coefficients."""


@dataclass(frozen=True)
class FacePrior:
    """A subspace of standardised faces, and how much of a filmed face it misses at each of `NOISE_WIDTHS_PX`."""

    subspace: Subspace
    residual_deviations: np.ndarray

    @classmethod
    def learn(cls, lumas: np.ndarray, count: int = 100, *, seed: int = 0) -> Self:
        """From (n, PRIOR_SIDE²) faces. A fifth is kept back for the residuals, which unseen faces make larger."""
        faces = standardised(lumas)
        subspace, unseen = Subspace.learn(np.delete(faces, np.s_[::5], 0), count, seed=seed), faces[::5][:400]
        residuals, deviations = unseen - subspace.faces(subspace.coefficients(unseen)), []
        for width_px in NOISE_WIDTHS_PX:
            side = round(width_px * geometry.FACE_SIDE / geometry.FACE_WIDTH)
            factor = PRIOR_SIDE / side
            filming = imaging_matrix(
                sensor_centres((side, side), factor), (PRIOR_SIDE,) * 2, factor=factor, lens=LENS_PX * factor
            )
            deviations.append((filming @ residuals.T).std())
        return cls(subspace, np.array(deviations))

    def reconstructor(self, solver: Solver, *, independent: bool) -> Callable[[list[View]], np.ndarray]:
        return partial(
            self.reconstruct, solver=solver, subspace=self.subspace if independent else self.subspace.principal()
        )

    def reconstruct(self, views: list[View], *, solver: Solver, subspace: Subspace) -> np.ndarray:
        """The observations are the camera's own pixels, so each frame's matrix is its H times the basis.

        A hundred components cannot hold all that a camera saw of one person. So the prior's face is filmed again,
        and what the real frames show beyond that is added back: the prior supplies only what the camera missed.
        """
        seen = registered_mean(views)
        luma = luma_on(seen, PRIOR_SIDE)
        level, contrast = luma.mean(), max(luma.std(), 1.0)
        missed = np.interp(views[0].face_px, NOISE_WIDTHS_PX, self.residual_deviations)
        deviation = math.hypot(missed, CAMERA_NOISE / contrast)
        basis_t, equations = np.ascontiguousarray(subspace.basis.T), []
        for view in views[::-1]:
            matrix, pixels = observe(view, PRIOR_SIDE)
            equations.append(
                Equations(matrix @ basis_t, (pixels - level) / contrast - matrix @ subspace.mean, deviation)
            )
        start = subspace.coefficients((luma - level) / contrast)
        estimate = with_luma(seen, level + contrast * subspace.faces(solver(equations, subspace, start)))
        return (estimate + seen - registered_mean([_filmed(estimate, view) for view in views])).clip(0, 255)


def _filmed(face: np.ndarray, view: View) -> View:
    """What a view's camera would have seen of an aligned face."""
    sigma = blur_px() / geometry.scale_of(view.pose)
    image = cv2.warpAffine(
        cv2.GaussianBlur(face, (0, 0), sigma), view.pose, view.image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE
    )
    return replace(view, image=image)
