"""Scores a track against the whole watchlist, and says how often a stranger would do as well."""

import math
from dataclasses import dataclass

import numpy as np

from streamface.events import Candidate
from streamface.matching import cohort
from streamface.matching.calibration import Calibration, SizeFit
from streamface.matching.evidence import SAME_FACE, SURELY_SAME_FACE, Aspect, Evidence, Probe
from streamface.matching.shading import light_factor
from streamface.matching.tails import chance_of_any
from streamface.matching.templates import SIZES_PX, Comparer, Templates, are_poor, blur_factor, chosen, cover_factor
from streamface.matching.watchlist import Watchlist
from streamface.models.embedder import unit
from streamface.threads import in_parallel

CANDIDATES, SHORTLIST = 5, 16
LIST_LENGTHS, COUNTED_AS = (1, 2, 16, 50, 150), (100, 50, 50, 80, 150)
"""A short list shows little of the likeness that shared light or a kind of face gives, so it counts as longer."""
LOCAL_MARGIN = 5
"""Once a camera's own strangers have shown that likeness, it counts at most so many times as long, as they are few."""
RIVAL_SHARE = 0.75
"""A runner-up who is a match too, with this share of the leader's score, leaves it open who was seen."""
SETTLED_SHARE = 0.01
HOPELESS_CHANCE = 0.5
"""A mirror image shows little that is new, so it cannot make a match of a face that scores as most strangers do."""
USUAL_CHANCE = 0.05
"""A score that fewer strangers reach rules no one out, even where enrolled people mostly score higher still."""
USUAL_CHANCE_IF_NEARLY_GUISED, SHORT_LIST = 0.9, 20
"""The same for a face that is all but taken for covered. Less is asked on longer lists, which rule out fewer anyway."""
USUAL_CHANCE_OF_POOR_PHOTO = 0.2
"""The same, against that person alone, for someone whose photo is poor or covered."""
BARE_PROBE_BELOW, GUISED_PROBE_ABOVE = 0.5, 1.15
"""Of `cohort.guised_excess`. About one bare face in ten passes the second, and a cap often falls between."""
PHOTO_CLARITIES, GUISED_PHOTO_ABOVE = (0.45, 0.75), (1.0, 1.6)
"""The second for a photo, by its clarity. One bare photo in thirty passes, since each bears on every stranger."""
POOR_SIZE_PX = 16
SHOWN_SHARE = 0.7
"""An aspect is shown beside a name only if it has this share of the best likeness to that person."""


@dataclass(frozen=True)
class Scores:
    """A candidate's score is −log₁₀ of the chance that one stranger would score as high against that one person.

    `chance` is that of a stranger doing as well as the leader against anyone on the list. `is_low` says that an
    enrolled person seen this well would almost always have done better, and that strangers often do as well.
    That rules no one out if the score `suits_poor_photo`: it may be all that someone enrolled from one can get.
    A face with a `flaw` is too poorly seen to rule anyone out.
    """

    candidates: tuple[Candidate, ...]
    chance: float
    rival: str | None
    is_low: bool
    flaw: str | None
    suits_poor_photo: bool = False


@dataclass(frozen=True)
class Shortlist:
    """A probe's likeliest `rows` of the list, with their normalised scores and `cohort.guise_factor`.

    The `whole` scores have no shared likeness taken away. Listed look-alikes must not rule each other out.
    The `local` ones have, in its place, what each person gets from a fitted camera's strangers.
    """

    rows: np.ndarray
    scores: np.ndarray
    whole: np.ndarray
    local: np.ndarray
    guise_factors: np.ndarray
    guised_excess: float


def _has_poor_photo(photos: Templates, calibration: Calibration) -> bool:
    fit = calibration.sizes[SIZES_PX[0]]  # with the face's detail gone, what it wears stands out
    excess = cohort.guised_excess(fit.space.person_vectors(photos) @ fit.cohort_people.T, fit.guised)
    are_guised = excess > np.interp(photos["clarity"][:, 0], PHOTO_CLARITIES, GUISED_PHOTO_ABOVE)
    return bool((are_poor(photos) | are_guised).any())


def _usual_chance(guised_excess: float, people: int) -> float:
    most = max(USUAL_CHANCE, USUAL_CHANCE_IF_NEARLY_GUISED * min(SHORT_LIST / people, 1))
    return float(np.interp(guised_excess, (BARE_PROBE_BELOW, GUISED_PROBE_ABOVE), (USUAL_CHANCE, most)))


def _flaw(probe: Probe) -> str:
    """Only size and smear can be told from the other ways of showing little."""
    if probe.face_px < POOR_SIZE_PX:
        return "small"
    return "smeared" if probe.is_smeared else "unclear or covered"


def counted_length(people: int) -> int:
    return max(people, round(np.interp(people, LIST_LENGTHS, COUNTED_AS)))


def _local_chance(fit: SizeFit, score: np.ndarray, people: int) -> float:
    """That of one of a fitted camera's own strangers, or zero where no camera was fitted to the list."""
    if not fit.locals:
        return 0.0
    return chance_of_any(float(fit.locals.tail.log_chance(score)), min(counted_length(people), LOCAL_MARGIN * people))


def _is_open(scores: Scores, evidence: Evidence, allowed_chance: float) -> bool:
    """Whether more pictures for the large embedder could change what the best aspect's scores say."""
    is_settled = scores.is_low or scores.chance < SETTLED_SHARE * allowed_chance
    return not is_settled and (len(evidence.aspects) > 1 or scores.chance < HOPELESS_CHANCE)


class Matcher:
    def __init__(self, comparer: Comparer, calibration: Calibration, reconstructor: str, watchlist: Watchlist) -> None:
        self._comparer, self.calibration, self._reconstructor, self.watchlist = (
            comparer,
            calibration,
            reconstructor,
            watchlist,
        )
        self._people: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        """By size: everyone's vectors, and their norms, which are NaN until someone is first shortlisted."""
        self._small = (
            watchlist.templates["small"].astype(np.float32)
            if watchlist.names
            else np.zeros((0, comparer.networks.small.features))
        )

    def is_promising(self, evidence: Evidence) -> bool:
        """Whether the small network alone sees any likeness, which makes an early look worth the large one's time.

        On a list of thousands, everyone has some likeness to someone, so more is asked.
        """
        cosines = self._small @ evidence.small
        best = cosines.max(initial=0)
        shared = max((cosines.sum() - best) / (len(cosines) + 1), 0)
        return bool(best - shared > np.interp(len(cosines), [400, 4000], [SAME_FACE, SURELY_SAME_FACE]))

    def score(self, evidence: Evidence, *, is_final: bool, allowed_chance: float) -> Scores:
        """The large embedder sees the best aspect. It sees more only for a last word that they could change."""
        large = self._comparer.networks.large
        scores = self.score_probe(evidence.probe(large, 1))
        if is_final and large and _is_open(scores, evidence, allowed_chance):
            return self.score_probe(evidence.probe(large))
        return scores

    def prepare(self, are_final: dict[Evidence, bool], allowed_chance: float) -> None:
        """Makes on every core the large embeddings that `score` will ask for. The evidence keeps them."""
        large = self._comparer.networks.large
        if large and len(are_final) > 1:
            probes = list(in_parallel(lambda evidence: evidence.probe(large, 1), are_final))
            undecided = [
                evidence
                for (evidence, is_final), probe in zip(are_final.items(), probes, strict=True)
                if is_final and _is_open(self.score_probe(probe), evidence, allowed_chance)
            ]
            list(in_parallel(lambda evidence: evidence.probe(large), undecided))

    def aspects_of(self, person: str, evidence: Evidence) -> list[Aspect]:
        """Those that show a person who was named, the best first. A look-alike may have got into their pass."""
        aspects = evidence.aspects
        likeness = unit(np.array([each.vector for each in aspects])) @ self._small[self.watchlist.names.index(person)]
        least = min(likeness.max(), SHOWN_SHARE * likeness.max())
        return [aspect for aspect, alike in zip(aspects, likeness, strict=True) if alike >= least]

    def score_probe(self, probe: Probe) -> Scores:
        size, names = self.calibration.size_of(probe), self.watchlist.names
        if not names:  # a live watch goes on while its list is empty
            return Scores((), 1.0, None, False, None)
        fit, people = self.calibration.sizes[size], counted_length(len(names))
        found = self.shortlist(probe, size, SHORTLIST)
        rows, scores = found.rows, found.scores
        both = np.array([scores, found.whole])
        log_chances, log_wholes = np.max([tail.log_chance(both) for tail in fit.tails[self._reconstructor]], axis=0)
        photos = chosen(self.watchlist.templates, rows)
        factors = blur_factor(photos) * cover_factor(photos, probe.clarity) * found.guise_factors
        is_rare = log_chances < math.log(USUAL_CHANCE_OF_POOR_PHOTO)
        log_chances = np.minimum(log_chances + np.log(factors), 0)
        order = np.lexsort((-scores, log_chances))[:CANDIDATES]
        candidates = tuple(
            Candidate(names[rows[each]], round(-float(log_chances[each]) / math.log(10), 3)) for each in order
        )
        rival = self.watchlist.twin_of.get(candidates[0].person)
        if (
            len(order) > 1
            and candidates[1].score > RIVAL_SHARE * candidates[0].score
            and chance_of_any(log_chances[order[1]], people) < 0.001
        ):
            rival = candidates[1].person
        is_covered = found.guised_excess > GUISED_PROBE_ABOVE
        is_poor = size < POOR_SIZE_PX or not self.calibration.is_clear(probe) or probe.is_smeared or is_covered
        chance = chance_of_any(log_chances[leader := order[0]], people)
        is_usual = chance > _usual_chance(found.guised_excess, len(names))
        is_low = bool(not is_poor and is_usual and found.whole.max() < fit.floors[self._reconstructor])
        suits_poor_photo = is_low and _has_poor_photo(chosen(photos, is_rare), self.calibration)
        # The runners-up and the shading both tell of a shared light, so only the more cautious of the two holds.
        light = light_factor(photos["shading"][leader], photos["grey"][leader].item(), probe.face)
        lit_chance = chance_of_any(log_wholes[leader] + math.log(factors[leader] * light), people)
        chance = max(chance, lit_chance, _local_chance(fit, found.local[leader], len(names)))
        return Scores(candidates, chance, rival, is_low, _flaw(probe) if is_poor else None, suits_poor_photo)

    def shortlist(self, probe: Probe, size: int, count: int) -> Shortlist:
        fit = self.calibration.sizes[size]
        if size not in self._people:
            people = fit.space.person_vectors(self.watchlist.templates)
            self._people[size] = people, np.full((len(people), 2), np.nan)
        people, norms = self._people[size]
        vector = fit.space.probe_vectors(self._comparer.probe_parts(probe, size))
        cohort_scores = fit.cohort_people @ vector
        raw = people @ vector
        rows = np.argpartition(-raw, min(count, len(raw)) - 1)[:count]
        if len(new := rows[np.isnan(norms[rows]).any(1)]):
            norms[new] = cohort.norms(people[new] @ fit.cohort_probes.T)
        usual = people[rows] @ fit.locals.mean if fit.locals else 0
        each = np.array([raw[rows] - self._shared_likeness(raw, cohort_scores), raw[rows], raw[rows] - usual])
        scores, whole, local = cohort.normalised(each, cohort.norms(cohort_scores), norms[rows], fit.least_deviation)
        factors = cohort.guise_factor(people[rows], vector, fit.guise_axes, cohort_scores.std() + 1e-6)
        excess = float(cohort.guised_excess(cohort_scores, fit.guised))
        return Shortlist(rows, scores, whole, local, factors, excess)

    def _shared_likeness(self, raw: np.ndarray, cohort_scores: np.ndarray) -> np.ndarray:
        """The leader's own face under other names is no sign of a shared light."""
        names, twin_of = self.watchlist.names, self.watchlist.twin_of
        if names[raw.argmax()] in twin_of:
            raw = np.append(raw[[name not in twin_of for name in names]], raw.max())
        return cohort.shared_likeness(raw, cohort_scores)
