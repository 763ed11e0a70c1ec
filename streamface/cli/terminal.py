"""Results on standard output; progress, notes and warnings on standard error."""

import sys
import threading
import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bars
from rich.table import Column
from rich.text import Text

from streamface.cli.summary import Summary
from streamface.events import AlertEvent, Event, Observer, Progress, RetractionEvent, Sighting, SourceEvent, TrackEvent
from streamface.sinks.wording import clock, counted, odds, printable

GOOD_NEWS = {"opened": "watching", "returned": "back again", "recovered": "no longer losing frames"}
STYLES = {"match": "bold green", "unknown": "", "inconclusive": "yellow"}


class Terminal(Observer):
    """With `quiet_results`, standard output belongs to something else, such as `--jsonl -`."""

    def __init__(self, *, quiet_results: bool = False) -> None:
        self._errors = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
        # On one screen, everything goes through the console that draws the bars, or they would be drawn over.
        shares_screen = self._errors.is_terminal and sys.stdout.isatty()
        self._results = self._errors if quiet_results or shares_screen else Console(highlight=False, soft_wrap=True)
        self._bars = Bars(
            TextColumn("{task.description}", markup=False, table_column=Column(max_width=40, no_wrap=True)),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[speed]}"),
            TimeRemainingColumn(),
            console=self._errors,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            disable=not self._errors.is_terminal,
        )
        self._tasks: dict[str, TaskID] = {}
        self._lock = threading.Lock()
        self._said: dict[str, float] = {}
        self._first: dict[str, tuple[float, float]] = {}
        self._live: set[str] = set()
        self._summary = Summary()
        self._began = time.monotonic()
        self.names_sources = False

    def __enter__(self) -> Self:
        if not self._bars.disable:
            self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def note(self, text: str) -> None:
        self._errors.print(printable(text), style="dim")

    def warn(self, text: str) -> None:
        self._errors.print(Text.assemble(("warning: ", "yellow"), printable(text)))

    def result(self, text: str | Text) -> None:
        self._results.print(Text(printable(text)) if isinstance(text, str) else text)

    def step(self, task: str, done: float, total: float | None, speed: str = "") -> None:
        with self._lock:
            if task not in self._tasks:
                self._tasks[task], self._said[task] = (
                    self._bars.add_task(printable(task), total=total, speed=""),
                    time.monotonic(),
                )
            self._bars.update(self._tasks[task], completed=done, total=total, speed=speed)
            if (
                self._bars.disable and total and time.monotonic() - self._said[task] > 10
            ):  # a log gets a line now and then
                self._said[task] = time.monotonic()
                self.note(f"{task}: {done / total:.0%} {speed}".rstrip())
            if total is not None and done >= total:
                self._drop_bar(task)

    def _drop_bar(self, task: str) -> None:
        if task in self._tasks:
            self._bars.remove_task(self._tasks.pop(task))

    def read(self, progress: Progress) -> None:
        if progress.source in self._tasks:
            began, began_s = self._first.setdefault(progress.source, (time.monotonic(), progress.time_s))
            speed = (progress.time_s - began_s) / max(time.monotonic() - began, 1e-3)
            total = next(task.total for task in self._bars.tasks if task.id == self._tasks[progress.source])
            self.step(progress.source, progress.time_s, total, f"{clock(progress.time_s)}  {speed:.1f}× real time")

    def show(self, event: Event) -> None:
        self._summary.add(event)
        if isinstance(event, SourceEvent):
            self._show_source(event)
        elif isinstance(event, TrackEvent):
            self.result(self._line(event, event.verdict, STYLES[event.verdict]))
        elif isinstance(event, AlertEvent) and event.source in self._live:
            self.result(self._line(event, "alert", "bold green reverse"))
        elif isinstance(event, RetractionEvent) and event.source in self._live:
            self.result(f"{event.source}  track {event.track}: the alert for {event.person} is withdrawn")

    def _line(self, event: Sighting, word: str, style: str) -> Text:
        is_live = event.source in self._live and event.start_time
        when = (
            str(event.start_time)[:19].replace("T", " ") if is_live else f"{clock(event.start_s)}-{clock(event.end_s)}"
        )
        where = f"{printable(event.source)}  " if self.names_sources else ""
        what = (
            [(printable(event.person), "bold"), f" ({odds(event.false_alarm_chance)})"]
            if event.person
            else [(event.reason, "dim")]
        )
        return Text.assemble(
            where, f"{when}  track {event.track:<3} {event.face_px:3.0f} px  ", (f"{word:<12}", style), " ", *what
        )

    def _show_source(self, event: SourceEvent) -> None:
        self._live |= {event.source} if event.live else set()
        if event.state == "opened" and event.duration_s != 0:
            self.step(event.source, 0, event.duration_s)
        if event.state in ("ended", "failed"):
            with self._lock:
                self._drop_bar(event.source)
        if event.live and event.state in GOOD_NEWS:
            self.note(f"{event.source}: {GOOD_NEWS[event.state]}")
        if event.message and (event.state != "failed" or self.names_sources):  # a lone failure is the run's error
            self.warn(f"{event.source}: {event.message}")
        if event.state == "ended" and event.dropped_frames:
            self.warn(f"{event.source}: {counted(event.dropped_frames, 'frame')} dropped to keep up")

    def summarise(self, min_face: float) -> None:
        for line in self._summary.lines(time.monotonic() - self._began, min_face):
            self.result(line)
        for hint in self._summary.hints():
            self.note(hint)
