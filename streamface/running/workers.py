"""The processes that scan parts of recordings: local ones, or those of a Dask cluster."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path

from streamface.errors import StreamfaceError, UsageError, missing_extra
from streamface.events import Observer, SourceEvent
from streamface.ingest.sources import Source
from streamface.matching.passes import Pass
from streamface.pipeline import Kit, passes_in
from streamface.settings import Settings
from streamface.threads import cores, one_thread_each

PartResult = tuple[list[Pass], list[SourceEvent]]
TRIES = 3


@lru_cache(1)
def _kit(settings: Settings) -> Kit:
    return Kit.load(settings, Observer())


def scan_part(part: Source, settings: Settings, models_id: str) -> PartResult:
    """Runs in a worker."""
    kit = _kit(settings)
    if kit.comparer.id != models_id:
        raise UsageError(
            "a worker has other models or another version of streamface: give all the same --models folder"
        )
    passes, events = [], []
    with one_thread_each():
        for item in passes_in(part, kit, threading.Event()):
            if isinstance(item, SourceEvent):
                events.append(item)
            elif isinstance(item, Pass) and item.is_over:
                item.evidence.probe(kit.networks.large, 1)  # every verdict needs this embedding, which is kept
                passes.append(item)
    return passes, events


class Workers:
    """A part whose worker is lost is given out again. One that takes down a worker every time is reported as failed."""

    def __init__(self, executor: Callable[[], Executor], count: int, kit: Kit, observer: Observer) -> None:
        self._executor, self.count, self._observer, self._models_id = executor, count, observer, kit.comparer.id
        self.is_open = True
        # Only what scanning needs: the others may hold passwords. A worker may have another working folder.
        values = {name: getattr(kit.settings, name) for name in _WORKERS_SETTINGS}
        paths = {
            name: value.resolve()
            for name, value in values.items()
            if isinstance(value, Path) and str(value) != "builtin"
        }
        self._settings = Settings().model_copy(update=values | paths)

    def submit(self, part: Source) -> Future[PartResult]:
        result: Future[PartResult] = Future()
        threading.Thread(target=self._see_through, args=(part, result), daemon=True, name="streamface-part").start()
        return result

    def _see_through(self, part: Source, result: Future[PartResult]) -> None:
        cause = ""
        for _ in range(TRIES):
            try:
                return result.set_result(
                    self._executor().submit(scan_part, part, self._settings, self._models_id).result()
                )
            except StreamfaceError as error:
                return result.set_exception(error)
            except Exception as error:  # each kind of pool has its own errors for a lost worker
                cause = type(error).__name__
            if not self.is_open:
                return None
            self._observer.warn(f"a worker was lost while it had a part of {part.name}; that part will be done again")
        result.set_result(
            (
                [],
                [
                    SourceEvent(
                        source=part.name, state="failed", message=f"a worker failed on it {TRIES} times ({cause})"
                    )
                ],
            )
        )


_WORKERS_SETTINGS = (
    "min_face",
    "reconstructor",
    "constraint",
    "models",
    "linear_model",
    "embedder",
    "embedder_range",
    "device",
    "mot",
    "annotate",
)


@contextmanager
def open_workers(kit: Kit, observer: Observer) -> Iterator[Workers]:
    with (_cluster if kit.settings.scheduler else _local)(kit.settings) as (executor, count):
        workers = Workers(executor, count, kit, observer)
        try:
            yield workers
        finally:
            workers.is_open = False


def _leave_interrupts_to_the_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def _local(settings: Settings) -> Iterator[tuple[Callable[[], Executor], int]]:
    from loky import ProcessPoolExecutor

    environment = {
        "STREAMFACE_THREADS": str(max(1, cores() // settings.workers)),
        "STREAMFACE_OFFLINE": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    start = partial(ProcessPoolExecutor, settings.workers, initializer=_leave_interrupts_to_the_parent, env=environment)
    pools, lock = [start()], threading.Lock()

    def executor() -> Executor:
        """The same pool each time, or a new one if a lost worker has broken it."""
        with lock:
            try:
                pools[-1].submit(int)
            except BrokenExecutor:
                pools.append(start())
            return pools[-1]

    try:
        yield executor, settings.workers
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


@contextmanager
def _cluster(settings: Settings) -> Iterator[tuple[Callable[[], Executor], int]]:
    try:
        from distributed import Client, Security
    except ImportError:
        raise missing_extra("--scheduler", "cluster") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    security = None
    try:
        if tls := settings.tls:
            key = tls.key_file and str(tls.key_file)
            security = Security(
                tls_ca_file=str(tls.ca_file),
                tls_client_cert=str(tls.cert_file),
                tls_client_key=key,
                require_encryption=True,
            )
        client = Client(settings.scheduler, timeout=settings.timeout, security=security, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise UsageError(
            f"cannot reach the Dask scheduler {settings.scheduler}: {str(error).splitlines()[0]}"
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=settings.timeout)
        except TimeoutError:
            raise UsageError(f"the Dask scheduler {settings.scheduler} has no workers") from None
        shared = client.get_executor(pure=False)
        yield lambda: shared, sum(client.nthreads().values())
