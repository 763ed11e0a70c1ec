"""Adaptive symmetric score normalisation.

A score is measured against the highest that the probe gets from a cohort of strangers' photos, and against the
highest that the enrolled person gets from a cohort of strangers' probes. So a common, dark or blurred face, which
is like many, has to do better than a rare one.
"""

import numpy as np

TOP, MOST_TOP_SHARE, MIN_TOP = 350, 1 / 3, 8
"""The deviation of fewer scores owes much to luck. Among more, the few who share a face's guise would be lost."""
MOST_SKIPPED = 2
"""So many of the very highest scores do not count, since a person on the list may be in the cohort as well."""
LISTED_TOP_SHARE, MIN_LISTED_TOP = 0.15, 24
STUDIO_DEVIATIONS = 0.3
"""Beyond this much shared likeness, strangers' scores also spread wider, so the excess counts twice."""
USUAL_GUISE_DEVIATIONS, GUISE_FACTOR = 0.7, 20
"""Most pairs of one bare face share less than the first. Each deviation more costs the second, as on painted faces."""
NEAREST_SHARE, MIN_NEAREST = 0.03, 24


def _highest(scores: np.ndarray, count: int, skipped: int = 0) -> np.ndarray:
    """Each row's `count` highest scores after the `skipped` very highest."""
    end = scores.shape[-1] - skipped
    return np.sort(scores)[..., end - count : end]


def _top(scores: np.ndarray, extra: int = 0) -> np.ndarray:
    people = scores.shape[-1]
    count = max(MIN_TOP, min(TOP, MOST_TOP_SHARE * people))
    return _highest(scores, round(count) + extra, min(MOST_SKIPPED, people // 100))


def norms(cohort_scores: np.ndarray) -> np.ndarray:
    """The mean and deviation, (..., 2), of the highest of each row's scores."""
    top = _top(cohort_scores)
    return np.stack([top.mean(-1), top.std(-1) + 1e-6], -1)


def normalised(
    scores: np.ndarray, probe_norms: np.ndarray, person_norms: np.ndarray, least_deviation: float
) -> np.ndarray:
    """A face of a kind that the cohort lacks has a small deviation, which would lift its look-alikes' scores."""
    probe, person = (
        (scores - each[..., 0]) / np.maximum(each[..., 1], least_deviation) for each in (probe_norms, person_norms)
    )
    return (probe + person) / 2


def shared_likeness(raw: np.ndarray, cohort_scores: np.ndarray) -> np.ndarray:
    """What each probe's scores against a list owe to the same light, backdrop, camera or kind of face, as (..., 1).

    That shows in the runners-up, who then score above the same share of the cohort. Only a likeness counts, so taking
    it away never makes a match easier.
    """
    others = raw.shape[-1] - 1
    if not others:
        return np.zeros_like(raw)
    count = min(others, max(MIN_LISTED_TOP, round(LISTED_TOP_SHARE * others)))
    usual = _highest(cohort_scores, max(1, round(count / others * cohort_scores.shape[-1]))).mean(-1, keepdims=True)
    shared = (_highest(raw, count, 1) - usual).sum(-1, keepdims=True) / (count + 2)
    excess = shared - STUDIO_DEVIATIONS * cohort_scores.std(-1, keepdims=True)
    return shared.clip(0) + excess.clip(0)


def guise_factor(people: np.ndarray, probe: np.ndarray, axes: np.ndarray, deviation: float) -> np.ndarray:
    """How many times more strangers each person can draw, for the guises that they share with a probe.

    The cohort allows for one guise, but few in it wear two. Along the `axes`, their likenesses add up.
    """
    shared = people @ axes @ (probe @ axes) / deviation
    return GUISE_FACTOR ** (shared - USUAL_GUISE_DEVIATIONS).clip(0, 10)


def guised_excess(cohort_scores: np.ndarray, guised: int) -> np.ndarray:
    """How many times their share of each row's highest scores goes to the cohort's last, who are `guised`."""
    people = cohort_scores.shape[-1]
    count = min(people, max(MIN_NEAREST, round(NEAREST_SHARE * people)))
    nearest = np.argpartition(cohort_scores, -count)[..., -count:]
    return (nearest >= people - guised).mean(-1) * people / guised


def norms_without_each(scores: np.ndarray, is_same: np.ndarray) -> np.ndarray:
    """For every entry of a matrix, (rows, columns, 2), its row's norms without it or any entry that `is_same`.

    In use, neither party to a comparison is in the cohort. Leaving them in would flatten the very tail being measured.
    """
    others = np.where(is_same, -np.inf, scores)
    top = _top(others, 1).astype(float)
    left_out, count = others.clip(top.min(1, keepdims=True), top.max(1, keepdims=True)), top.shape[1] - 1
    mean = (top.sum(1, keepdims=True) - left_out) / count
    variance = (np.square(top).sum(1, keepdims=True) - left_out**2) / count - mean**2
    return np.stack([mean, np.sqrt(variance.clip(0)) + 1e-6], -1)
