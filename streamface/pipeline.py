"""The whole flow for one source: frames, tracks, windows, reconstructions, passes, verdicts."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from streamface.errors import SourceError
from streamface.events import Event, Observer, Progress, SourceEvent
from streamface.ingest.recordings import Recording
from streamface.ingest.sources import Source
from streamface.matching.glimpses import Glimpse, glimpse, registered_views
from streamface.matching.linear import LinearModel
from streamface.matching.passes import Pass, Passes
from streamface.matching.templates import Comparer
from streamface.matching.verdicts import Judge
from streamface.models.catalog import WEIGHTS
from streamface.models.networks import Networks
from streamface.reconstruction import RECONSTRUCTORS, Reconstructor
from streamface.reconstruction.imaging import View
from streamface.settings import Settings
from streamface.threads import ahead, return_freed_memory
from streamface.tracking.search import Search
from streamface.tracking.tracker import Step, Tracker, searched
from streamface.tracking.windows import Window


@dataclass(frozen=True)
class Kit:
    """The settings and models that all sources share."""

    settings: Settings
    networks: Networks
    linear: LinearModel

    @classmethod
    def load(cls, settings: Settings, observer: Observer) -> Self:
        linear = LinearModel.load(settings.linear_model or WEIGHTS / "linear.npz")
        return cls(settings, Networks.load(settings, observer), linear)

    @property
    def comparer(self) -> Comparer:
        return Comparer(self.networks, self.linear)

    @property
    def reconstructor(self) -> Reconstructor:
        return RECONSTRUCTORS[self.settings.reconstructor](self.linear.prior, self.settings.constraint)

    @property
    def model_names(self) -> list[str]:
        return [*self.networks.names, f"S²R² ({self.settings.linear_model or 'built in'})"]

    def search(self, source: Source) -> Search:
        camera = source.camera
        return Search(self.networks.detector, camera.min_face or self.settings.min_face, camera.search, camera.ignore)


def _run_ahead[T](stage: Iterator[T], source: Source, depth: int) -> Iterable[T]:
    """A recording's stages run ahead of each other; a camera's must not, or delay would grow."""
    return ahead(stage, depth) if isinstance(source.feed, Recording) and not source.is_still else stage


def steps_in(source: Source, kit: Kit, stop: threading.Event) -> Iterator[Step | SourceEvent]:
    """Ingest, detect and track."""
    frames, search = _run_ahead(source.feed.read(stop), source, 4), kit.search(source)
    found = _run_ahead(searched(frames, search, may_rest=not source.is_still), source, 8)
    yield from _run_ahead(Tracker(search).steps(found), source, 32)


def glimpses_in(
    source: Source, kit: Kit, reconstructor: Reconstructor, stop: threading.Event
) -> Iterator[tuple[Step | SourceEvent, list[tuple[Window, list[View], Glimpse]]]]:
    """Register, reconstruct and embed: each step, with the views and glimpse of each window that shows a face."""
    networks = kit.networks
    for step in steps_in(source, kit, stop):
        seen = [
            (window, views, glimpse(views, window, reconstructor, networks.small))
            for window in (step.windows if isinstance(step, Step) else ())
            if (views := registered_views(window, networks.aligner))
        ]
        yield step, seen


def passes_in(
    source: Source, kit: Kit, stop: threading.Event, prepare: Callable[[list[Pass]], None] = lambda _: None
) -> Iterator[Pass | SourceEvent | Progress]:
    """Gather the evidence. A pass comes each time it gains some, and once more when it is over.

    Those that one frame brings are first shown to `prepare` together.
    """
    passes = Passes(keep_paths=bool(kit.settings.mot or kit.settings.annotate))
    for step, seen in _run_ahead(glimpses_in(source, kit, kit.reconstructor, stop), source, 32):
        if isinstance(step, SourceEvent):
            yield step
            continue
        passes.advance(step)
        gained = [one for window, _, each in seen for one in passes.add(window, each)]
        prepare(gained)
        yield from gained
        prepare(over := passes.conclude(step))
        yield from over
        if step.index % 256 == 255:
            return_freed_memory()
        if step.index % 8 == 0:
            yield Progress(source.name, step.time_s, min(passes.open_since_s, step.time_s))


def heed(event: SourceEvent, observer: Observer) -> None:
    """For a job that reports no events: a source's failure ends it, and its other troubles are warnings."""
    if event.state == "failed":
        raise SourceError(f"cannot read {event.source}: {event.message}")
    if event.message:
        observer.warn(f"{event.source}: {event.message}")


def judged(items: Iterator[Pass | SourceEvent | Progress], judge: Judge) -> Iterator[Event | Progress]:
    """Match and decide."""
    for item in items:
        yield from judge.consider(item) if isinstance(item, Pass) else [item]
