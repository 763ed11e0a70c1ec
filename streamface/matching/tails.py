"""The chance that one stranger scores above a value against one enrolled person."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

TAIL_PAIRS, STRETCH_PAIRS = 400, 4
STRAIGHT_BELOW = 0.005
"""Below this chance, the scores of real strangers thin out at a nearly steady pace."""


@dataclass(frozen=True)
class Tail:
    """Counted up to the last of `scores`, and an exponential with mean excess `decay` beyond it.

    Strangers' scores thin out faster than an exponential, so the extrapolation errs toward caution.
    """

    scores: tuple[float, ...]
    log_chances: tuple[float, ...]
    decay: float

    @classmethod
    def fit(cls, scores: np.ndarray) -> Self:
        counted_to = min(TAIL_PAIRS / len(scores), 0.05)
        chances = np.geomspace(0.99, counted_to, 16)
        # The gap between two quantiles is not swayed by the odd pair that is really one person under two names, and
        # the further apart they are, the less by luck. It is widened by a standard error or two.
        span = np.clip(STRAIGHT_BELOW, counted_to, 8 * counted_to), counted_to / 8
        *knots, low, high = np.quantile(scores, 1 - np.append(chances, span))
        decay = (high - low) / math.log(span[0] / span[1]) * (1 + 1.3 / math.sqrt(counted_to * len(scores)))
        return cls(tuple(map(float, knots)), tuple(np.log(chances).tolist()), max(float(decay), 1e-3))

    def stretched_to(self, scores: np.ndarray) -> Tail:
        """This tail's shape, moved and widened to fit the upper half of too few `scores` to show their own.

        An exponential from as low as those could be counted would be many times too cautious.
        """
        chances = np.geomspace(0.5, max(STRETCH_PAIRS / len(scores), self.counted_to), 12)
        own = np.interp(-np.log(chances), np.negative(self.log_chances), self.scores)
        scale, median = np.polyfit(own - own[0], np.quantile(scores, 1 - chances), 1).tolist()
        scale = max(scale, 1e-3) * (1 + 1.5 / math.sqrt(len(scores)))  # by a standard error or so
        knots = median + scale * (np.array(self.scores) - own[0])
        return Tail(tuple(knots.tolist()), self.log_chances, scale * self.decay)

    @property
    def counted_to(self) -> float:
        return math.exp(self.log_chances[-1])

    def log_chance(self, scores: np.ndarray) -> np.ndarray:
        beyond = np.maximum(scores - self.scores[-1], 0) / self.decay
        before = np.minimum((scores - self.scores[0]) / self.decay, 0)  # keeps the lowest scores in order
        return np.interp(scores, self.scores, self.log_chances) - beyond - self.log_chances[0] * -np.expm1(before)


def chance_of_any(log_chance: float, people: int) -> float:
    """The chance that a stranger scores as high against anyone on a list."""
    return -math.expm1(people * math.log1p(-min(math.exp(log_chance), 1 - 1e-12)))
