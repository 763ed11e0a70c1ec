"""Writes a watch's events and evidence to the store, each in a transaction of its own."""

import hashlib
import io
import json
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from streamface import __version__
from streamface.errors import OutputError
from streamface.events import AlertEvent, Event, Pictures, Sighting, SourceEvent, TrackEvent
from streamface.files import fingerprint, sha256
from streamface.ingest.photos import read_photo
from streamface.ingest.recordings import Recording
from streamface.sinks import pictures
from streamface.sinks.sink import Run
from streamface.sinks.store.database import Database, parsed

HEARTBEAT_S, EXPIRE_EVERY_S = 10.0, 3600.0
_RECORDED = {
    "false_alarm_rate",
    "min_face",
    "aspect",
    "rotate",
    "frame_rate",
    "reconstructor",
    "constraint",
    "calibration",
    "watchlist",
    "keep",
    "from_s",
    "to_s",
}


class StoreSink:
    def __init__(self, run: Run) -> None:
        assert run.settings.store
        self._run, self._database = run, Database(run.settings.store, create=True)
        self._files = {source.name: source.feed for source in run.sources if isinstance(source.feed, Recording)}
        self._hashes: dict[str, str | None] = {}
        self._scans: dict[str, str] = {}
        self._alerted: dict[tuple[str, int], int] = {}
        self._replayed: set[tuple[str, int]] = set()
        self._run_id: int | None = None
        self._began_at, self._closed = time.time(), threading.Event()
        if run.settings.keep_days:
            with self._database.transaction() as connection:
                connection.execute("REPLACE INTO settings VALUES ('keep_days', ?)", (run.settings.keep_days,))
        if self._database.is_new or run.settings.keep_days:
            run.observer.note(
                f"The store deletes evidence after {self._database.keep_days:g} days (--keep-days), but keeps "
                "confirmed matches"
            )
        self._database.expire()
        self._keeper = threading.Thread(target=self._keep_house, daemon=True, name="streamface-store")
        self._keeper.start()

    def write(self, event: Event) -> None:
        if isinstance(event, TrackEvent) and (event.source, event.track) in self._replayed:
            return
        line, digest = json.dumps(event.as_dict()), self._hash(event.source)
        evidence = _encoded(event.pictures) if isinstance(event, Sighting) and event.pictures else {}
        with self._database.transaction() as connection:
            if isinstance(event, Sighting):
                self._write_sighting(connection, event, line, evidence)
            if isinstance(event, SourceEvent):
                connection.execute("REPLACE INTO sources VALUES (?, ?, ?)", (event.source, time.time(), line))
            if not isinstance(event, TrackEvent):
                # Scanning a recording again gives the same key, so the new line takes the old one's place.
                telling = (getattr(event, name, None) for name in ("state", "person", "last", "time_s"))
                key = digest and fingerprint(digest, event.event, *telling)
                connection.execute(
                    "REPLACE INTO events VALUES (NULL, ?, ?, ?, ?)",
                    (key, time.time(), getattr(event, "person", None), line),
                )

    def _write_sighting(
        self, connection: sqlite3.Connection, event: Sighting, line: str, evidence: dict[str, bytes]
    ) -> None:
        """An alert makes the row, so that a kill cannot lose it, and the track's final line then fills it."""
        row_id = self._alerted.pop((event.source, event.track), None)
        if (earlier := self._earlier(connection, event, row_id)) is not None:
            connection.execute("DELETE FROM sightings WHERE id = ? AND decision IS NULL", (row_id,))
            row_id = earlier["id"]
            is_better_known = earlier["is_final"] and (
                isinstance(event, AlertEvent) or (earlier["person"] and not event.person)
            )
            if (earlier["is_final"] and earlier["decision"]) or is_better_known:
                connection.execute(
                    "UPDATE sightings SET scan = ? WHERE id = ?", (self._scans.get(event.source), row_id)
                )
                return
        values = {
            "run": self._run_row(connection),
            "source": event.source,
            "sha256": self._hash(event.source),
            "scan": self._scans.get(event.source),
            "start_s": event.start_s,
            "end_s": event.end_s,
            "seen_at": datetime.fromisoformat(event.start_time).timestamp()
            if event.start_time
            else self._began_at + event.start_s / 1e4,
            "stored_at": time.time(),
            "verdict": event.verdict,
            "person": event.person,
            "is_final": isinstance(event, TrackEvent),
            "portrait": _portrait_row(connection, evidence.pop("portrait", None)),
            "line": line,
        } | ({"alerted": event.person} if isinstance(event, AlertEvent) else {})
        # Someone may have judged the alert meanwhile. Their word was about that name and those pictures.
        judged = connection.execute(
            "SELECT 1 FROM sightings WHERE id = ? AND decision IS NOT NULL AND person IS NOT ?", (row_id, event.person)
        ).fetchone()
        changes = ", ".join(f"{name} = :{name}" for name in values)
        if (
            judged
            or not connection.execute(
                f"UPDATE sightings SET {changes} WHERE id = :id", values | {"id": row_id}
            ).rowcount
        ):
            row_id = connection.execute(
                f"INSERT INTO sightings ({', '.join(values)}) VALUES (:{', :'.join(values)})", values
            ).lastrowid
        connection.execute("DELETE FROM pictures WHERE sighting = ?", (row_id,))
        connection.executemany("INSERT INTO pictures VALUES (?, ?, ?)", [(row_id, *each) for each in evidence.items()])
        if isinstance(event, AlertEvent) and row_id:
            self._alerted[event.source, event.track] = row_id

    def _earlier(self, connection: sqlite3.Connection, event: Sighting, own_id: int | None) -> sqlite3.Row | None:
        """The row that another scan of this recording made for the same pass."""
        if not (digest := self._hash(event.source)):
            return None
        rows = connection.execute(
            "SELECT * FROM sightings WHERE sha256 = ? AND end_s >= ? AND start_s <= ? AND id IS NOT ? AND (run "
            "IS NOT ? OR source != ?)",
            (digest, event.start_s, event.end_s, own_id, self._run_id, event.source),
        )
        for row in rows:
            if event.person and row["person"]:
                if event.person == row["person"]:
                    return row
            elif event.is_same_pass(Sighting(**Sighting.fields_from(parsed(row["line"])))):
                return row
        return None

    def _run_row(self, connection: sqlite3.Connection) -> int | None:
        details = {
            "streamface": __version__,
            "models": self._run.models,
            "settings": self._run.settings.model_dump(mode="json", include=_RECORDED),
        }
        made = connection.execute(
            "INSERT OR IGNORE INTO runs VALUES (?, ?, ?)", (self._run_id, self._began_at, json.dumps(details))
        )
        self._run_id = self._run_id or made.lastrowid
        return self._run_id

    def _hash(self, source: str) -> str | None:
        """A recording is known by its content. Two videos in one file are two recordings."""
        if source not in self._hashes:
            self._hashes[source] = None
            if (file := self._files.get(source)) and file.path.is_file():
                with suppress(OSError):  # reading it will report why
                    self._hashes[source] = sha256(file.path) + (f"#{file.video}" if file.video else "")
        return self._hashes[source]

    def begin(self, source: str, key: str) -> tuple[float, dict[str, Any] | None, int]:
        """How far an interrupted scan with this key settled, its `ended` event if any, and its last track's number."""
        self._scans[source] = key = fingerprint(key, self._hash(source))
        for settled_s, ended in self._database.rows("SELECT settled_s, ended FROM scans WHERE key = ?", key):
            query = "SELECT max(json_extract(line, '$.track')) FROM sightings WHERE sha256 = ? AND scan = ?"
            return (
                settled_s,
                ended and parsed(ended),
                self._database.rows(query, self._hash(source), key)[0][0] or 0,
            )
        return 0.0, None, 0

    def settled_tracks(self, source: str, settled_s: float) -> Iterator[TrackEvent]:
        query = (
            "SELECT id, line FROM sightings WHERE sha256 = ? AND scan = ? AND is_final AND start_s < ? ORDER BY end_s"
        )
        for row_id, line in self._database.rows(query, self._hash(source), self._scans[source], settled_s):
            track = TrackEvent(**Sighting.fields_from(parsed(line)))
            self._replayed.add((source, track.track))
            yield replace(track, pictures=self._pictures(row_id, track))

    def _pictures(self, row_id: int, track: TrackEvent) -> Pictures | None:
        rows = self._database.rows("SELECT picture FROM pictures WHERE sighting = ? ORDER BY name", row_id)
        if not rows:
            return None
        *crops, estimate = (read_photo(io.BytesIO(picture)) for (picture,) in rows)
        photo = self._run.watchlist.portraits.get(track.candidates[0].person) if self._run.watchlist else None
        return Pictures(tuple(crops), estimate, *((photo.path, photo.face) if photo else ()))

    def settle(self, source: str, settled_s: float, ended: dict[str, Any] | None) -> None:
        with self._database.transaction() as connection:
            connection.execute(
                "REPLACE INTO scans VALUES (?, ?, ?, ?)",
                (self._scans[source], settled_s, ended and json.dumps(ended), time.time()),
            )

    def end_scans(self) -> None:
        with self._database.transaction() as connection:
            connection.executemany("DELETE FROM scans WHERE key = ?", [(key,) for key in self._scans.values()])

    def _keep_house(self) -> None:
        """The heartbeat lets the review page tell a quiet camera from a watch that was killed."""
        expired_at, live = (
            time.monotonic(),
            [(source.name,) for source in self._run.sources if source.name not in self._files],
        )
        while not self._closed.wait(HEARTBEAT_S):
            with suppress(OutputError):  # the next event's write will report it
                with self._database.transaction() as connection:
                    connection.executemany(f"UPDATE sources SET heard_at = {time.time()} WHERE name = ?", live)
                if time.monotonic() - expired_at > EXPIRE_EVERY_S:
                    expired_at = time.monotonic()
                    self._database.expire()

    def finish(self) -> None:
        """Everything is on disk already."""

    def close(self) -> None:
        self._closed.set()
        self._keeper.join()
        self._database.close()


def _encoded(evidence: Pictures) -> dict[str, bytes]:
    encoded = {f"crop{index}": pictures.png(crop) for index, crop in enumerate(evidence.crops)}
    portrait = pictures.portrait(evidence.enrolled_photo, evidence.enrolled_face)
    return (
        encoded
        | {"reconstruction": pictures.png(evidence.reconstruction)}
        | ({"portrait": portrait} if portrait else {})
    )


def _portrait_row(connection: sqlite3.Connection, picture: bytes | None) -> int | None:
    if not picture:
        return None
    digest = hashlib.sha256(picture).hexdigest()
    connection.execute("INSERT OR IGNORE INTO portraits VALUES (NULL, ?, ?)", (digest, picture))
    return connection.execute("SELECT id FROM portraits WHERE digest = ?", (digest,)).fetchone()[0]
