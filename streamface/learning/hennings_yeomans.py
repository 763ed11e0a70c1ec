"""The experiment of Hennings-Yeomans et al., section 5: small probes against one sharp photo of each person."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from streamface.ingest.photos import read_photo
from streamface.learning.linear import features_at, labelled
from streamface.learning.results import Trial
from streamface.matching.features import FEATURES, normalised
from streamface.matching.linear import at_unit_energy, inner_face
from streamface.matching.portraits import read_portrait
from streamface.matching.s2r2 import S2R2Problem
from streamface.matching.tuning import learn_w, merit, tune
from streamface.models.networks import Networks
from streamface.reconstruction.imaging import LUMA, edge_matrix, shrinking_matrix
from streamface.settings import Experiment

MIN_PHOTOS = 2
COUNTS = {"fisherfaces": (25, 25), "eigenfaces": (80, 15), "cfa": (180, 30)}
"""The paper's numbers of features, at the base resolution and at the probe's."""
MAX_TUNING_PEOPLE, MAX_TUNING_PROBES = 120, 500

Person = list[np.ndarray]


def read(path: Path, experiment: Experiment, networks: Networks) -> np.ndarray:
    side = experiment.base_side
    if experiment.aligned:
        return normalised(
            cv2.resize(read_photo(path) @ LUMA, (side, side), interpolation=cv2.INTER_AREA).ravel()
        ).astype(float)
    return inner_face(read_portrait(path, networks).face, side).astype(float)


@dataclass(frozen=True)
class Claims:
    """Each person's first photo as the gallery, and their others as probes, both sharp and filmed."""

    gallery: np.ndarray
    sharp: np.ndarray
    filmed: np.ndarray
    truth: np.ndarray

    @classmethod
    def of(
        cls, people: list[Person], filming: np.ndarray, noise: float, rng: np.random.Generator, most: int | None = None
    ) -> Claims:
        sharp, truth = labelled([photos[1:] for photos in people])
        kept = rng.permutation(len(truth))[:most]
        filmed = sharp[kept] @ filming.T
        # A face's grey levels spread by about 50, so this is `noise` grey levels.
        filmed += rng.normal(0, noise / 50 * filmed.std(), filmed.shape)
        return cls(np.array([photos[0] for photos in people]), sharp[kept], normalised(filmed), truth[kept])


def trials(
    training: list[Person],
    tuning: list[Person],
    testing: list[Person],
    experiment: Experiment,
    rng: np.random.Generator,
) -> Iterator[Trial]:
    base, (bases, people) = experiment.base_side, labelled(training)
    edges = edge_matrix((base, base)).toarray()
    for kind in experiment.features:
        high, low = COUNTS[kind]
        at_base = features_at(base, base, bases, people, kind, high)
        for side in experiment.probe_sides:
            filming = shrinking_matrix(base, side)
            tune_on = Claims.of(tuning[:MAX_TUNING_PEOPLE], filming, experiment.noise, rng, MAX_TUNING_PROBES)
            test_on = Claims.of(testing, filming, experiment.noise, rng)
            at_probe = FEATURES[kind](normalised(bases @ filming.T), people, low)
            between = features_at((base + side) // 2, base, bases, people, kind, (high + low) // 2)
            for method, distances in _baselines(at_base, at_probe, filming, edges, tune_on, test_on).items():
                yield Trial(kind, method, f"{side}x{side}", distances, test_on.truth)
            for count, features in (
                ("one resolution", []),
                ("two resolutions", [at_probe @ filming]),
                ("three resolutions", [at_probe @ filming, between]),
            ):
                identifying, verifying = _s2r2([at_base, *features], filming, edges, tune_on, test_on)
                yield Trial(kind, f"S²R², {count}", f"{side}x{side}", identifying, test_on.truth, verifying)


def _baselines(
    at_base: np.ndarray, at_probe: np.ndarray, filming: np.ndarray, edges: np.ndarray, tune_on: Claims, test_on: Claims
) -> dict[str, np.ndarray]:
    base, side = round(filming.shape[1] ** 0.5), round(len(filming) ** 0.5)

    def match(probes: np.ndarray, claims: Claims = test_on) -> np.ndarray:
        return cdist(normalised(probes) @ at_base.T, claims.gallery @ at_base.T)

    def enlarged(interpolation: int) -> np.ndarray:
        return np.array(
            [
                cv2.resize(probe.reshape(side, side), (base, base), interpolation=interpolation).ravel()
                for probe in test_on.filmed
            ]
        )

    smoothing = S2R2Problem(filming, edges, [])
    inverses = [smoothing.minimiser(alpha, np.zeros(0)) for alpha in np.geomspace(0.003, 1, 6)]
    inverse = max(
        inverses, key=lambda each: merit(match(tune_on.filmed @ each.T, tune_on), tune_on.truth, "identification")
    )
    return {
        "Full resolution": match(test_on.sharp),
        "Bilinear": match(enlarged(cv2.INTER_LINEAR)),
        "Bicubic": match(enlarged(cv2.INTER_CUBIC)),
        "Tikhonov": match(test_on.filmed @ inverse.T),
        "Matching at low resolution": cdist(
            test_on.filmed @ at_probe.T, normalised(test_on.gallery @ filming.T) @ at_probe.T
        ),
    }


def _s2r2(
    features: list[np.ndarray], filming: np.ndarray, edges: np.ndarray, tune_on: Claims, test_on: Claims
) -> tuple[np.ndarray, np.ndarray]:
    """The distances for identification, and those for verification, which has a w of its own."""
    tuning, testing = (at_unit_energy(claims.gallery, filming) @ np.vstack(features).T for claims in (tune_on, test_on))
    tuned = tune(S2R2Problem(filming, edges, features), tune_on.filmed, tuning, tune_on.truth)
    q = tuned.s2r2.q(test_on.filmed, testing)
    return q @ tuned.w, q @ learn_w(tuned.s2r2.q(tune_on.filmed, tuning), tune_on.truth, "verification")[0]
