"""Scores a calibration's own people against each other, just as a watch would score passers-by against a list."""

from dataclasses import dataclass

import numpy as np

from streamface.matching import cohort
from streamface.matching.templates import Comparer, Templates

EXTRA = "extra"
"""The origin of someone who only widens the cohort, and is never scored."""
LEAST_DEVIATION_SHARE = 0.25


@dataclass(frozen=True)
class Cast:
    """For each person: whether they have two photos, which collection they are from, and who has their face.

    Everyone is their own twin.
    """

    has_pair: np.ndarray
    origins: np.ndarray
    twins: np.ndarray

    @property
    def is_scored(self) -> np.ndarray:
        return self.origins != EXTRA


def twins_among(templates: Templates, comparer: Comparer) -> tuple[float, np.ndarray]:
    """The cosine above which two photos show one face, and the square matrix of the people whose photos do."""
    vectors = templates["large" if comparer.networks.large else "small"].astype(np.float32)
    cosines = vectors @ vectors.T
    others = cosines[np.triu_indices(len(vectors), 1)]
    above = round(float(min(others.mean() + 6.5 * others.std(), 1 - 0.1 * (1 - others.mean()), 0.998)), 4)
    return above, cosines > above


class Trials:
    """`people` and `cohort_probes` are the cohort's vectors, and `cohort_who` says whose each of those probes is."""

    def __init__(self, cast: Cast, people: np.ndarray, cohort_probes: np.ndarray, cohort_who: np.ndarray) -> None:
        self._cast, self._people = cast, people
        everyone, against_cohort = np.arange(len(people)), people @ cohort_probes.T
        by_person = cohort.norms_without_each(against_cohort, cast.twins[cohort_who].T)
        # Where a person has no probe in the cohort there is nothing to leave out, which is the same as the lowest.
        self._person_norms = np.tile(by_person[everyone, against_cohort.argmin(1)], (len(people), 1, 1))
        self._person_norms[cohort_who] = by_person.transpose(1, 0, 2)
        self.least_deviation = float(np.quantile(by_person[cast.is_scored, 0, 1], LEAST_DEVIATION_SHARE))

    def scores(self, probes: np.ndarray, who: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Strangers' scores with each collection as the list, then all of them; and people's against their own photo.

        Both parties to a score are left out of the cohort. Twins are not strangers to each other.
        """
        cast, raw = self._cast, probes @ self._people.T
        is_own = who[:, None] == np.arange(len(self._people))
        is_same = cast.twins[who]
        probe_norms, person_norms = cohort.norms_without_each(raw, is_same), self._person_norms[who]
        of_strangers = np.where(is_same, 0, raw)

        def against(listed: np.ndarray, wanted: np.ndarray) -> np.ndarray:
            pairs = np.ix_(listed[who], listed)
            less_shared = raw[pairs] - cohort.shared_likeness(raw[pairs], of_strangers[listed[who]])
            return cohort.normalised(less_shared, probe_norms[pairs], person_norms[pairs], self.least_deviation)[
                wanted[pairs]
            ]

        lists = [cast.origins == origin for origin in np.unique(cast.origins[cast.is_scored])]
        own = np.concatenate([against(listed, is_own & cast.has_pair) for listed in lists])
        lists += [cast.is_scored] * (len(lists) > 1)
        return [against(listed, ~is_same) for listed in lists], own
