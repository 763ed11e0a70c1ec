"""Adapts a calibration to a camera's footage of strangers."""

import shlex
import threading
from collections import Counter
from collections.abc import Collection, Generator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from streamface.errors import SourceError, UsageError
from streamface.events import Observer, Progress, SourceEvent
from streamface.ingest.sources import Source
from streamface.matching import cohort
from streamface.matching.calibration import Calibration, Locals
from streamface.matching.evidence import Probe
from streamface.matching.passes import Pass
from streamface.matching.scoring import Matcher
from streamface.matching.tails import Tail
from streamface.matching.templates import Comparer
from streamface.matching.watchlist import Watchlist
from streamface.pipeline import Kit, heed, passes_in
from streamface.sinks.wording import clock, counted

MIN_TRACKS, MAX_TRACKS = 20, 2000
LIKELY_CHANCE = 0.1
"""Someone who is known to pass is often not named, so their passes are told by less than a match."""


class Seen(NamedTuple):
    probe: Probe
    place: str


def passers_by(sources: list[Source], kit: Kit, observer: Observer) -> list[Seen]:
    with closing(_each_pass(sources, kit, observer)) as passes:
        seen = list(islice(passes, MAX_TRACKS))
    if len(seen) == MAX_TRACKS:
        observer.warn(f"{MAX_TRACKS:,} tracks are enough, so the footage was read only as far as {seen[-1].place}")
    return seen


def _each_pass(sources: list[Source], kit: Kit, observer: Observer) -> Generator[Seen]:
    for source in sources:
        duration_s = None
        try:
            for item in passes_in(source, kit, threading.Event()):
                if isinstance(item, Pass) and item.is_over:
                    yield Seen(item.evidence.probe(kit.networks.large), f"{clock(item.first.time_s)} of {source.name}")
                elif isinstance(item, SourceEvent):
                    heed(item, observer)
                    duration_s = item.duration_s
                elif isinstance(item, Progress):
                    observer.step(source.name, item.time_s, duration_s)
        except SourceError as error:  # such as the file that a recorder is still writing
            if len(sources) == 1:
                raise
            observer.warn(str(error))
        observer.step(source.name, 1, 1)


def strangers_among(
    seen: list[Seen], listed: Matcher, without: Collection[str], rate: float, observer: Observer
) -> list[Probe]:
    """Leaves out the likely passes of the people `without`.

    Only the user can tell a listed person from the false alarm that is to be measured, so other matches stay.
    """
    strangers, left_out, matched = [], Counter[str](), dict[str, list[str]]()
    for probe, place in seen:
        scores = listed.score_probe(probe)
        person = scores.candidates[0].person
        if person in without and scores.chance < LIKELY_CHANCE:
            left_out[person] += 1
            continue
        strangers.append(probe)
        if scores.chance < rate:
            matched.setdefault(person, []).append(place)
    for person in without:
        observer.note(f"Left out {counted(left_out[person], 'track')} of {person}")
    for person, places in matched.items():
        observer.warn(
            f"{person} matched {counted(len(places), 'track')}, first at {places[0]}, which the calibration takes "
            f"for strangers. If that is {person}, it may name far fewer people: make it again with "
            f"--without {shlex.quote(person)}"
        )
    return strangers


def adapt_to_camera(
    base: Calibration, probes: list[Probe], comparer: Comparer, variant: str, listed: Matcher | None
) -> Calibration:
    """The camera's strangers join the cohort, and their scores add a tail, so a threshold can only grow stricter.

    With `listed`, their scores against that very watchlist add another.
    """
    if len(probes) < MIN_TRACKS:
        raise UsageError(
            f"the footage has {len(probes)} tracks with a face, and calibration needs at least {MIN_TRACKS}: "
            "give more footage"
        )
    sizes, pooled = dict(base.sizes), []
    for size, fit in base.sizes.items():
        if own := [probe for probe in probes if base.size_of(probe) == size]:
            vectors = np.array([fit.space.probe_vectors(comparer.probe_parts(probe, size)) for probe in own])
            raw = vectors @ fit.cohort_people.T
            # The cohort's own probes include one of each cohort person, which the top of each row stands for.
            person_norms = cohort.norms(np.sort(fit.cohort_people @ fit.cohort_probes.T)[:, :-1])
            probe_norms = cohort.norms_without_each(raw, np.zeros(raw.shape, bool))
            pooled.append(cohort.normalised(raw, probe_norms, person_norms, fit.least_deviation).ravel())
            sizes[size] = replace(fit, cohort_probes=np.vstack([fit.cohort_probes, vectors]))
    against_cohort = Tail.fit(np.concatenate(pooled))
    sizes = {size: replace(fit, tails={variant: [*fit.tails[variant], against_cohort]}) for size, fit in sizes.items()}
    adapted = replace(base, sizes=sizes)
    if not listed:
        return adapted
    usual = {size: fit.tails[variant][-1] for size, fit in base.sizes.items()}
    return _fitted_to_list(adapted, usual, probes, comparer, variant, listed.watchlist)


def _fitted_to_list(
    base: Calibration, usual: dict[int, Tail], probes: list[Probe], comparer: Comparer, variant: str, listed: Watchlist
) -> Calibration:
    """Each person's own likeness to the strangers is taken away first, so a few camera crops cost the rest nothing."""
    means = {
        size: np.mean([fit.space.probe_vectors(comparer.probe_parts(probe, size)) for probe in probes], axis=0)
        for size, fit in base.sizes.items()
    }

    def with_tails(tails: dict[int, Tail]) -> Calibration:
        sizes = {size: replace(fit, locals=Locals(means[size], tails[size])) for size, fit in base.sizes.items()}
        return replace(base, sizes=sizes)

    matcher = Matcher(comparer, with_tails(usual), variant, listed)
    scores = np.concatenate([matcher.shortlist(each, base.size_of(each), len(listed.names)).local for each in probes])
    scores += (scores - scores.mean()) / (len(probes) - 1)  # each drew the mean toward itself
    return with_tails({size: tail.stretched_to(scores) for size, tail in usual.items()})
