"""JSON Lines and CSV."""

import csv
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from streamface.errors import UsageError
from streamface.events import Event, TrackEvent
from streamface.files import Draft, writing
from streamface.sinks.sink import Run


def _ends_midline(path: Path) -> bool:
    """As after a power cut or a full disk, or when an editor saved it."""
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() != b"\n"


class TextFile:
    """A scan's file replaces the old one when it is whole.

    A live watch appends, so it can be followed and restarted.
    """

    def __init__(self, path: Path, *, append: bool) -> None:
        self._path = path
        is_stream = str(path) == "-" or (path.exists() and not path.is_file() and not path.is_dir())
        self._draft = None if is_stream or append else Draft(path)
        self.is_new = not (append and path.is_file() and path.stat().st_size)
        try:
            target = self._draft.path if self._draft else path
            self._file: TextIO = sys.stdout if str(path) == "-" else target.open("a", encoding="utf-8", newline="")
            if not self.is_new and not is_stream and _ends_midline(path):
                self.write("\n")
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from error

    def write(self, text: str) -> None:
        with writing(self._path):
            self._file.write(text)
            self._file.flush()

    def finish(self) -> None:
        self._close()
        if self._draft:
            self._draft.publish()

    def close(self) -> None:
        self._close()
        if self._draft:
            self._draft.discard()

    def _close(self) -> None:
        if self._file is not sys.stdout:
            with suppress(OSError):  # every write was flushed, and has reported its own failure
                self._file.close()


class JsonLinesSink:
    def __init__(self, run: Run) -> None:
        assert run.settings.jsonl
        self._file = TextFile(run.settings.jsonl, append=run.is_live)
        self.finish, self.close = self._file.finish, self._file.close

    def write(self, event: Event) -> None:
        self._file.write(json.dumps(event.as_dict()) + "\n")


COLUMNS = (
    "source",
    "track",
    "start_s",
    "end_s",
    "start_time",
    "end_time",
    "verdict",
    "person",
    "false_alarm_chance",
    "face_px",
)


def as_text(value: object) -> object:
    """An apostrophe stops a spreadsheet from running a name as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


class CsvSink:
    def __init__(self, run: Run) -> None:
        assert run.settings.csv
        self._file = TextFile(run.settings.csv, append=run.is_live)
        self.finish, self.close = self._file.finish, self._file.close
        self._rows = csv.writer(self._file)
        if self._file.is_new:
            self._file.write("\ufeff")  # without the byte-order mark, Excel does not read UTF-8
            self._rows.writerow([*COLUMNS, "top_candidate", "top_score", "best_time_s", "x", "y", "width", "height"])

    def write(self, event: Event) -> None:
        if isinstance(event, TrackEvent):
            top = (event.candidates[0].person, event.candidates[0].score) if event.candidates else (None, None)
            self._rows.writerow(
                map(
                    as_text, [*(getattr(event, column) for column in COLUMNS), *top, event.best.time_s, *event.best.box]
                )
            )
