"""The queue between a camera and whatever cannot keep up with it."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator


class Backlog[T]:
    """Never makes the writer wait. When too much has waited too long, all that may be dropped is dropped at once.

    Dropping in runs, not one item here and there, leaves the reader with neighbouring frames.
    """

    def __init__(self, max_age_s: float, max_items: int, may_drop: Callable[[T], bool]) -> None:
        self._max_age_s, self._max_items, self._may_drop = max_age_s, max_items, may_drop
        self._items: deque[tuple[float, T]] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self.dropped = 0

    def put(self, item: T, *, is_fresh_start: bool = True) -> None:
        """`is_fresh_start` says that the reader can go on from this item without those before it."""
        with self._changed:
            now = time.monotonic()
            is_late = self._items and now - self._items[0][0] > self._max_age_s
            if is_fresh_start and (is_late or len(self._items) >= self._max_items):
                kept = deque((now, waiting) for _, waiting in self._items if not self._may_drop(waiting))
                self.dropped += len(self._items) - len(kept)
                self._items = kept
            self._items.append((now, item))
            self._changed.notify()

    def __len__(self) -> int:
        return len(self._items)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def __iter__(self) -> Iterator[T]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._items or self._closed)
                if not self._items:
                    return
                item = self._items.popleft()[1]
            yield item
