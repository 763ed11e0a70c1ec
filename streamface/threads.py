"""Runs stages side by side. Decoding, OpenCV and the networks all let go of Python's lock."""

import ctypes
import os
import platform
import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import cv2
from threadpoolctl import threadpool_limits

_END = object()
_HAS_GLIBC = platform.libc_ver()[0] == "glibc"


def cores() -> int:
    """How many cores this process should fill. A worker that has siblings is told in its environment."""
    if os.environ.get("STREAMFACE_THREADS", "").isdigit():
        return max(1, int(os.environ["STREAMFACE_THREADS"]))
    return os.process_cpu_count() or 1


def merged[T](streams: list[Iterable[T]], depth: int, stop: threading.Event | None = None) -> Generator[T]:
    """The items of all streams as they come, each stream made by a thread that runs at most `depth` items ahead.

    A stream's error is raised here. If the reader leaves early, `stop` is set, for streams that may be waiting.
    """
    items: queue.Queue[tuple[Any, BaseException | None]] = queue.Queue(depth)
    left = threading.Event()

    def pump(stream: Iterable[T]) -> None:
        failure, source = None, iter(stream)
        try:
            for item in source:
                items.put((item, None))
                if left.is_set():
                    break
            if isinstance(source, Generator):
                source.close()
        except BaseException as error:
            failure = error
        items.put((_END, failure))

    for stream in streams:
        threading.Thread(target=pump, args=(stream,), daemon=True, name="streamface-stage").start()
    running = len(streams)
    try:
        while running:
            item, failure = items.get()
            running -= item is _END
            if failure:
                raise failure
            if item is not _END:
                yield item
    finally:
        left.set()
        if running and stop:
            stop.set()
        while running and threading.main_thread().is_alive():
            running -= items.get()[0] is _END


def ahead[T](stream: Iterable[T], depth: int) -> Iterable[T]:
    """The same items, made in another thread if there is a core for it."""
    return merged([stream], depth) if cores() > 1 else stream


def in_parallel[T, U](work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """`map` on every core, in order, with only a few items under way so that an interruption is prompt."""
    threads = min(cores(), 8)
    with ThreadPoolExecutor(threads, "streamface-worker") as pool:
        yield from pool.map(work, items, buffersize=2 * threads)


_semaphore = cache(threading.Semaphore)


def a_core() -> threading.Semaphore:
    """Held for work that takes much memory, so that no more of it is under way than there are cores."""
    return _semaphore(cores())


@contextmanager
def one_thread_each() -> Iterator[None]:
    """Our arrays are small and our stages already fill the cores, so the libraries' own pools would only spin."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        cv2.setNumThreads(before)


def return_freed_memory() -> None:
    """glibc keeps what a thread has freed in that thread's own arena, where it adds up over a long run."""
    if _HAS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
