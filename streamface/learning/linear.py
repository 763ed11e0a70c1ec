"""Learns the linear model from aligned faces."""

from collections.abc import Sequence

import numpy as np

from streamface.events import Observer
from streamface.matching.features import FEATURES, normalised
from streamface.matching.linear import BASE_SIDE, PROBE_SIDES, LinearModel, Resolution, at_unit_energy, inner_face
from streamface.matching.s2r2 import S2R2Problem
from streamface.matching.templates import shrunk
from streamface.matching.tuning import tune
from streamface.reconstruction.imaging import edge_matrix, luma_on, shrinking_matrix
from streamface.reconstruction.subspaces import PRIOR_SIDE, FacePrior

FEATURE_COUNTS = 40, 25
"""At the base resolution, and at the probe's."""
MAX_PRIOR_FACES, MAX_TUNING_PEOPLE = 6000, 200

People = Sequence[Sequence[np.ndarray]]


def labelled(people: People) -> tuple[np.ndarray, np.ndarray]:
    """All pictures, and the number of the person in each."""
    return np.array([face for faces in people for face in faces]), np.repeat(
        np.arange(len(people)), [len(faces) for faces in people]
    )


def features_at(side: int, base_side: int, bases: np.ndarray, people: np.ndarray, kind: str, count: int) -> np.ndarray:
    """FⱼDⱼ: features that are learned at one resolution, and taken from a face at the base resolution."""
    if side == base_side:
        return FEATURES[kind](bases, people, count)
    shrinking = shrinking_matrix(base_side, side)
    return FEATURES[kind](normalised(bases @ shrinking.T), people, count) @ shrinking


def learn_linear(
    training: People, tuning: People, observer: Observer, *, kind: str = "fisherfaces", seed: int = 0
) -> LinearModel:
    """The prior and features from some people's aligned faces, and α, γ and w from others', who have two each."""
    task, steps = "Learning subspaces, features and weights", 1 + len(PROBE_SIDES)
    observer.step(task, 0, steps)
    lumas = [luma_on(face.astype(np.float32), PRIOR_SIDE) for faces in training for face in faces[:10]]
    prior = FacePrior.learn(np.array(lumas[:MAX_PRIOR_FACES]), seed=seed)
    bases, people = labelled(
        [
            [inner_face(each, BASE_SIDE) for face in faces for each in (face, face[:, ::-1])]
            for faces in training
            if len(faces) > 1
        ]
    )
    base_features = features_at(BASE_SIDE, BASE_SIDE, bases, people, kind, FEATURE_COUNTS[0])
    tuning = tuning[:MAX_TUNING_PEOPLE]
    gallery = np.array([inner_face(faces[0], BASE_SIDE) for faces in tuning])
    resolutions = {}
    for done, side in enumerate(PROBE_SIDES, 1):
        observer.step(task, done, steps)
        filming = shrinking_matrix(BASE_SIDE, side)
        features = [base_features, features_at(side, BASE_SIDE, bases, people, kind, FEATURE_COUNTS[1])]
        probes, truth = labelled([[inner_face(shrunk(face, side), side) for face in faces[1:4]] for faces in tuning])
        problem = S2R2Problem(filming, edge_matrix((BASE_SIDE, BASE_SIDE)).toarray(), features)
        tuned = tune(problem, probes, at_unit_energy(gallery, filming) @ np.vstack(features).T, truth)
        resolutions[side] = Resolution(filming, np.vstack(features), tuned.s2r2, tuned.w)
    observer.step(task, steps, steps)
    return LinearModel.from_arrays(LinearModel(prior, resolutions).arrays())  # as a file will give it back
