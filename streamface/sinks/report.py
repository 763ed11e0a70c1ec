"""One self-contained HTML file with the evidence, fit to print."""

import tempfile
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Any

import jinja2

from streamface import __version__
from streamface.events import Event, SourceEvent, TrackEvent
from streamface.files import sha256, writing
from streamface.ingest.recordings import Recording
from streamface.sinks import pictures, wording
from streamface.sinks.lines import TextFile
from streamface.sinks.sink import Run


class ReportSink:
    def __init__(self, run: Run) -> None:
        assert run.settings.report
        self._run, self._file = run, TextFile(run.settings.report, append=False)
        pages = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True
        )
        pages.globals.update(clock=wording.clock, odds=wording.odds, counted=wording.counted)
        self._page = pages.get_template("report.html")
        self._parts: Any = pages.get_template("report_parts.html").module
        # The summary comes first and is known last, so the rest waits on disk.
        self._spools = {name: tempfile.TemporaryFile("w+", encoding="utf-8") for name in ("matches", "kept", "rows")}  # noqa: SIM115
        self._counts: Counter[str] = Counter()
        self._people: Counter[str] = Counter()
        self._states: dict[str, SourceEvent] = {}
        self._remarks: dict[str, str] = {}

    def write(self, event: Event) -> None:
        if isinstance(event, SourceEvent):
            self._states[event.source] = event
            if event.state == "opened" and event.message:
                self._remarks[event.source] = event.message
        if not isinstance(event, TrackEvent):
            return
        self._counts[event.verdict] += 1
        self._people.update([event.person] if event.person else [])
        if event.pictures:
            portrait = pictures.portrait(event.pictures.enrolled_photo, event.pictures.enrolled_face)
            crops = [pictures.data_url(pictures.png(crop)) for crop in event.pictures.crops]
            estimate = pictures.data_url(pictures.png(event.pictures.reconstruction))
            spool = "matches" if event.person else "kept"
            text = self._parts.card(event, crops, estimate, portrait and pictures.data_url(portrait))
        else:
            spool, text = "rows", self._parts.row(event)
        with writing("the report's temporary file"):
            self._spools[spool].write(text)

    def finish(self) -> None:
        hashes = {
            source.name: sha256(source.feed.path)
            for source in self._run.sources
            if isinstance(source.feed, Recording)
            and source.name in self._states
            and self._states[source.name].state != "failed"
        }
        used = {name: spool.tell() > 0 for name, spool in self._spools.items()}
        for spool in self._spools.values():
            spool.seek(0)
        page = self._page.stream(
            run=self._run,
            counts=self._counts,
            people=sorted(self._people.items()),
            states=self._states.values(),
            remarks=self._remarks,
            shapes={source.name: source.feed.shape for source in self._run.sources},
            hashes=hashes,
            spools=self._spools,
            used=used,
            version=__version__,
            made=datetime.now().astimezone().isoformat(" ", "seconds"),
        )
        page.enable_buffering(50)
        for text in page:
            self._file.write(text)
        self._file.finish()

    def close(self) -> None:
        self._file.close()
        for spool in self._spools.values():
            spool.close()
