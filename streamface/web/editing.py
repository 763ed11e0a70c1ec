"""The watchlist as the page shows and edits it."""

import itertools
import threading
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from streamface.errors import SourceError, UsageError
from streamface.events import Observer
from streamface.files import Draft, fingerprint, writing
from streamface.ingest.photos import photo_format
from streamface.ingest.sources import is_clutter, readable
from streamface.matching.portraits import read_portrait
from streamface.matching.watchlist import Photo, Watchlist, holds_photos
from streamface.pipeline import Kit
from streamface.running.matchers import enrol_for_checking
from streamface.settings import Settings
from streamface.sinks.pictures import portrait

MAX_UPLOAD_BYTES, MAX_NAME_BYTES = 100_000_000, 200
VIEW_CACHES = (".DS_Store", "Thumbs.db")
"""What a file manager remembers of a folder's photos, and can make again."""


def _remove_if_spent(folder: Path) -> None:
    with suppress(OSError):
        left = list(folder.iterdir())
        if all(path.name in VIEW_CACHES for path in left):
            for path in left:
                path.unlink()
            folder.rmdir()


class Editor:
    def __init__(self, folder: Path, settings: Settings, observer: Observer) -> None:
        holds_photos(folder)  # refuses a folder that is not there
        self._folder, self._settings, self._observer = folder, settings, observer
        self._lock = threading.RLock()
        self._photos: dict[str, Photo] = {}

    @cached_property
    def _kit(self) -> Kit:
        return Kit.load(self._settings, self._observer)

    def _enrolled(self) -> Watchlist:
        with self._lock:
            watchlist = enrol_for_checking(self._folder, self._kit, Observer())
            # The page names a photo by this key, so no path of its choosing ever reaches the disk.
            self._photos = {fingerprint(str(photo.path)): photo for photo in watchlist.photos}
            return watchlist

    def people(self) -> list[dict[str, Any]]:
        twins = self._enrolled().twin_of
        people: dict[str, dict[str, Any]] = {}
        for key, photo in self._photos.items():
            person = people.setdefault(
                photo.person, {"name": photo.person, "twin": twins.get(photo.person), "photos": []}
            )
            person["photos"].append(
                {"key": key, "file": readable(photo.path.name), "refused": photo.face is None, "problem": photo.problem}
            )
        return list(people.values())

    def thumbnail(self, key: str) -> bytes | None:
        photo = self._photos.get(key)
        return portrait(photo.path, photo.face) if photo else None

    def add(self, person: str, picture: bytes) -> None:
        """Saves a photo only if it would be enrolled."""
        name = readable(person).strip()
        if (
            not name
            or len(name.encode()) > MAX_NAME_BYTES
            or not name.isprintable()
            or set(name) & set("/\\")
            or is_clutter(Path(name))
            or name[0] == "."
        ):
            raise UsageError(
                "a name is a folder's name too: it cannot be empty or very long, begin with a dot, or hold / or \\"
            )
        with self._lock, writing(self._folder):
            draft = Draft(self._folder / "photo")
            try:
                draft.path.write_bytes(picture)
                read_portrait(draft.path, self._kit.networks)
                suffix = {"JPEG": "jpg", "MPO": "jpg", "HEIF": "heic"}.get(
                    kind := photo_format(draft.path) or "", kind.lower()
                )
                (self._folder / name).mkdir(exist_ok=True)
                paths = (self._folder / name / f"{number}.{suffix}" for number in itertools.count(1))
                saved = draft.path.rename(next(path for path in paths if not path.exists()))
                self._keep_if_enrolled(saved)
            except SourceError as error:
                raise UsageError(f"that photo cannot be enrolled: {error}") from None
            finally:
                draft.discard()

    def _keep_if_enrolled(self, path: Path) -> None:
        """Only enrolling shows whether a photo agrees with the person's others."""
        for photo in self._enrolled().photos:
            if photo.path == path and not photo.face:
                self.remove(photo.person, fingerprint(str(path)))
                raise SourceError(photo.problem)

    def remove(self, person: str, key: str | None) -> bool:
        """Deletes one photo of a person, or with no key all of them."""
        with self._lock, writing(self._folder):
            self._enrolled()
            paths = [
                photo.path for each, photo in self._photos.items() if photo.person == person and key in (None, each)
            ]
            for path in paths:
                folders = path.parents[: path.parents.index(self._folder)]
                is_linked = bool(folders) and folders[-1].is_symlink()  # a linked folder's photos belong elsewhere
                (folders[-1] if is_linked and key is None else path).unlink(missing_ok=True)
                for folder in () if is_linked else folders:
                    _remove_if_spent(folder)
            self._enrolled()  # their templates leave the cache now
            return bool(paths)
