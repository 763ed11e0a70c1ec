"""Turns the signals that would end a watch into a request to finish its open tracks and outputs."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def stopping_gently(stop: threading.Event, is_watching: Callable[[], bool]) -> Iterator[None]:
    """A second Ctrl-C or SIGTERM, or any signal before watching began, stops at once."""
    screens = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]

    def interrupt(*_: object) -> None:
        if stop.is_set() or not is_watching():
            raise KeyboardInterrupt
        stop.set()

    def hang_up(*_: object) -> None:
        """A closed terminal takes no more text, and both the system and the shell may say that it has gone."""
        for descriptor in screens:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        if not stop.is_set():
            interrupt()

    handlers = {signal.SIGINT: interrupt, signal.SIGTERM: interrupt}
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as `nohup` leaves it
        handlers[signal.SIGHUP] = hang_up
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
