"""The queue between a camera and whatever cannot keep up with it."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class _Waiting[T]:
    """`number` counts the items before it that could be dropped."""

    item: T
    number: int
    since: float


class Backlog[T]:
    """Never makes the writer wait. When too much has waited too long, all that may be dropped is dropped at once.

    Dropping in runs, not one item here and there, leaves the reader with neighbouring frames. The first frame after
    a gap is the slowest to deal with, so the rest of a `shortest_run` is spared, however long that one takes.
    """

    def __init__(self, max_age_s: float, max_items: int, may_drop: Callable[[T], bool], shortest_run: int = 0) -> None:
        self._max_age_s, self._max_items, self._may_drop = max_age_s, max_items, may_drop
        self._shortest_run = self._spared_under = shortest_run
        self._items: deque[_Waiting[T]] = deque()
        self._droppables = 0
        self._changed = threading.Condition()
        self._closed = False
        self.dropped = 0

    def put(self, item: T, *, is_fresh_start: bool = True, due: float = -math.inf) -> None:
        """`is_fresh_start` says that the reader can go on from this item without those before it.

        An item does not age before it is `due`, by the monotonic clock.
        """
        with self._changed:
            now = time.monotonic()
            is_late = self._items and now - self._items[0].since > self._max_age_s
            if is_fresh_start and (is_late or len(self._items) >= self._max_items):
                kept = deque(
                    replace(each, since=now)
                    for each in self._items
                    if each.number < self._spared_under or not self._may_drop(each.item)
                )
                self.dropped += len(self._items) - len(kept)
                self._items = kept
            self._items.append(_Waiting(item, self._droppables, max(now, due)))
            self._droppables += self._may_drop(item)
            self._changed.notify()

    def __len__(self) -> int:
        return len(self._items)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def __iter__(self) -> Iterator[T]:
        expected = 0
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._items or self._closed)
                if not self._items:
                    return
                taken = self._items.popleft()
                if taken.number != expected:
                    self._spared_under = taken.number + self._shortest_run
                expected = taken.number + self._may_drop(taken.item)
            yield taken.item
