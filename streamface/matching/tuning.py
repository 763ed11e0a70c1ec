"""Learns S²R²'s weights w and its regularisation α and γ (Hennings-Yeomans et al., sections 4.1 and 4.2).

Throughout, q is (probes, people, entries), `truth` is each probe's own person, and a lower w·q is a better match.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from streamface.matching.s2r2 import S2R2, S2R2Problem

Task = Literal["identification", "verification"]
STRAYING_COST = 0.03


def ranks(distances: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each probe's rank of its own person, from 1. A tie counts against it."""
    return (distances <= distances[np.arange(len(truth)), truth, None]).sum(1)


def roc(distances: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shares of false and of true claims accepted, with the threshold at each true claim's distance."""
    is_true = truth[:, None] == np.arange(distances.shape[1])
    false = np.sort(distances[~is_true])
    return np.searchsorted(false, np.sort(distances[is_true]), "right") / len(false), np.arange(
        1, len(truth) + 1
    ) / len(truth)


def equal_error_rate(distances: np.ndarray, truth: np.ndarray) -> float:
    false_accepts, true_accepts = roc(distances, truth)
    return float(np.maximum(false_accepts, 1 - true_accepts).min())


def merit(distances: np.ndarray, truth: np.ndarray, task: Task) -> float:
    """Rank-1 accuracy or one less the equal error rate, with each count softened.

    The hard counts are flat almost everywhere and jump on single probes, so a search on them learns their noise.
    """
    is_true = truth[:, None] == np.arange(distances.shape[1])
    own, others = distances[is_true], np.where(is_true, np.inf, distances)
    if task == "identification":
        spread = (distances - distances.mean(1, keepdims=True)).std() + 1e-300
        return float(np.mean(0.5 + 0.5 * np.tanh((others.min(1) - own) / (0.25 * spread))))
    false_accepts, true_accepts = roc(distances, truth)
    return float(1 - (np.maximum(false_accepts, 1 - true_accepts).min() + false_accepts.mean()) / 2)


def fisher_discriminant(q: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The unit w that best parts true claims from false ones."""
    is_true = truth[:, None] == np.arange(q.shape[1])
    true, false = q[is_true], q[~is_true]
    scatter = np.cov(true.T, bias=True) + np.cov(false.T, bias=True)
    w = np.linalg.solve(
        scatter + (1e-6 * np.trace(scatter) + 1e-12) * np.eye(len(scatter)), false.mean(0) - true.mean(0)
    )
    return w / max(float(np.linalg.norm(w)), 1e-300)


def learn_w(
    q: np.ndarray, truth: np.ndarray, task: Task = "identification", *, tries: int = 120
) -> tuple[np.ndarray, float]:
    """The best of the pooled, per-person and averaged Fisher discriminants, then a search near it. Also its merit."""
    scale = q.std((0, 1)) + 1e-300
    q = (q / scale).astype(np.float32)
    each = [fisher_discriminant(q[truth == person], truth[truth == person]) for person in np.unique(truth)[:40]]
    candidates = [fisher_discriminant(q, truth), *each, np.mean(each, axis=0)]

    def merit_of(w: np.ndarray) -> float:
        return merit((q.reshape(-1, len(w)) @ w.astype(np.float32)).reshape(q.shape[:2]), truth, task)

    best, w = max(((merit_of(w), w) for w in candidates), key=lambda pair: pair[0])
    rng = np.random.default_rng(0)
    for step in np.geomspace(0.5, 0.03, tries):
        near = w / max(float(np.linalg.norm(w)), 1e-300) + step * rng.standard_normal(len(w))
        if (value := merit_of(near)) > best:
            best, w = value, near
    return w / scale, best


@dataclass(frozen=True)
class Tuned:
    s2r2: S2R2
    alpha: float
    gammas: np.ndarray
    w: np.ndarray


def tune(
    problem: S2R2Problem,
    probes: np.ndarray,
    features: np.ndarray,
    truth: np.ndarray,
    task: Task = "identification",
    *,
    evaluations: int = 40,
) -> Tuned:
    """α and γ by Powell's method on their logarithms, learning w afresh at every point."""
    from scipy.optimize import minimize

    tried: list[tuple[float, np.ndarray]] = []

    def loss(logs: np.ndarray) -> float:
        q = problem.fast_form(np.exp(logs[0]), np.exp(logs[1:])).q(probes, features)
        # A few tuning people reward many far-off settings by luck, so straying from the start has a price.
        tried.append(
            (STRAYING_COST * float(np.square(logs - start).sum()) - learn_w(q, truth, task, tries=30)[1], logs.copy())
        )
        return tried[-1][0]

    start = np.log([0.1, *[0.5] * (len(problem.operators) - 2)])
    minimize(
        loss,
        start,
        method="Powell",
        bounds=[(-5, 3)] * len(start),
        options={"maxfev": evaluations, "xtol": 0.4, "ftol": 1e-3},
    )
    alpha, *gammas = np.exp(min(tried, key=lambda pair: pair[0])[1])
    s2r2 = problem.fast_form(alpha, np.array(gammas))
    return Tuned(s2r2, alpha, np.array(gammas), learn_w(s2r2.q(probes, features), truth, task)[0])
