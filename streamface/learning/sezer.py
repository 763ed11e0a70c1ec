"""The experiment of Sezer et al., section 4: five blurred, halved frames of a talking face against one sharp frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.spatial.distance import cdist
from sklearn.covariance import LedoitWolf

from streamface import geometry
from streamface.ingest.photos import read_photo
from streamface.learning.results import Trial
from streamface.matching.portraits import read_portrait
from streamface.models.networks import Networks
from streamface.reconstruction.imaging import LUMA, imaging_matrix, sensor_centres
from streamface.reconstruction.pixel_pocs import solve_pixel_pocs
from streamface.reconstruction.subspace_map import ica_map, pca_map
from streamface.reconstruction.subspace_pocs import pocs_outliers, pocs_variance
from streamface.reconstruction.subspaces import Equations, Subspace, standardised
from streamface.registration.blocks import match_blocks
from streamface.settings import Experiment

MIN_PHOTOS = 6
HIGH, LOW = (84, 68), (42, 34)
METRICS = {"cosine": "cosine", "L1": "cityblock", "L2": "euclidean"}


@dataclass(frozen=True)
class Shot:
    """A grey frame, and the matrix from the 68x84 face model to it."""

    image: np.ndarray
    to_image: np.ndarray

    def face(self, like: Shot | None = None) -> np.ndarray:
        """Cut where the face of `like` is, which leaves the head's own motion in the picture."""
        return geometry.sample(self.image, (like or self).to_image, HIGH[0])[:, : HIGH[1]].astype(np.float32)


Person = list[Shot]


def read(path: Path, experiment: Experiment, networks: Networks) -> Shot:
    if experiment.aligned:
        return Shot(cv2.resize(read_photo(path) @ LUMA, HIGH[::-1], interpolation=cv2.INTER_AREA), np.eye(2, 3))
    portrait = read_portrait(path, networks)
    return Shot(
        cv2.cvtColor(portrait.image, cv2.COLOR_BGR2GRAY),
        geometry.compose(portrait.pose, geometry.grid(HIGH[0], 100, 15.5, 14)),
    )


def degraded(face: np.ndarray, variance: float, noise: float, rng: np.random.Generator) -> np.ndarray:
    halved = cv2.resize(cv2.GaussianBlur(face, (15, 15), variance**0.5), LOW[::-1], interpolation=cv2.INTER_AREA)
    return (halved + rng.normal(0, noise, LOW)).astype(np.float32)


def filming(vectors_xy: np.ndarray | float = 0.0) -> csr_array:
    """The paper's fixed H, whatever the true blur: a lens of variance 1 and 2x2 means, after the warp."""
    return imaging_matrix(sensor_centres(LOW, 2) + 2 * vectors_xy, HIGH, factor=2, lens=1)


@dataclass(frozen=True)
class Model:
    """A pair of subspaces, and the mean and covariance of what equation 2.30 misses between them."""

    high: Subspace
    low: Subspace
    noise_mean: np.ndarray
    deviation: float
    whitener: np.ndarray

    @classmethod
    def learn(cls, high: Subspace, low: Subspace, sharp: np.ndarray, blurred: np.ndarray) -> Model:
        residuals = low.coefficients(blurred) - low.coefficients(high.faces(high.coefficients(sharp)) @ filming().T)
        covariance = LedoitWolf().fit(residuals).covariance_
        return cls(
            high,
            low,
            residuals.mean(0),
            float(np.sqrt(np.diag(covariance)).mean()),
            np.linalg.inv(np.linalg.cholesky(covariance)),
        )

    def equations(self, matrix: csr_array, frame: np.ndarray) -> Equations:
        observed = self.low.basis @ (standardised(frame.ravel()) - matrix @ self.high.mean) - self.noise_mean
        return Equations(self.low.basis @ (matrix @ self.high.basis.T), observed, self.deviation, self.whitener)


def trials(
    training: list[Person],
    tuning: list[Person],
    testing: list[Person],
    experiment: Experiment,
    rng: np.random.Generator,
) -> Iterator[Trial]:
    def rows(faces: list[np.ndarray]) -> np.ndarray:
        return standardised(np.array([face.ravel() for face in faces], float))

    faces, unseen = (
        [
            face
            for shots in people
            for shot in shots[:: max(1, len(shots) // 6)]
            for face in (shot.face(), shot.face()[:, ::-1].copy())
        ]
        for people in (training, tuning)
    )
    high = Subspace.learn(rows(faces), experiment.components)
    low = Subspace.learn(rows([degraded(face, 1, 0, rng) for face in faces]), experiment.components)
    gallery, truth = rows([shots[0].face() for shots in testing]), np.arange(len(testing))
    for variance in experiment.blur_variances:
        blurred = rows([degraded(face, variance, experiment.noise, rng) for face in unseen])
        models = {
            "PCA": Model.learn(high.principal(), low.principal(), rows(unseen), blurred),
            "ICA": Model.learn(high, low, rows(unseen), blurred),
        }
        found = [
            _coefficients(
                [degraded(shot.face(shots[-3]), variance, experiment.noise, rng) for shot in shots[-5:]], models
            )
            for shots in testing
        ]
        for name, method in found[0]:
            probes, enrolled = np.array([each[name, method] for each in found]), models[name].high.coefficients(gallery)
            for metric, measure in METRICS.items():
                yield Trial(metric, f"{name}, {method}", f"blur {variance:g}", cdist(probes, enrolled, measure), truth)


def _coefficients(frames: list[np.ndarray], models: dict[str, Model]) -> dict[tuple[str, str], np.ndarray]:
    frames = [*frames[:2], *frames[3:], frames[2]]  # the reference goes last, to have the last word in POCS
    matrices = [filming(match_blocks(frame, frames[-1][None]).xy.reshape(-1, 2)) for frame in frames[:-1]] + [filming()]
    enlarged = cv2.resize(frames[-1], HIGH[::-1], interpolation=cv2.INTER_LINEAR).ravel().astype(float)
    sharpened = solve_pixel_pocs(vstack(matrices, format="csr"), np.concatenate(frames, dtype=float).ravel(), enlarged)
    found = {}
    for name, model in models.items():
        equations = [model.equations(matrix, frame) for matrix, frame in zip(matrices, frames, strict=True)]
        start = found[name, "bilinear"] = model.high.coefficients(standardised(enlarged))
        found[name, "pixel POCS"] = model.high.coefficients(standardised(sharpened))
        solvers = {
            "MAP": pca_map if name == "PCA" else ica_map,
            "POCS, outliers": pocs_outliers,
            "POCS, variance": pocs_variance,
        }
        found |= {(name, method): solver(equations, model.high, start) for method, solver in solvers.items()}
    return found
