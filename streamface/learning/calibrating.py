"""Fits a calibration to people's photos."""

from collections.abc import Sequence

import numpy as np

from streamface.errors import UsageError
from streamface.events import Observer
from streamface.learning.guises import axes_of, in_guises
from streamface.learning.people import face_of
from streamface.learning.probes import Filmed, filmed_probes
from streamface.learning.trials import EXTRA, Cast, Trials, twins_among
from streamface.learning.weighting import Pairs, weighted_space
from streamface.matching.calibration import Calibration, SizeFit, Space
from streamface.matching.evidence import Probe
from streamface.matching.tails import Tail
from streamface.matching.templates import SIZES_PX, Comparer, Templates, chosen, shrunk, stacked
from streamface.reconstruction import RECONSTRUCTORS, VARIANTS, Reconstructor
from streamface.threads import in_parallel

MIN_PAIRS = 50
"""People with two photos needed to learn q's weights and the floor under enrolled people's scores."""
NO_FLOOR = -1e9
"""Without one, no track is ever `unknown`."""
POOR_PHOTO_EVERY, GUISE_EVERY = 6, 2


class _Studio:
    """Films heads, and reports how many of the `total` are done."""

    def __init__(self, comparer: Comparer, variants: list[str], total: int, observer: Observer) -> None:
        self._networks, self._total, self._observer, self._done = comparer.networks, total, observer, 0
        self._makers: dict[str, Reconstructor] = {
            name: RECONSTRUCTORS[VARIANTS[name][0]](comparer.linear.prior, VARIANTS[name][1]) for name in variants
        }

    def film(self, heads: list[np.ndarray], size: int, variants: list[str], *, seed: int) -> list[dict[str, Probe]]:
        makers, probes = {name: self._makers[name] for name in variants}, []
        for each in filmed_probes(heads, size, self._networks, makers, seed=seed):
            probes.append(each)
            self._done += 1
            self._observer.step("Filming each face at five sizes", self._done, self._total)
        return probes


def calibrate_on_people(
    people: Sequence[Sequence[np.ndarray]],
    comparers: list[Comparer],
    variants: list[str],
    defaults: Calibration | None,
    observer: Observer,
    *,
    others_on: int | None = None,
    collections: Sequence[str] | None = None,
    extras: Sequence[np.ndarray] = (),
) -> list[Calibration]:
    """One calibration for each comparer, from each person's heads. The first comparer has all the models of the rest.

    Each person is enrolled by their first photo and filmed by their second, or by their only one. The weights also
    learn from each pair the other way round. The first of `variants` gives the weights and the cohort; the other
    reconstructors are measured on `others_on` people only. `defaults` lends its weights where too few people have two
    photos.

    `collections` names where each person's photos came from. People of one collection are more alike than those of
    two, so each collection gets a tail of its own, beside the tail of them all. `extras` are heads that only join the
    cohort, as do some of the people in a guise.
    """
    guised = np.random.default_rng(0).permutation(len(people))[::GUISE_EVERY]  # collections may take turns
    extras = [*extras, *in_guises([people[who][0] for who in guised])]
    comparer, everyone = comparers[0], [*people, *([head] for head in extras)]
    has_pair = np.array([len(heads) > 1 for heads in everyone])
    # Some who have one photo are enrolled as from a poor camera crop, so that the cohort knows such photos too.
    is_poor = ~has_pair & (np.arange(len(everyone)) % POOR_PHOTO_EVERY == 0)
    templates = _enrol([heads[0] for heads in everyone], is_poor, comparer, observer)
    origins = np.array([*(collections or [""] * len(people)), *[EXTRA] * len(extras)])
    cast = Cast(has_pair, origins, twins_among(templates, comparer)[1])
    if (repeats := np.tril(cast.twins, -1)[cast.is_scored].any(1).sum()) > len(people) / 2:
        raise UsageError(
            f"{repeats} of the {len(people)} people have the same face as another: give each person one folder or name"
        )
    heads, few = [each[:2][-1] for each in everyone], min(others_on or len(people), len(people))
    paired = np.flatnonzero(has_pair & (has_pair.sum() >= MIN_PAIRS or defaults is None))
    seconds = _enrol([heads[who] for who in paired], is_poor[paired], comparer, observer) if len(paired) else {}
    film = _Studio(comparer, variants, len(SIZES_PX) * (len(heads) + len(paired)), observer).film
    # No one's own photo is poor, so poor rivals would teach the weights that blur marks a stranger.
    is_rival = ~cast.twins & cast.is_scored & ~is_poor
    fits: list[dict[int, SizeFit]] = [{} for _ in comparers]
    for size in SIZES_PX:
        probes = film(heads[:few], size, variants, seed=0) + film(heads[few:], size, variants[:1], seed=1)
        filmed = {name: Filmed.of([each.get(name) for each in probes], comparer, size) for name in variants}
        source: Pairs | Space
        if defaults and not len(paired):
            source = defaults.sizes[size].space
        else:
            probes = film([people[int(who)][0] for who in paired], size, variants[:1], seed=2)
            firsts = Filmed.of([each.get(variants[0]) for each in probes], comparer, size)
            source = Pairs(paired, firsts, seconds, is_rival)
        for own, models in zip(fits, comparers, strict=True):
            space = weighted_space(models.entries(size), filmed[variants[0]], templates, source)
            own[size] = _fit_size(filmed, templates, cast, space, len(guised))
    return [
        Calibration(
            each.id,
            list(each.networks.names[1:]),
            len(people),
            twins_among(chosen(templates, cast.is_scored), each)[0],
            own,
        )
        for own, each in zip(fits, comparers, strict=True)
    ]


def _enrol(heads: list[np.ndarray], is_poor: np.ndarray, comparer: Comparer, observer: Observer) -> Templates:
    def template(index: int) -> Templates:
        face = face_of(heads[index])
        return comparer.template(shrunk(face, 10 + index // POOR_PHOTO_EVERY % 16) if is_poor[index] else face)

    rows = []
    for row in in_parallel(template, range(len(heads))):
        rows.append(row)
        observer.step("Enrolling", len(rows), len(heads))
    return stacked(rows)


def _fit_size(filmed: dict[str, Filmed], templates: Templates, cast: Cast, space: Space, guised: int) -> SizeFit:
    """The last `guised` of the cast are in a guise."""
    main = next(iter(filmed.values()))
    people, cohort_probes = space.person_vectors(templates), space.probe_vectors(main.parts)
    trials, tails, floors = Trials(cast, people, cohort_probes, main.who), {}, {}
    for name, each in filmed.items():
        strangers, own = trials.scores(space.probe_vectors(each.parts), each.who)
        tails[name] = [Tail.fit(scores) for scores in strangers]
        floors[name] = float(np.quantile(own, 0.02)) if len(own) >= MIN_PAIRS else NO_FLOOR
    return SizeFit(
        space,
        people,
        cohort_probes,
        guised,
        axes_of(people[-guised:], people[cast.is_scored].mean(0)),
        trials.least_deviation,
        float(np.median(main.widths_px)),
        float(np.quantile(main.clarities[cast.is_scored[main.who]], 0.25)),
        tails,
        floors,
    )
