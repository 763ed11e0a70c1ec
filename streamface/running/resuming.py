"""Lets a scan with a store go on from where an interrupted one got to."""

import math
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from streamface import __version__
from streamface.events import Event, Progress, Sighting, SourceEvent, TrackEvent
from streamface.files import fingerprint, sha256
from streamface.ingest.recordings import Recording
from streamface.ingest.sources import Source
from streamface.sinks.sink import Run
from streamface.sinks.wording import clock

LEAD_S, SAVE_EVERY_S = 1.0, 2.0
_DECIDING = (
    "false_alarm_rate",
    "min_face",
    "aspect",
    "rotate",
    "frame_rate",
    "reconstructor",
    "constraint",
    "calibration",
    "from_s",
    "to_s",
    "start_time",
    "keep",
)


class Resumer:
    """Tracks that were settled before are given again from the store, so that every output is complete.

    The store keeps no per-frame boxes, so a scan with --mot or --annotate starts afresh.
    """

    def __init__(self, run: Run, store: Any, *ids: str) -> None:
        self._run = run
        self._store: Any = None if run.settings.mot or run.settings.annotate else store
        calibrations = {run.settings.calibration, *(source.camera.calibration for source in run.sources)}
        contents = sorted(sha256(path) for path in calibrations if self._store and path and path.is_file())
        self._scan = fingerprint(__version__, ids, contents, [getattr(run.settings, name) for name in _DECIDING])
        self._sources = {source.name: source for source in run.sources if isinstance(source.feed, Recording)}
        self._earlier: dict[str, tuple[float, dict[str, Any] | None, int]] = {}
        self._saved_at = time.monotonic()

    def _key(self, source: Source) -> str:
        return fingerprint(self._scan, source.name, source.camera.model_dump())

    def _state(self, source: Source) -> tuple[float, dict[str, Any] | None, int]:
        """How far the interrupted scan settled, its `ended` event if it had one, and its last track's number."""
        if not self._store or source.name not in self._sources:
            return 0.0, None, 0
        if source.name not in self._earlier:
            self._earlier[source.name] = self._store.begin(source.name, self._key(source))
        return self._earlier[source.name]

    def next_track(self, source: Source) -> int:
        return self._state(source)[2] + 1

    def rest_of(self, source: Source) -> Source | None:
        assert isinstance(source.feed, Recording)
        settled_s, ended, _ = self._state(source)
        return (
            None
            if ended
            else replace(source, feed=replace(source.feed, from_s=max(source.feed.from_s, settled_s - LEAD_S)))
        )

    def completed(self, source: Source, items: Iterator[Event | Progress]) -> Iterator[Event | Progress]:
        """The new items, after the settled tracks and without those that the lead-in finds again."""
        settled_s, ended, _ = self._state(source)
        if not settled_s:
            yield from items
            return
        self._run.observer.note(
            f"{source.name} was "
            + ("finished by an interrupted scan" if ended else f"scanned up to {clock(settled_s)}; going on from there")
        )
        if ended:
            opened = next(source.feed.read(threading.Event()))
            assert isinstance(opened, SourceEvent)
            items = iter([opened, SourceEvent(**ended)])
        near: list[TrackEvent] = []
        for item in items:
            if not (isinstance(item, Sighting) and any(_repeats(item, old) for old in near)):
                yield replace(item, settled_s=max(item.settled_s, settled_s)) if isinstance(item, Progress) else item
            if isinstance(item, SourceEvent) and item.state == "opened":
                for old in self._store.settled_tracks(source.name, settled_s):
                    near += [old] if old.end_s >= settled_s - LEAD_S else []
                    yield old

    def note(self, progress: Progress) -> None:
        if self._store and progress.source in self._sources and time.monotonic() - self._saved_at > SAVE_EVERY_S:
            self._saved_at = time.monotonic()
            self._store.settle(progress.source, progress.settled_s, None)

    def note_end(self, event: SourceEvent) -> None:
        if self._store and event.source in self._sources:
            self._store.settle(
                event.source, math.inf, {name: value for name, value in event.as_dict().items() if name != "event"}
            )

    def finish(self) -> None:
        """A finished scan leaves nothing to resume, so asking for it again really does scan again."""
        if self._store:
            self._store.end_scans()


def _repeats(new: Sighting, old: TrackEvent) -> bool:
    return new.is_same_pass(old) or (new.person is not None and new.person == old.person and new.start_s <= old.end_s)
