"""Shares recordings among workers. They find and describe the faces; the watchlist and every verdict stay here."""

import math
import threading
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, wait
from dataclasses import replace

import numpy as np

from streamface.events import Observer, Progress, SourceEvent
from streamface.ingest.recordings import Recording
from streamface.ingest.sources import Source
from streamface.matching.evidence import SAME_FACE, SURELY_SAME_FACE
from streamface.matching.passes import Pass, hidden_for_s, joining_cost, turn
from streamface.pipeline import Kit
from streamface.running.workers import PartResult, Workers, open_workers
from streamface.tracking.track import BREAK_S
from streamface.tracking.tracker import assign

PARTS_PER_WORKER = 8

Item = Pass | SourceEvent | Progress


def shared_passes(
    sources: list[Source | None], kit: Kit, observer: Observer, stop: threading.Event
) -> Generator[Iterator[Item]]:
    """For each source in turn, what `passes_in` would give, but with each pass only once it is over."""
    with open_workers(kit, observer) as workers:
        pieces = math.ceil(PARTS_PER_WORKER * workers.count / len(sources))
        queue = _Queue(workers, (_parts(source, pieces) for source in sources if source), stop)
        for source in sources:
            yield _joined(source, queue.next_source()) if source else iter(())


def _parts(source: Source, at_least: int) -> list[Source]:
    assert isinstance(source.feed, Recording)
    return [replace(source, feed=part) for part in source.feed.parts(at_least)]


class _Queue:
    """Keeps the workers busy a little ahead of the results, which are taken in order."""

    def __init__(self, workers: Workers, sources: Iterator[list[Source]], stop: threading.Event) -> None:
        self._workers, self._stop = workers, stop
        self._parts = ((part, part is parts[-1]) for parts in sources for part in parts)
        self._under_way: deque[tuple[Source, bool, Future[PartResult]]] = deque()

    def next_source(self) -> Iterator[tuple[Source, PartResult]]:
        while True:
            while len(self._under_way) < 4 * self._workers.count and (more := next(self._parts, None)):
                self._under_way.append((*more, self._workers.submit(more[0])))
            part, is_last, future = self._under_way.popleft()
            while not wait([future], 0.1).done:
                if self._stop.is_set():
                    return
            yield part, future.result()
            if is_last:
                return


def _joined(source: Source, results: Iterator[tuple[Source, PartResult]]) -> Iterator[Item]:
    held: list[Pass] = []
    ends: list[SourceEvent] = []
    has_opened = False
    for part, (passes, events) in results:
        assert isinstance(part.feed, Recording)
        if not has_opened and events[0].state == "opened":
            has_opened = True
            yield events[0]
        ends.append(events[-1])
        passes, cut_s = join_at_cut(held, passes), part.feed.to_s
        held = [one for one in passes if one.last.time_s >= cut_s - hidden_for_s(one)]
        yield from (one for one in passes if one not in held)
        if math.isfinite(cut_s) and all(end.state == "ended" for end in ends):
            yield Progress(source.name, cut_s, min((one.first.time_s for one in held), default=cut_s))
    yield from held
    if ends:
        worst = next((end for end in ends if end.state == "failed"), ends[-1])
        message = "; ".join(dict.fromkeys(end.message for end in ends if end.message)) or None
        yield replace(
            worst,
            message=message,
            frames=sum(end.frames for end in ends),
            damaged_frames=sum(end.damaged_frames for end in ends),
        )


def _cost_at_cut(old: Pass, new: Pass) -> float:
    """As within a track, a face must be more alike after a break."""
    had_break = new.first.time_s - old.last.time_s > BREAK_S
    return joining_cost(old, new, least_likeness=SURELY_SAME_FACE if had_break else SAME_FACE)


def join_at_cut(before: list[Pass], after: list[Pass]) -> list[Pass]:
    """All the passes, with each that a cut broke in two made one again: near in time and place, and alike."""
    awaited_until_s = max((one.last.time_s + hidden_for_s(one) for one in before), default=-math.inf)
    starters = [one for one in after if one.first.time_s <= awaited_until_s]
    costs = np.array([[_cost_at_cut(old, new) for new in starters] for old in before])
    absorbed = []
    for row, column in assign(costs.reshape(len(before), len(starters))):
        before[row].go_on_as(starters[column])
        absorbed.append(starters[column])
    return sorted(before + [one for one in after if one not in absorbed], key=turn)
