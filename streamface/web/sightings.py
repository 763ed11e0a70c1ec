"""What the page reads from the store, and the decisions that it writes."""

import sqlite3
import time
from typing import Any, Literal

from pydantic import BaseModel, Field

from streamface.sinks.store.database import Database, parsed
from streamface.sinks.store.sink import HEARTBEAT_S
from streamface.sinks.wording import clock, odds

PAGE, BUCKETS, MAX_ID = 50, 72, 2**63 - 1

Decision = Literal["confirmed", "rejected"]


class Filters(BaseModel):
    """Times are seconds since 1970. A page goes on after the sighting `below_id`, seen at `below_at`."""

    person: str | None = None
    source: str | None = None
    verdict: Literal["match", "unknown", "inconclusive"] | None = None
    decision: Decision | Literal["none"] | None = None
    after: float | None = None
    before: float | None = None
    below_at: float | None = None
    below_id: int = Field(0, ge=0, le=MAX_ID)
    limit: int = Field(PAGE, ge=1, le=1000)

    def where(self) -> tuple[str, list[object]]:
        tests = {
            "person = ?": self.person,
            "source = ?": self.source,
            "verdict = ?": self.verdict,
            "seen_at >= ?": self.after,
            "seen_at <= ?": self.before,
            "ifnull(decision, 'none') = ?": self.decision,
        }
        asked = {test: value for test, value in tests.items() if value is not None}
        return " AND ".join(asked) or "1", list(asked.values())


def _shown(row: sqlite3.Row) -> dict[str, Any]:
    line = parsed(row["line"])
    kept = {name: row[name] for name in ("id", "seen_at", "decision", "is_final", "alerted", "sha256", "has_pictures")}
    return line | kept | {"odds": odds(line["false_alarm_chance"]), "position": clock(line["start_s"])}


_SELECT = "SELECT *, EXISTS (SELECT 1 FROM pictures WHERE sighting = id) AS has_pictures FROM sightings"


class Sightings:
    def __init__(self, database: Database) -> None:
        self._database = database

    def page(self, filters: Filters) -> list[dict[str, Any]]:
        where, values = filters.where()
        if filters.below_at is not None:
            where, values = f"{where} AND (seen_at, id) < (?, ?)", [*values, filters.below_at, filters.below_id]
        return [
            _shown(row)
            for row in self._database.rows(
                f"{_SELECT} WHERE {where} ORDER BY seen_at DESC, id DESC LIMIT ?", *values, filters.limit
            )
        ]

    def timeline(self, filters: Filters) -> dict[str, Any]:
        """Each bucket is [index, sightings, matches among them]."""
        where, values = filters.where()
        first, last, total = self._database.rows(
            f"SELECT min(seen_at), max(seen_at), count(*) FROM sightings WHERE {where}", *values
        )[0]
        step = max((last - first) / (BUCKETS - 0.001), 1) if total else 1
        query = (
            "SELECT CAST((seen_at - ?) / ? AS INTEGER), count(*), sum(verdict = 'match') FROM sightings WHERE "
            f"{where} GROUP BY 1"
        )
        return {
            "total": total,
            "first": first,
            "step": step,
            "count": BUCKETS,
            "buckets": [list(row) for row in self._database.rows(query, first, step, *values)],
        }

    def one(self, number: int) -> dict[str, Any] | None:
        for row in self._database.rows(f"{_SELECT} WHERE id = ?", number):
            names = [
                name
                for (name,) in self._database.rows("SELECT name FROM pictures WHERE sighting = ? ORDER BY name", number)
            ]
            run = next(
                (
                    parsed(details)
                    for (details,) in self._database.rows("SELECT details FROM runs WHERE id = ?", row["run"])
                ),
                None,
            )
            return _shown(row) | {"pictures": names + ["portrait"] * bool(row["portrait"]), "run": run}
        return None

    def picture(self, number: int, name: str) -> bytes | None:
        if name == "portrait":
            rows = self._database.rows(
                "SELECT picture FROM portraits JOIN sightings ON portrait = portraits.id WHERE sightings.id = ?", number
            )
        else:
            rows = self._database.rows("SELECT picture FROM pictures WHERE sighting = ? AND name = ?", number, name)
        return rows[0][0] if rows else None

    def sources(self) -> list[dict[str, Any]]:
        """Cameras first. One whose watch has stopped sending its heartbeat is `silent`."""
        rows = self._database.rows(
            "SELECT heard_at, line FROM sources ORDER BY json_extract(line, '$.live') DESC, heard_at DESC LIMIT 500"
        )
        lines = [(parsed(line), time.time() - heard_at > 3 * HEARTBEAT_S) for heard_at, line in rows]
        marked = [
            line | {"state": "silent"} if line["live"] and is_old and line["state"] != "ended" else line
            for line, is_old in lines
        ]
        return sorted(marked, key=lambda line: (not line["live"], line["source"]))

    def decide(self, number: int, decision: Decision | None) -> bool:
        with self._database.transaction() as connection:
            return _set(connection, number, decision, None)

    def undo(self) -> int | None:
        """Takes back the latest decision that still stands, and returns its sighting. The log keeps both."""
        with self._database.transaction() as connection:
            last = connection.execute(
                "SELECT * FROM decisions WHERE undoes IS NULL AND id NOT IN (SELECT undoes FROM decisions "
                "WHERE undoes IS NOT NULL) ORDER BY id DESC LIMIT 1"
            ).fetchone()
            return (
                last["sighting"] if last and _set(connection, last["sighting"], last["previous"], last["id"]) else None
            )

    def log(self) -> list[dict[str, Any]]:
        query = (
            "SELECT sighting, made_at, decisions.decision, previous, undoes, person, verdict, source FROM decisions"
            " JOIN sightings ON sighting = sightings.id ORDER BY decisions.id DESC LIMIT 1000"
        )
        return [dict(row) for row in self._database.rows(query)]


def _set(connection: sqlite3.Connection, number: int, decision: str | None, undoes: int | None) -> bool:
    row = connection.execute("SELECT decision FROM sightings WHERE id = ?", (number,)).fetchone()
    if row and (row[0] != decision or undoes):
        connection.execute("UPDATE sightings SET decision = ? WHERE id = ?", (decision, number))
        connection.execute(
            "INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?)", (number, time.time(), decision, row[0], undoes)
        )
    return row is not None
