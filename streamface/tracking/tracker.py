"""Keeps one track for each pass of a person: search now and then, follow in between, assign optimally."""

import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import lap
import numpy as np

from streamface import geometry
from streamface.events import Place, SourceEvent
from streamface.ingest.frames import WINDOW_FRAMES, Frame
from streamface.models.yunet import Faces
from streamface.tracking.search import SURE_SCORE, Search, distinct
from streamface.tracking.track import Found, Track
from streamface.tracking.windows import Window, Windower

SEARCHES_PER_S = 5
RECHECK_S = 0.5
NEIGHBOURS_S, UNCHANGED_LIKENESS = 0.3, 0.95
"""Frames further apart need not show the same person, so they share a window only where the face is unchanged."""
LIKELY_SCORE = 0.65
NO_MATCH = 1e4


@dataclass(frozen=True)
class Ending:
    """A track is over. It `is_confirmed` if the detector was sure of it, or fairly sure and saw it twice."""

    track: int
    last: Place
    is_confirmed: bool
    followed_since_s: float = -math.inf


@dataclass(frozen=True)
class Step:
    """What one frame brought. `boxes` are by track, and after one that `is_last`, no frame may come."""

    index: int
    time_s: float
    is_last: bool
    boxes: dict[int, np.ndarray]
    windows: list[Window]
    endings: list[Ending]


def place_of(time_s: float, box_xywh: np.ndarray) -> Place:
    x, y, width, height = (round(float(value), 1) for value in box_xywh)
    return Place(round(time_s, 3), (x, y, width, height))


def assign(costs: np.ndarray) -> list[tuple[int, int]]:
    """As many (row, column) pairs as can be, at the least total cost, leaving out those that cost `NO_MATCH`."""
    if not costs.size:
        return []
    columns = lap.lapjv(costs, extend_cost=True, cost_limit=NO_MATCH / 2)[1]  # SciPy's takes 0.4 s to import
    return [(row, column) for row, column in enumerate(columns.tolist()) if column >= 0]


def _needs_closer_look(track: Track, frame: Frame) -> bool:
    """A lost face is looked for at the first, second, fourth, eighth... search, since most have simply left."""
    if track.seen_index != frame.index:
        return (_tick_at(frame.time_s) - _tick_at(track.seen_s)).bit_count() <= 1
    return track.detections == 1 or frame.time_s - track.detected_s > RECHECK_S


def _tick_at(time_s: float) -> int:
    """Searches fall on fixed times, so that a scan from any starting point makes the same ones."""
    return math.floor(time_s * SEARCHES_PER_S + 1e-3)


def searched(
    feed: Iterable[Frame | SourceEvent], search: Search, *, may_rest: bool = True
) -> Iterator[tuple[Frame, Faces | None] | SourceEvent]:
    """Each frame with what a search found in it, if one was due. That needs no track, so it can run ahead of them."""
    tick = -1
    for item in feed:
        if isinstance(item, Frame):
            is_due = tick != (tick := _tick_at(item.time_s))
            yield item, search(item, may_rest=may_rest) if is_due else None
        else:
            yield item


class Tracker:
    """`search` is for closer looks at known faces."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._tracks: dict[Track, Windower] = {}
        self._gone: deque[Frame] = deque(maxlen=WINDOW_FRAMES // 2)
        self._numbers = itertools.count(1)
        self._index, self._time_s, self._size = -1, 0.0, (0, 0)

    def steps(self, feed: Iterable[tuple[Frame, Faces | None] | SourceEvent]) -> Iterator[Step | SourceEvent]:
        """A step for each frame. Open tracks end when the source drops or ends."""
        for item in feed:
            if isinstance(item, SourceEvent) and item.is_down:
                yield self.finish()
            yield item if isinstance(item, SourceEvent) else self.update(*item)

    def update(self, frame: Frame, faces: Faces | None) -> Step:
        over = [track for track in self._tracks if frame.size != self._size or track.has_expired(frame.time_s)]
        windows, endings = self._end(over)
        if frame.index != self._index + 1 or frame.size != self._size:
            windows += [windower.flush(track) for track, windower in self._tracks.items()]
            self._gone.clear()
        unchanged = self._follow(frame)
        if frame.time_s - self._time_s > NEIGHBOURS_S:
            windows += [windower.flush(track) for track, windower in self._tracks.items() if track not in unchanged]
            self._gone.clear()
        self._index, self._time_s, self._size = frame.index, frame.time_s, frame.size
        if faces is not None:
            self._detect(frame, faces)
        for track, windower in self._tracks.items():
            is_seen = track.seen_index == frame.index
            windows.append(windower.add(track, frame) if is_seen else windower.flush(track))
        self._gone.appendleft(frame)
        return self._step(windows, endings)

    def finish(self) -> Step:
        """Ends every open track."""
        self._size = (0, 0)
        return self._step(*self._end(list(self._tracks)))

    def _step(self, windows: list[Window | None], endings: list[Ending]) -> Step:
        boxes = {track.number: track.box for track in self._tracks if track.seen_index == self._index}
        return Step(
            self._index, self._time_s, self._size == (0, 0), boxes, [window for window in windows if window], endings
        )

    def _end(self, tracks: list[Track]) -> tuple[list[Window | None], list[Ending]]:
        windows = [self._tracks.pop(track).flush(track) for track in tracks]
        return windows, [
            Ending(
                track.number,
                place_of(track.seen_s, track.box),
                track.best_score >= (LIKELY_SCORE if track.detections > 1 else SURE_SCORE),
                track.followed_since_s,
            )
            for track in tracks
        ]

    def _follow(self, frame: Frame) -> set[Track]:
        """Moves each track that can be found, and gives those whose face is all but unchanged."""
        found = [(track, *place) for track in self._tracks if (place := self._find(track, frame))]
        hidden: Any = np.zeros(len(found), bool)
        if len(found) > 1:  # where two tracks land on one face, the less alike is hidden behind it, and coasts
            found.sort(key=lambda each: -each[2])
            boxes = np.array([(*corner_xy, *track.box[2:]) for track, corner_xy, _ in found])
            hidden = np.triu(geometry.overlaps(boxes, boxes) > 0.6, 1).any(0)
        for (track, corner_xy, _), is_hidden in zip(found, hidden, strict=True):
            if not is_hidden:
                track.move(frame, corner_xy)
        return {track for track, _, likeness in found if likeness > UNCHANGED_LIKENESS}

    def _find(self, track: Track, frame: Frame) -> Found | None:
        near = track.find(frame)
        return (track.leap(frame, self._gone[0], near) if self._gone else None) or near

    def _detect(self, frame: Frame, faces: Faces) -> None:
        tracks = list(self._tracks)
        expected = np.array([track.expected(frame.time_s) for track in tracks]).reshape(-1, 4)
        is_found = geometry.overlaps(expected, faces.boxes_xywh).max(1, initial=0) > 0.5
        closer = [
            self._search.around(frame, box)
            for track, box, found in zip(tracks, expected, is_found, strict=True)
            if not found and _needs_closer_look(track, frame)
        ]
        faces = distinct(Faces.join([faces, *closer])) if closer else faces
        if not len(faces):
            return
        fresh = set(range(len(faces)))
        for row, column in assign(self._costs(frame, tracks, expected, faces)):
            tracks[row].detect(frame, faces.boxes_xywh[column], faces.landmarks_xy[column], faces.scores[column])
            fresh.remove(column)
        seen = np.array([track.box for track in tracks if track.seen_index == frame.index]).reshape(-1, 4)
        is_covered = geometry.overlaps(faces.boxes_xywh, seen).max(1, initial=0) > 0.7
        for column in sorted(fresh):
            if not is_covered[column]:
                track = Track(
                    next(self._numbers),
                    frame,
                    faces.boxes_xywh[column],
                    faces.landmarks_xy[column],
                    faces.scores[column],
                )
                self._tracks[track] = Windower(track, self._gone)

    @staticmethod
    def _costs(frame: Frame, tracks: list[Track], expected: np.ndarray, faces: Faces) -> np.ndarray:
        """Distance, change of size and unlikeness, for every pairing that could be."""
        boxes = faces.boxes_xywh
        reach = np.array([track.reach_px(frame.time_s) for track in tracks]).reshape(-1, 1)
        distance = np.linalg.norm(geometry.centres(expected)[:, None] - geometry.centres(boxes), axis=2) / reach
        resize = abs(np.log(expected[:, None, 2:].prod(2) / boxes[:, 2:].prod(1))) / 2
        costs = np.where((distance < 1) & (resize < 0.45), distance + resize, NO_MATCH)
        for row, column in zip(*np.nonzero(costs < NO_MATCH), strict=True):
            track = tracks[row]
            if track.seen_index != frame.index:
                likeness = track.match(frame, geometry.centres(boxes[column]) - track.box[2:] / 2, 0.2 * track.box[2])[
                    1
                ]
                is_plausible = likeness > 0.2 + 0.4 * distance[row, column]
                costs[row, column] = costs[row, column] + 2 * (1.2 - likeness) if is_plausible else NO_MATCH
        return costs


def track_all(frames: Iterable[Frame], search: Search) -> list[Step]:
    """The steps of a short clip, on one thread, with the one that ends every track."""
    tracker = Tracker(search)
    return [*(step for step in tracker.steps(searched(frames, search)) if isinstance(step, Step)), tracker.finish()]
