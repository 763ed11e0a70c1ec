"""Delivers messages from a thread of its own, so that a slow or absent receiver never holds up the video."""

import threading
from collections import deque
from collections.abc import Callable

from streamface.events import Observer

QUEUE_SIZE = 2000
FIRST_RETRY_S, LONGEST_RETRY_S, FAREWELL_S = 0.25, 10.0, 10.0


class Undeliverable(Exception):
    """The receiver did not take a message. Unless that `is_final`, it is tried again."""

    def __init__(self, cause: str, *, is_final: bool = False) -> None:
        super().__init__(cause)
        self.is_final = is_final


class Courier[T]:
    """Alerts and other messages each have `QUEUE_SIZE` places, so that strangers' tracks never push an alert out."""

    def __init__(self, receiver: str, send: Callable[[T], None], observer: Observer) -> None:
        self._receiver, self._send, self._observer = receiver, send, observer
        self._alerts: deque[T] = deque()
        self._others: deque[T] = deque()
        self._changed, self._closed, self._hurry = threading.Condition(), threading.Event(), threading.Event()
        self._in_hand = self._handled = self.dropped = 0
        threading.Thread(target=self._run, daemon=True, name="streamface-courier").start()

    def put(self, message: T, *, is_alert: bool = True) -> None:
        queue = self._alerts if is_alert else self._others
        with self._changed:
            queue.append(message)
            self._changed.notify_all()
            if len(queue) > QUEUE_SIZE:
                queue.popleft()
                self._drop(f"its queue of {QUEUE_SIZE} is full")

    def close(self) -> None:
        """Waits as long as messages keep getting through, then says what was lost."""
        self._hurry.set()
        with self._changed:
            while self._waiting():
                handled = self._handled
                if not self._changed.wait_for(lambda: self._handled > handled, FAREWELL_S):  # noqa: B023
                    break
            lost = self.dropped + self._waiting()
            self._closed.set()
            self._changed.notify_all()
        if lost:
            self._observer.warn(
                f"{self._receiver}: {lost} {'message was' if lost == 1 else 'messages were'} not delivered"
            )

    def _waiting(self) -> int:
        return len(self._alerts) + len(self._others) + self._in_hand

    def _drop(self, cause: str) -> None:
        self.dropped += 1
        if self.dropped.bit_count() == 1:  # ever more rarely
            self._observer.warn(f"{self._receiver}: dropped a message, since {cause} ({self.dropped} so far)")

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._alerts or self._others or self._closed.is_set())
                if self._closed.is_set():
                    return
                message, self._in_hand = (self._alerts or self._others).popleft(), 1
            self._deliver(message)
            with self._changed:
                self._in_hand, self._handled = 0, self._handled + 1
                self._changed.notify_all()

    def _deliver(self, message: T) -> None:
        wait_s = FIRST_RETRY_S
        while not self._closed.is_set():
            try:
                return self._send(message)
            except Undeliverable as error:
                if error.is_final:
                    return self._drop(str(error))
                if wait_s == FIRST_RETRY_S:
                    self._observer.warn(f"{self._receiver}: {error}; messages wait until it is back")
            if self._hurry.is_set():
                self._closed.wait(min(wait_s, 1))
            else:
                self._hurry.wait(wait_s)
            wait_s = min(2 * wait_s, LONGEST_RETRY_S)
