"""The store's file: its format, opening it, and deleting from it so that nothing is left behind."""

import json
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from streamface.errors import OutputError, UsageError
from streamface.files import check_reachable

FILE_NAME, APPLICATION_ID, VERSION = "store.sqlite", 0x53464143, 1
DEFAULT_KEEP_DAYS = 30.0

SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value);
CREATE TABLE IF NOT EXISTS runs (id INTEGER PRIMARY KEY AUTOINCREMENT, started_at REAL NOT NULL, details TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS portraits (id INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE, picture BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS sightings (
    id INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL, source TEXT NOT NULL, sha256 TEXT, scan TEXT,
    start_s REAL NOT NULL, end_s REAL NOT NULL, seen_at REAL NOT NULL, stored_at REAL NOT NULL,
    verdict TEXT NOT NULL, person TEXT, alerted TEXT, is_final INTEGER NOT NULL, decision TEXT, portrait INTEGER,
    line TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS by_time ON sightings (seen_at, id, verdict, decision, source, person);
CREATE INDEX IF NOT EXISTS by_person ON sightings (person, seen_at);
CREATE INDEX IF NOT EXISTS by_recording ON sightings (sha256, end_s) WHERE sha256 IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_age ON sightings (stored_at);
CREATE INDEX IF NOT EXISTS by_portrait ON sightings (portrait) WHERE portrait IS NOT NULL;
CREATE TABLE IF NOT EXISTS pictures (
    sighting INTEGER NOT NULL REFERENCES sightings ON DELETE CASCADE, name TEXT NOT NULL, picture BLOB NOT NULL,
    PRIMARY KEY (sighting, name)
);
CREATE TABLE IF NOT EXISTS decisions (
    id INTEGER PRIMARY KEY AUTOINCREMENT, sighting INTEGER NOT NULL REFERENCES sightings ON DELETE CASCADE,
    made_at REAL NOT NULL, decision TEXT, previous TEXT, undoes INTEGER
);
CREATE INDEX IF NOT EXISTS by_sighting ON decisions (sighting);
CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY, key TEXT UNIQUE, stored_at REAL NOT NULL, person TEXT, line TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS sources (name TEXT PRIMARY KEY, heard_at REAL NOT NULL, line TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS scans (key TEXT PRIMARY KEY, settled_s REAL NOT NULL, ended TEXT, stored_at REAL NOT NULL);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Database:
    """One connection, which threads take in turn. Other processes may use the same store at once."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder, self._lock, path = folder, threading.RLock(), folder / FILE_NAME
        if not create and not path.is_file():
            check_reachable(path)
            raise UsageError(f"{folder} is not a store: `streamface watch --store {folder}` makes one")
        try:
            if not path.exists():
                folder.mkdir(0o700, parents=True, exist_ok=True)
                if not any(folder.iterdir()):  # a folder that holds other things is not ours to close
                    folder.chmod(0o700)
                path.touch(0o600)  # SQLite gives its other two files this one's permissions
            self._connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
            self._connection.row_factory = sqlite3.Row
            self.is_new = self._prepare()
        except (OSError, sqlite3.Error) as error:
            raise UsageError(f"cannot open the store {folder}: {getattr(error, 'strerror', None) or error}") from error

    def _prepare(self) -> bool:
        run = self._connection.execute
        application, version, tables = run(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and application != APPLICATION_ID:
            raise sqlite3.DatabaseError(f"{FILE_NAME} there belongs to another program")
        if version > VERSION:
            raise sqlite3.DatabaseError(f"it has format version {version}, from a newer streamface")
        for pragma in (
            "journal_mode = WAL",
            "synchronous = FULL",
            "secure_delete = ON",
            "foreign_keys = ON",
            "temp_store = MEMORY",
        ):
            run(f"PRAGMA {pragma}")
        if not tables:
            self._connection.executescript(SCHEMA)
        return not tables

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """On disk, whole, by the time the block ends; or not at all."""
        with self._using() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                yield self._connection
        except sqlite3.DatabaseError as error:
            raise OutputError(f"cannot use the store {self.folder}: {error}") from error

    def rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self._using() as connection:
            return connection.execute(query, values).fetchall()

    @property
    def revision(self) -> str:
        """Changes whenever anyone writes."""
        return f"{self.rows('PRAGMA data_version')[0][0]}.{self._connection.total_changes}"

    @property
    def keep_days(self) -> float:
        return next(
            (row[0] for row in self.rows("SELECT value FROM settings WHERE name = 'keep_days'")), DEFAULT_KEEP_DAYS
        )

    def expire(self) -> None:
        """Deletes whatever was stored too long ago, but for confirmed sightings."""
        before = time.time() - self.keep_days * 86400
        with self.transaction() as connection:
            changes = connection.total_changes
            connection.execute("DELETE FROM sightings WHERE stored_at < ? AND decision IS NOT 'confirmed'", (before,))
            for table, column in (("events", "stored_at"), ("scans", "stored_at"), ("sources", "heard_at")):
                connection.execute(f"DELETE FROM {table} WHERE {column} < ?", (before,))
            connection.execute(
                "DELETE FROM runs WHERE started_at < ? AND id NOT IN (SELECT run FROM sightings)", (before,)
            )
            drop_unused_portraits(connection)
            has_deleted = connection.total_changes > changes
        if has_deleted:
            self.empty_log()

    def empty_log(self) -> bool:
        """Deleted rows are overwritten in the main file, but their old pages stay in the write-ahead log until this."""
        return not self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]

    def close(self) -> None:
        with self._lock:
            self._connection.close()


def parsed(text: str) -> Any:
    """A row's JSON. SQLite keeps no checksums, so damage inside a row shows only here."""
    try:
        return json.loads(text)
    except ValueError:
        raise OutputError("the store is damaged: one of its rows cannot be read") from None


def drop_unused_portraits(connection: sqlite3.Connection) -> None:
    connection.execute("DELETE FROM portraits WHERE NOT EXISTS (SELECT 1 FROM sightings WHERE portrait = portraits.id)")
