"""Simultaneous super-resolution and recognition (Hennings-Yeomans et al.), in its fast form (section 4.3)."""

from dataclasses import dataclass
from typing import Self

import numpy as np


class S2R2Problem:
    """|Bx − y|² + α²|Lx|² + Σⱼ γⱼ²|FⱼDⱼx − fⱼ|² (equation 11), for dense B, L and a list of FⱼDⱼ."""

    def __init__(self, filming: np.ndarray, edges: np.ndarray, features: list[np.ndarray]) -> None:
        self.operators = [filming, edges, *features]
        self._grams = [operator.T @ operator for operator in self.operators]

    def minimiser(self, alpha: float, gammas: np.ndarray) -> np.ndarray:
        """G†, without the columns that multiply zeros: x = G† [y, f₁, f₂, ...] (equations 13 to 15)."""
        from scipy.linalg import solve

        weights = np.square([1, alpha, *gammas])
        normal = sum(weight * gram for weight, gram in zip(weights, self._grams, strict=True))
        pulls = [weight * operator.T for weight, operator in zip(weights, self.operators, strict=True)]
        return solve(normal, np.hstack([pulls[0], *pulls[2:]]), assume_a="pos", check_finite=False)

    def fast_form(self, alpha: float, gammas: np.ndarray) -> S2R2:
        minimiser = self.minimiser(alpha, gammas)
        picks = np.split(
            np.eye(minimiser.shape[1]), np.cumsum([len(each) for each in self.operators[:1] + self.operators[2:-1]])
        )
        residuals = [
            operator @ minimiser - pick
            for operator, pick in zip(self.operators, [picks[0], 0, *picks[1:]], strict=True)
        ]
        return S2R2(np.array([residual.T @ residual for residual in residuals]), len(self.operators[0]))


@dataclass(frozen=True)
class S2R2:
    """Each residual at the minimum is linear in z = [y, f], so each entry of q is zᵀ forms[i] z.

    That splits into a part for the probe, a part for the person and an inner product. No x is ever made, and a
    whole watchlist is scored by one matrix product.
    """

    forms: np.ndarray
    pixels: int

    def q(self, probes: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The (probes, people, P + 2) squared residual norms, for (probes, pixels) and (people, features)."""
        return np.stack([S2R2(form[None], self.pixels).distances(probes, features) for form in self.forms], -1)

    def weighted(self, w: np.ndarray) -> Self:
        """The single form that gives w·q."""
        return type(self)(np.tensordot(w, self.forms, 1)[None].astype(self.forms.dtype), self.pixels)

    def distances(self, probes: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The sum of q's entries, for every probe and person."""
        return self.probe_vectors(probes) @ self.person_vectors(features).T

    def probe_vectors(self, probes: np.ndarray) -> np.ndarray:
        form, n = self.forms.sum(0), self.pixels
        own = ((probes @ form[:n, :n]) * probes).sum(1)
        return np.column_stack([2 * probes @ form[:n, n:], own, np.ones_like(own)])

    def person_vectors(self, features: np.ndarray) -> np.ndarray:
        form = self.forms[:, self.pixels :, self.pixels :].sum(0)
        own = ((features @ form) * features).sum(1)
        return np.column_stack([features, np.ones_like(own), own])
