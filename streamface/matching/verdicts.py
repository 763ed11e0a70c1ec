"""Turns passes into alerts and verdicts, spending one false-alarm budget on all the looks at a track."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np

from streamface.events import AlertEvent, Event, Pictures, RetractionEvent, TrackEvent, Verdict
from streamface.matching.passes import JOINING_GLIMPSES, Pass
from streamface.matching.scoring import SETTLED_SHARE, Matcher, Scores
from streamface.settings import Settings
from streamface.tracking.tracker import place_of


class Shares(NamedTuple):
    """Of the rate. Early look n gets 1/(n(n+1)) of `early`, and those sum to one."""

    early: float

    @property
    def final(self) -> float:
        return 1 - SETTLED_SHARE - self.early


RECORDED_SHARES, LIVE_SHARES = Shares(early=0.04), Shares(early=0.2)
"""No one waits on a recording's alerts, so it keeps more for the verdict."""
LOOK_AGAIN_GAIN = 1.6
LIVE_COOLDOWN_S = 60.0


@dataclass
class _Case:
    number: int
    looks: int = 0
    weight: float = 0.0
    named: str | None = None
    was_announced: bool = False


def decide(scores: Scores, allowed_chance: float) -> tuple[Verdict, str]:
    if scores.chance <= allowed_chance:
        if scores.rival:
            return "inconclusive", "fits two people on the list"
        return "match", "a stranger would rarely score as high"
    if scores.suits_poor_photo:
        return "inconclusive", "a photo on the list is too poor or covered to rule out"
    if scores.is_low:
        return "unknown", "seen well, and unlike everyone on the list"
    return "inconclusive", f"too {scores.flaw} to say" if scores.flaw else "too close to call"


class Judge:
    """Judges one source's passes. `matcher` gives the current one, since a live watchlist can change."""

    def __init__(
        self, source: str, matcher: Callable[[], Matcher], settings: Settings, *, live: bool, first_number: int = 1
    ) -> None:
        self._source, self._matcher, self._settings, self._is_live = source, matcher, settings, live
        self._shares = LIVE_SHARES if live else RECORDED_SHARES
        self._cooldown_s = LIVE_COOLDOWN_S * live if settings.cooldown is None else settings.cooldown
        self._cases: dict[Pass, _Case] = {}
        self._numbers = itertools.count(first_number)
        self._announced_s: dict[str, float] = {}

    def consider(self, one: Pass) -> list[Event]:
        """The events due now that a pass has gained evidence or ended."""
        if one.is_over:
            return self._close(one, self._cases.pop(one) if one in self._cases else _Case(next(self._numbers)))
        if one.evidence.glimpses > JOINING_GLIMPSES and one not in self._cases:
            self._cases[one] = _Case(next(self._numbers))
        if not self._earns_look(one, matcher := self._matcher()):
            return []
        case = self._cases[one]
        case.looks, case.weight = case.looks + 1, one.evidence.weight
        found = self._findings(one, case, matcher, self._shares.early / (case.looks * (case.looks + 1)))
        return self._alert(case, found) if found["person"] else []

    def prepare(self, passes: list[Pass]) -> None:
        """Has every core embed what considering a crowd of passes will need. It changes no verdict."""
        if len(passes) > 1:
            matcher = self._matcher()
            due = [one for one in dict.fromkeys(passes) if one.is_over or self._earns_look(one, matcher)]
            allowed = self._shares.final * self._settings.false_alarm_rate
            matcher.prepare({one.evidence: one.is_over for one in due}, allowed)

    def _earns_look(self, one: Pass, matcher: Matcher) -> bool:
        """Only better evidence earns another look, so a face that stays for hours wins nothing by repeated tries."""
        if one.evidence.glimpses <= JOINING_GLIMPSES:  # it may yet turn out to be an earlier pass going on
            return False
        if (case := self._cases.get(one)) and (case.named or one.evidence.weight < LOOK_AGAIN_GAIN * case.weight):
            return False
        return self._is_live or matcher.is_promising(one.evidence)

    def _close(self, one: Pass, case: _Case) -> list[Event]:
        found, events = self._findings(one, case, self._matcher(), self._shares.final), []
        if case.named and case.named != found["person"] and case.was_announced:
            self._end_cooldown(case.named)
            events.append(
                RetractionEvent(
                    source=self._source,
                    track=case.number,
                    person=case.named,
                    verdict=found["verdict"],
                    time_s=found["end_s"],
                )
            )
        alerts = self._alert(case, found) if found["person"] and found["person"] != case.named else []
        return [*events, *alerts, TrackEvent(**found, path=np.array(one.path) if one.path else None)]

    def _end_cooldown(self, person: str) -> None:
        """A withdrawn alert must not be the last word while another track that it kept quiet is still a match."""
        self._announced_s.pop(person, None)
        for case in self._cases.values():
            if case.named == person and not case.was_announced:
                case.named, case.weight = None, 0.0

    def _alert(self, case: _Case, found: dict[str, Any]) -> list[Event]:
        case.named, time_s = found["person"], found["end_s"]
        since_s = time_s - self._announced_s.get(found["person"], -np.inf)
        case.was_announced = not self._cooldown_s or since_s >= self._cooldown_s
        if case.was_announced:
            self._announced_s[found["person"]] = time_s
        return [AlertEvent(**found)] if case.was_announced else []

    def _findings(self, one: Pass, case: _Case, matcher: Matcher, share: float) -> dict[str, Any]:
        allowed = share * self._settings.false_alarm_rate
        scores = matcher.score(one.evidence, is_final=one.is_over, allowed_chance=allowed)
        verdict, reason = decide(scores, allowed)
        person = scores.candidates[0].person if verdict == "match" else None
        aspects = matcher.aspects_of(person, one.evidence) if person else one.evidence.aspects
        best, pictures = aspects[0].patch, None
        if self._settings.keeps_pictures_of(verdict):
            photo = matcher.watchlist.portraits[scores.candidates[0].person] if scores.candidates else None
            crops = tuple(aspect.patch.head for aspect in aspects[:3])
            pictures = Pictures(
                crops, aspects[0].face.round().astype(np.uint8), photo and photo.path, photo and photo.face
            )

        def wall(time_s: float) -> str | None:
            moment = best.wall_time and best.wall_time + timedelta(seconds=time_s - best.time_s)
            return moment.isoformat(timespec="milliseconds") if moment else None

        return {
            "source": self._source,
            "track": case.number,
            "start_s": one.first.time_s,
            "end_s": one.last.time_s,
            "verdict": verdict,
            "person": person,
            "reason": reason,
            "false_alarm_chance": float(f"{scores.chance:.3g}"),
            "face_px": round(float(best.box_xywh[2]), 1),
            "candidates": scores.candidates,
            "best": place_of(best.time_s, best.box_xywh),
            "last": one.last,
            "start_time": wall(one.first.time_s),
            "end_time": wall(one.last.time_s),
            "pictures": pictures,
        }
