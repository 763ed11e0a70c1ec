"""Learns how much each entry of q counts, at one face size."""

from dataclasses import dataclass

import numpy as np

from streamface.learning.probes import Filmed
from streamface.matching.calibration import Space
from streamface.matching.templates import Templates

RIVALS = 1000
"""The weights are learned for a list of this length."""
WEIGHT_COST = 10
"""The price of each unit of weight, so that an entry gets none for luck on a few hard pairs."""


@dataclass(frozen=True)
class Pairs:
    """The people `who` have two photos, the other way round: their `firsts` filmed and their `seconds` enrolled.

    `is_rival` is a square matrix of everyone, that says whose photos a person's probes should score below.
    """

    who: np.ndarray
    firsts: Filmed
    seconds: Templates
    is_rival: np.ndarray


def weighted_space(
    entries: list[tuple[str, str]], filmed: Filmed, templates: Templates, source: Pairs | Space
) -> Space:
    """The space of everyone's probes and templates. Its weights are learned from pairs, or borrowed from another."""
    centres = {f"probe_{part}": filmed.parts[part].mean(0) for part, _ in entries}
    centres |= {name: templates[name].mean(0, dtype=np.float32) for _, name in entries}
    centred = Space([], centres).centred

    def q_of(probes: Filmed, people: Templates) -> np.ndarray:
        return np.stack(
            [centred(f"probe_{part}", probes.parts[part]) @ centred(name, people[name]).T for part, name in entries], -1
        )

    q = q_of(filmed, templates)
    spreads = q.std((0, 1))
    if isinstance(source, Space):
        weights = _borrowed(source, entries)
    else:
        rows, firsts = np.flatnonzero(np.isin(filmed.who, source.who)), source.firsts
        own = q[rows, filmed.who[rows]], q_of(firsts, source.seconds)[np.arange(len(firsts.who)), firsts.who]
        strangers = (
            q[rows][source.is_rival[filmed.who[rows]]],
            q_of(firsts, templates)[source.is_rival[source.who[firsts.who]]],
        )
        weights = learn_weights(np.vstack(own) / spreads, np.vstack(strangers) / spreads)
    return Space([(*entry, float(w)) for entry, w in zip(entries, weights / spreads, strict=True)], centres)


def _borrowed(lender: Space, entries: list[tuple[str, str]]) -> np.ndarray:
    """Another calibration's weights, for entries of unit spread. An embedding's cosines spread by about 0.1."""
    lent = {name: w for _, name, w in lender.entries}
    return np.array([0.2 if part == "linear" else 0.1 * lent[name] + 0.3 * (part == "small") for part, name in entries])


def learn_weights(own: np.ndarray, strangers: np.ndarray) -> np.ndarray:
    """The weights, none negative, that best lift people's own q (n, entries) above the highest of all strangers'.

    A verdict holds every pair to one threshold, so each own score competes with a whole list drawn from all pairs,
    and not only with its own probe's.
    """
    from scipy.optimize import minimize
    from scipy.special import expit, logsumexp, softmax

    def loss(w: np.ndarray) -> tuple[float, np.ndarray]:
        scores = strangers @ w
        behind = logsumexp(scores) + np.log(RIVALS / len(strangers)) - own @ w
        cost = np.logaddexp(0, behind).sum() + WEIGHT_COST * w.sum()
        slope = expit(behind) @ (softmax(scores) @ strangers - own) + WEIGHT_COST
        return cost / len(own), slope / len(own)

    entries = own.shape[1]
    return minimize(loss, np.full(entries, 0.5), jac=True, bounds=[(0.01, None)] * entries).x
