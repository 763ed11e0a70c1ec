"""Adaptive symmetric score normalisation.

A score is measured against the highest that the probe gets from a cohort of strangers' photos, and against the
highest that the enrolled person gets from a cohort of strangers' probes. So a common, dark or blurred face, which
is like many, has to do better than a rare one.
"""

import numpy as np

TOP_SHARE, MIN_TOP = 0.15, 8
SHARED_GAIN = 1.6
"""Shared light raises a stranger's highest scores against a list by about this many times what it adds to the mean."""


def _top(scores: np.ndarray, extra: int = 0) -> np.ndarray:
    count = max(MIN_TOP, round(TOP_SHARE * scores.shape[-1])) + extra
    return np.partition(scores, -count, axis=-1)[..., -count:]


def norms(cohort_scores: np.ndarray) -> np.ndarray:
    """The mean and deviation, (..., 2), of the highest of each row's scores."""
    top = _top(cohort_scores)
    return np.stack([top.mean(-1), top.std(-1) + 1e-6], -1)


def normalised(scores: np.ndarray, probe_norms: np.ndarray, person_norms: np.ndarray) -> np.ndarray:
    return (
        (scores - probe_norms[..., 0]) / probe_norms[..., 1] + (scores - person_norms[..., 0]) / person_norms[..., 1]
    ) / 2


def shared_likeness(raw: np.ndarray) -> np.ndarray:
    """How much a probe is like a whole list, beyond the leader: the same light, backdrop or camera, not identity.

    Strangers' raw scores centre on zero. Only a likeness counts, so taking it away never makes a match easier.
    """
    others = raw.shape[-1] - 1
    return np.maximum((raw.sum(-1, keepdims=True) - raw.max(-1, keepdims=True)) / (others + 2), 0)


def without_shared_likeness(raw: np.ndarray) -> np.ndarray:
    return raw - SHARED_GAIN * shared_likeness(raw)


def norms_without_each(scores: np.ndarray, is_same: np.ndarray) -> np.ndarray:
    """For every entry of a matrix, (rows, columns, 2), its row's norms without it or any entry that `is_same`.

    In use, neither party to a comparison is in the cohort. Leaving them in would flatten the very tail being measured.
    """
    others = np.where(is_same, -np.inf, scores)
    top = _top(others, 1).astype(float)
    left_out, count = np.maximum(others, top.min(1, keepdims=True)), top.shape[1] - 1
    mean = (top.sum(1, keepdims=True) - left_out) / count
    variance = (np.square(top).sum(1, keepdims=True) - left_out**2) / count - mean**2
    return np.stack([mean, np.sqrt(variance.clip(0)) + 1e-6], -1)
