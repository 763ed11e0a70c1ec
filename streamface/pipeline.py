"""The whole flow for one source: frames, tracks, windows, reconstructions, passes, verdicts."""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from streamface.events import Event, Observer, Progress, SourceEvent
from streamface.ingest.recordings import Recording
from streamface.ingest.sources import Source
from streamface.matching.glimpses import glimpse, registered_views
from streamface.matching.linear import LinearModel
from streamface.matching.passes import Pass, Passes
from streamface.matching.templates import Comparer
from streamface.matching.verdicts import Judge
from streamface.models.catalog import WEIGHTS
from streamface.models.networks import Networks
from streamface.reconstruction import RECONSTRUCTORS, Reconstructor
from streamface.settings import Settings
from streamface.threads import ahead, return_freed_memory
from streamface.tracking.search import Search
from streamface.tracking.tracker import Step, Tracker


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


def steps_in(source: Source, kit: Kit, stop: threading.Event) -> Iterator[Step | SourceEvent]:
    """Ingest, detect and track.

    A recording's stages run ahead of each other; a camera's must not, or delay would grow.
    """
    frames, tracker = source.feed.read(stop), Tracker(kit.search(source))
    if isinstance(source.feed, Recording) and not source.feed.is_still:
        yield from ahead(tracker.steps(ahead(frames, 8)), 16)
    else:
        yield from tracker.steps(frames)


def passes_in(source: Source, kit: Kit, stop: threading.Event) -> Iterator[Pass | SourceEvent | Progress]:
    """Register, reconstruct and embed. A pass comes each time it gains evidence, and once more when it is over."""
    passes, reconstructor = Passes(keep_paths=bool(kit.settings.mot or kit.settings.annotate)), kit.reconstructor
    for step in steps_in(source, kit, stop):
        if isinstance(step, SourceEvent):
            yield step
            continue
        passes.advance(step)
        for window in step.windows:
            if views := registered_views(window, kit.networks.aligner):
                seen = glimpse(
                    views, window.middle, reconstructor, kit.networks.small, mirrored=passes.wants_mirror(window.track)
                )
                yield from passes.add(window, seen)
        for ending in step.endings:
            passes.end(ending)
        yield from passes.over(math.inf if step.is_last else step.time_s)
        if step.index % 256 == 255:
            return_freed_memory()
        if step.index % 8 == 0:
            yield Progress(source.name, step.time_s, min(passes.open_since_s, step.time_s))


def judged(items: Iterator[Pass | SourceEvent | Progress], judge: Judge) -> Iterator[Event | Progress]:
    """Match and decide."""
    for item in items:
        yield from judge.consider(item) if isinstance(item, Pass) else [item]
