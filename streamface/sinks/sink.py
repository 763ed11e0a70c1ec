"""What every output is given, and what it must do."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from streamface.events import Event, Observer
from streamface.ingest.live import LiveStream
from streamface.ingest.sources import Source
from streamface.matching.watchlist import Watchlist
from streamface.settings import Settings
from streamface.tracking.search import Search


@dataclass
class Run:
    """Outputs open before the models load, so the last three are set only by the first event."""

    settings: Settings
    sources: list[Source]
    observer: Observer
    models: list[str] = field(default_factory=list)
    search: Callable[[float], Search] | None = None
    watchlist: Watchlist | None = None

    @property
    def is_live(self) -> bool:
        return any(isinstance(source.feed, LiveStream) for source in self.sources)


class Sink(Protocol):
    def write(self, event: Event) -> None: ...

    def finish(self) -> None:
        """Something was read, to its end or to an interruption: make the output whole and put it in place."""

    def close(self) -> None:
        """Always called last. Without `finish`, an earlier result under the same name is left as it was."""
