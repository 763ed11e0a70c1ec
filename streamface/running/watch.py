"""`streamface.watch`: the whole product in one call."""

import os
import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from streamface.errors import SourceError, UsageError
from streamface.events import Event, Observer, Progress, SourceEvent
from streamface.ingest.live import LiveStream
from streamface.ingest.sources import Source, find_sources
from streamface.matching.verdicts import Judge
from streamface.matching.watchlist import holds_photos
from streamface.pipeline import Kit, judged, passes_in
from streamface.running.matchers import Matchers
from streamface.running.resuming import Resumer
from streamface.settings import Camera, load_settings
from streamface.sinks.outputs import open_sinks
from streamface.sinks.sink import Run
from streamface.threads import merged, one_thread_each
from streamface.tracking.search import Search

Place = str | os.PathLike[str]


def watch(
    *sources: Place | Iterable[Place],
    watchlist: Place | None = None,
    pipeline: Place | None = None,
    observer: Observer | None = None,
    stop: threading.Event | None = None,
    **options: Any,
) -> Generator[Event]:
    """Watches recordings, folders, stills and cameras, and yields each event as it happens.

    `options` are the settings of a `pipeline` TOML file, which they override. Setting `stop` finishes the open tracks
    and closes every output. Wrong use raises UsageError. A source that fails gives a `failed` event, the others carry
    on, and SourceError is raised at the end.
    """
    run = plan(sources, watchlist=watchlist, pipeline=pipeline, **options)
    run.observer = observer or run.observer
    return results(run, stop or threading.Event())


def plan(sources: Iterable[Place | Iterable[Place]], *, pipeline: Place | None, **options: Any) -> Run:
    """Checks what can be checked without loading or writing anything."""
    settings = load_settings(Path(pipeline) if pipeline else None, **options)
    named = [
        os.fspath(each)
        for source in sources
        for each in ([source] if isinstance(source, str | os.PathLike) else source)
    ]
    if settings.watchlist is None:
        raise UsageError("name the folder of people to look for, with --watchlist")
    if not holds_photos(settings.watchlist):
        raise UsageError(f"the watchlist {settings.watchlist} has no photos: add Name.jpg for each person")
    found = find_sources([Camera(url=url) for url in named] or list(settings.cameras), settings)
    run = Run(settings, found, Observer())
    if run.is_live and (settings.workers > 1 or settings.scheduler):
        raise UsageError("--workers and --scheduler are for recordings; live cameras already run side by side")
    return run


def results(run: Run, stop: threading.Event) -> Generator[Event]:
    failures: list[SourceEvent] = []
    has_read = False
    with one_thread_each(), open_sinks(run) as sinks, ExitStack() as stack:
        kit = Kit.load(run.settings, run.observer)
        run.models, run.search = kit.model_names, partial(Search, kit.networks.detector)
        run.observer.note(f"Models: {', '.join(run.models)}")
        matchers = Matchers(kit, {_calibration_of(source, run) for source in run.sources}, run.observer)
        run.watchlist = matchers.watchlist
        resumer = Resumer(run, sinks.get("store"), kit.comparer.id, matchers.watchlist.id)
        try:
            for item in stack.enter_context(closing(_events(run, kit, matchers, resumer, stop))):
                if isinstance(item, Progress):
                    if not stop.is_set():
                        resumer.note(item)
                    run.observer.read(item)
                    continue
                for sink in sinks.values():
                    sink.write(item)
                if isinstance(item, SourceEvent):
                    has_read |= item.state == "opened"
                    failures += [item] if item.state == "failed" else []
                    if item.state == "ended" and not stop.is_set():
                        resumer.note_end(item)
                yield item
            if not stop.is_set():
                resumer.finish()
        except GeneratorExit:  # the caller has seen enough
            failures.clear()
        stack.close()
        for sink in sinks.values() if has_read else ():
            sink.finish()
    if failures:
        others = f" (and {len(failures) - 1} more)" if failures[1:] else ""
        raise SourceError(f"cannot read {failures[0].source}: {failures[0].message}{others}")


def _calibration_of(source: Source, run: Run) -> Path | None:
    return source.camera.calibration or run.settings.calibration


def _events(
    run: Run, kit: Kit, matchers: Matchers, resumer: Resumer, stop: threading.Event
) -> Generator[Event | Progress]:
    def judge_of(source: Source) -> Judge:
        return Judge(
            source.name,
            partial(matchers.__getitem__, _calibration_of(source, run)),
            run.settings,
            live=isinstance(source.feed, LiveStream),
            first_number=resumer.next_track(source),
        )

    def scanned_here(source: Source, rest: Source | None) -> Iterator[Event | Progress]:
        judge = judge_of(source)
        return judged(passes_in(rest, kit, stop, judge.prepare), judge) if rest else iter(())

    def scanned_by_workers(recordings: list[Source]) -> Generator[Iterator[Event | Progress]]:
        from streamface.running.archive import shared_passes

        with closing(shared_passes(list(map(resumer.rest_of, recordings)), kit, run.observer, stop)) as scans:
            for source, passes in zip(recordings, scans, strict=True):
                yield judged(passes, judge_of(source))

    def in_turn(recordings: list[Source]) -> Iterator[Event | Progress]:
        if run.settings.workers > 1 or run.settings.scheduler:
            scans = scanned_by_workers(recordings)
        else:
            scans = (scanned_here(source, resumer.rest_of(source)) for source in recordings)
        with closing(scans):
            for source, events in zip(recordings, scans, strict=True):
                if stop.is_set():
                    return
                yield from resumer.completed(source, events)

    cameras = [source for source in run.sources if isinstance(source.feed, LiveStream)]
    recordings = in_turn([source for source in run.sources if not isinstance(source.feed, LiveStream)])
    if not cameras:
        yield from recordings
        return
    over = threading.Event()
    refresher = threading.Thread(target=matchers.keep_fresh, args=(over,), daemon=True, name="streamface-watchlist")
    refresher.start()
    try:
        yield from merged([recordings, *(scanned_here(camera, camera) for camera in cameras)], 256, stop)
    finally:
        over.set()
        refresher.join()
