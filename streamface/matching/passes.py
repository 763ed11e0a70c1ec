"""Gathers each track's glimpses into passes. Where a track slips from one person to another, the pass ends there."""

from dataclasses import dataclass, field

import numpy as np

from streamface.events import Place
from streamface.matching.evidence import SAME_FACE, Evidence
from streamface.matching.glimpses import Glimpse
from streamface.models.embedder import unit
from streamface.tracking.tracker import Ending, Step, place_of
from streamface.tracking.windows import Patch, Window


@dataclass(eq=False)
class Pass:
    """One person's time in view. `path` has a row (frame, time_s, x, y, width, height) for each frame, if kept."""

    first: Place
    last: Place
    evidence: Evidence = field(default_factory=Evidence)
    is_over: bool = False
    path: list[tuple[float, ...]] = field(default_factory=list)


@dataclass
class _Followed:
    """`doubt` is a glimpse unlike the pass so far: a fluke, or the first sight of someone else."""

    current: Pass
    latest: np.ndarray | None = None
    doubt: tuple[Window, Glimpse] | None = None


def _place(patch: Patch) -> Place:
    return place_of(patch.time_s, patch.box_xywh)


class Passes:
    """With `keep_paths`, memory grows with a track's length; otherwise it does not."""

    def __init__(self, *, keep_paths: bool = False) -> None:
        self._tracks: dict[int, _Followed] = {}
        self._keep_paths = keep_paths

    def advance(self, step: Step) -> None:
        for track, box in step.boxes.items():
            if track not in self._tracks:
                self._tracks[track] = _Followed(Pass(place_of(step.time_s, box), place_of(step.time_s, box)))
            if self._keep_paths:
                self._tracks[track].current.path.append((step.index, step.time_s, *box))

    def wants_mirror(self, track: int) -> bool:
        return self._tracks[track].current.evidence.glimpses % 2 == 1

    def add(self, window: Window, glimpse: Glimpse) -> list[Pass]:
        """The passes that this glimpse ended or added to."""
        followed, ended = self._tracks[window.track], []
        if followed.latest is not None:
            likeness = max(followed.current.evidence.likeness(glimpse.vector), float(unit(glimpse.vector) @ followed.latest))
            like_doubt = float(unit(glimpse.vector) @ unit(followed.doubt[1].vector)) if followed.doubt else -1
            if followed.doubt and like_doubt > max(SAME_FACE, likeness) + 0.2:
                ended.append(self._split(followed, *followed.doubt))
            elif likeness < SAME_FACE:
                followed.doubt = window, glimpse
                return []
        followed.latest, followed.doubt = unit(glimpse.vector), None
        followed.current.evidence.add(glimpse)
        followed.current.last = _place(window.patches[-1])
        return [*ended, followed.current]

    def end(self, ending: Ending) -> list[Pass]:
        """The track's last pass, unless nothing shows that it was a face."""
        followed = self._tracks.pop(ending.track)
        one = followed.current
        one.is_over, one.last = True, ending.last
        return [one] if one.evidence.glimpses > (0 if ending.is_confirmed else 1) else []

    @staticmethod
    def _split(followed: _Followed, window: Window, glimpse: Glimpse) -> Pass:
        before, after = followed.current, Pass(_place(window.patches[0]), _place(window.patches[-1]))
        after.evidence.add(glimpse)
        after.path = [row for row in before.path if row[1] >= window.patches[0].time_s]
        before.path = [row for row in before.path if row[1] <= before.last.time_s + 1e-3]
        before.is_over, followed.current = True, after
        return before
