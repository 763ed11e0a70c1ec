"""Gathers glimpses into passes, by looks: a track that slips to another person is split, and a broken one is mended."""

import math
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np

from streamface import geometry
from streamface.events import Place
from streamface.matching.evidence import SAME_FACE, SURELY_SAME_FACE, Evidence
from streamface.matching.glimpses import Glimpse
from streamface.models.embedder import unit
from streamface.tracking.track import PATIENCE_S
from streamface.tracking.tracker import NO_MATCH, Ending, Step, place_of
from streamface.tracking.windows import Patch, Window

RECOGNISABLE_PX, JOINING_GLIMPSES = 20, 2
TINY_PX, TINY_STRANGERS_LIKENESS = (8, 14), (0.18, 0)
"""How much more alike the tiniest strangers can be in one light, as measured on studio footage."""
UNMISTAKABLE_FACE, FARTHEST_JOINED, MOST_GROWTH = 0.6, 4, 4
"""Close to a camera, as at a doorbell, a face's place and size leap. So alike a face may go so many times as far."""
STILL_S = 6.0
"""A face that ends where it began, this much later, is waited for this long: it may be a poster that someone hid."""
MOST_DOUBTS = 2
"""After so many glimpses in a row that are unlike a pass, one more starts another, however poorly they agree."""
CLEAR = 0.38
"""A glimpse whose vector is this long shows too much of a face to be written off as a fluke."""


@dataclass(eq=False)
class Pass:
    """One person's time in view. `path` has a row (frame, time_s, x, y, width, height) for each frame, if kept."""

    first: Place
    last: Place
    evidence: Evidence = field(default_factory=Evidence)
    is_over: bool = False
    path: list[tuple[float, ...]] = field(default_factory=list)

    def go_on_as(self, later: Pass) -> None:
        self.evidence.merge(later.evidence)
        self.last = later.last
        self.path = [row for row in self.path if row[1] < later.first.time_s - 1e-3] + later.path

    def was_lost(self, followed_since_s: float) -> bool:
        """Whether its track has had a break since its last glimpse."""
        return followed_since_s > self.last.time_s + 1e-3


@dataclass
class _Followed:
    """`doubts` are the latest glimpses, if unlike the pass so far: flukes, or the first sights of someone else.

    A track `is_robbed` when its pass went on as another track's, so that what it sees next starts afresh.
    `former` is the pass that it was last split from.
    """

    current: Pass
    latest: np.ndarray | None = None
    doubts: list[tuple[Window, Glimpse]] = field(default_factory=list)
    is_robbed: bool = False
    former: Pass | None = None


def _place(patch: Patch) -> Place:
    return place_of(patch.time_s, patch.box_xywh)


def _is_clear(vector: np.ndarray) -> bool:
    return bool(np.linalg.norm(vector) > CLEAR)


def hidden_for_s(one: Pass) -> float:
    """How long a pass waits for its person to come out from behind something. A tiny face is too easily mistaken."""
    boxes = np.array([one.first.box, one.last.box])
    if one.last.time_s - one.first.time_s > STILL_S and math.dist(*geometry.centres(boxes)) < boxes[:, 2].max():
        return STILL_S
    return 2 * PATIENCE_S if one.last.box[2] >= RECOGNISABLE_PX else PATIENCE_S


def turn(one: Pass) -> tuple[float, float]:
    """Passes are reported as they ended, and of those that ended together, the best seen first."""
    return one.last.time_s, -one.evidence.weight


def joining_cost(old: Pass, new: Pass, *, least_likeness: float) -> float:
    """How unlikely it is that one pass goes on as the other: by time, place and looks.

    After half a second, someone else may well be in the same place, so only looks can tell.
    """
    gap_s, boxes = new.first.time_s - old.last.time_s, np.array([old.last.box, new.first.box])
    distance = math.dist(*geometry.centres(boxes)) / (boxes[:, 2].mean() * (1 + 3 * min(abs(gap_s), 0.5)))
    resize = abs(math.log(boxes[0, 2] / boxes[1, 2]))
    if not -0.25 <= gap_s <= hidden_for_s(old):
        return NO_MATCH
    if distance > 1 or resize > 0.4 + 0.3 * gap_s:
        if boxes[:, 2].min() < RECOGNISABLE_PX or distance > FARTHEST_JOINED or resize > math.log(MOST_GROWTH):
            return NO_MATCH
        least_likeness = UNMISTAKABLE_FACE
    likeness = max(old.evidence.likeness(aspect.vector) for aspect in new.evidence.aspects)
    doubt = np.interp(boxes[:, 2].mean(), TINY_PX, TINY_STRANGERS_LIKENESS) * min(abs(gap_s) / 0.5, 1)
    return distance + 4 * (1 - likeness) if likeness > least_likeness + doubt else NO_MATCH


class Passes:
    """With `keep_paths`, memory grows with a track's length; otherwise it does not."""

    def __init__(self, *, keep_paths: bool = False) -> None:
        self._tracks: dict[int, _Followed] = {}
        self._resting: list[Pass] = []
        self._in_view: set[int] = set()
        self._keep_paths = keep_paths

    @property
    def open_since_s(self) -> float:
        passes = [*self._resting, *(followed.current for followed in self._tracks.values())]
        return min((one.first.time_s for one in passes), default=math.inf)

    def advance(self, step: Step) -> None:
        self._in_view = set(step.boxes)
        for track, box in step.boxes.items():
            if track not in self._tracks:
                self._tracks[track] = _Followed(Pass(place_of(step.time_s, box), place_of(step.time_s, box)))
            if self._keep_paths:
                self._tracks[track].current.path.append((step.index, step.time_s, *box))

    def add(self, window: Window, glimpse: Glimpse) -> list[Pass]:
        """The pass that this glimpse added to, unless it is in doubt."""
        followed, vector = self._tracks[window.track], unit(glimpse.vector)
        if followed.latest is not None and not self._returns(followed, vector):
            likeness = max(followed.current.evidence.likeness(vector), float(vector @ followed.latest))
            doubts, was_lost = followed.doubts, followed.current.was_lost(window.followed_since_s)
            is_unlike = likeness < (SURELY_SAME_FACE if doubts or was_lost else SAME_FACE)  # anyone may have emerged
            agrees = doubts and vector @ unit(doubts[-1][1].vector) > max(SURELY_SAME_FACE, likeness + SAME_FACE)
            if agrees or (is_unlike and len(doubts) == MOST_DOUBTS):
                self._split(followed, doubts[-1][0])
                followed.current.evidence.add(doubts[-1][1])
            elif is_unlike and was_lost and _is_clear(glimpse.vector):
                self._split(followed, window)
            elif is_unlike:
                doubts.append((window, glimpse))
                return []
        one = followed.current
        if followed.is_robbed:
            one.first, followed.is_robbed = _place(window.patches[0]), False
        followed.latest, followed.doubts, one.last = vector, [], _place(window.patches[-1])
        one.evidence.add(glimpse)
        if one.evidence.glimpses <= JOINING_GLIMPSES:
            self._rejoin(followed)
        return [followed.current]

    def conclude(self, step: Step) -> list[Pass]:
        """Once a step's glimpses are added: ends its tracks, and gives the passes that are now over."""
        for ending in step.endings:
            self.end(ending)
        return self.over(math.inf if step.is_last else step.time_s)

    def end(self, ending: Ending) -> None:
        """A track with nothing to show that it was a face is dropped."""
        followed = self._tracks.pop(ending.track)
        one = followed.current
        if one.evidence.glimpses > (0 if ending.is_confirmed else JOINING_GLIMPSES):
            one.last = one.last if followed.doubts or one.was_lost(ending.followed_since_s) else ending.last
            self._rest(one)

    def over(self, time_s: float) -> list[Pass]:
        """The passes that have waited long enough, in turn: a tiny face does not overtake one that ended before it."""
        over = list(
            takewhile(lambda one: time_s - one.last.time_s > hidden_for_s(one), sorted(self._resting, key=turn))
        )
        for one in over:
            one.is_over = True
            self._resting.remove(one)
        return over

    def _rest(self, one: Pass) -> None:
        """What its track went on to follow may be someone else, who must not be drawn with this pass's name."""
        one.path = [row for row in one.path if row[1] <= one.last.time_s + 1e-3]
        self._resting.append(one)

    def _split(self, followed: _Followed, window: Window) -> None:
        """From `window` on, the track shows someone else."""
        before, start = followed.current, _place(window.patches[0])
        if before.evidence.glimpses == 1 and not _is_clear(before.evidence.aspects[0].vector):
            before.evidence = Evidence()  # that glimpse was the fluke
            return
        followed.current = Pass(start, start, path=[row for row in before.path if row[1] >= window.patches[0].time_s])
        followed.former = before
        self._rest(before)

    def _returns(self, followed: _Followed, vector: np.ndarray) -> bool:
        """Takes back a split that rests on one glimpse, such as of a half-hidden face, if the former face is back."""
        former, fluke = followed.former, followed.current
        if former not in self._resting or fluke.evidence.glimpses > 1:
            return False
        if former.evidence.likeness(vector) <= SURELY_SAME_FACE:
            return False
        self._resting.remove(former)
        former.path += fluke.path
        followed.current = former
        return True

    def _rejoin(self, followed: _Followed) -> None:
        """A new pass may be someone whom the tracker lost a moment ago."""
        hidden = {
            other.current: track
            for track, other in self._tracks.items()
            if track not in self._in_view and other is not followed
        }
        olds = [old for old in (*self._resting, *hidden) if old.evidence.glimpses]
        costs = [joining_cost(old, followed.current, least_likeness=SURELY_SAME_FACE) for old in olds]
        if min(costs, default=NO_MATCH) < NO_MATCH:
            old = olds[int(np.argmin(costs))]
            if old in hidden:
                self._tracks[hidden[old]] = _Followed(Pass(old.last, old.last), is_robbed=True)
            else:
                self._resting.remove(old)
            old.go_on_as(followed.current)
            followed.current = old
