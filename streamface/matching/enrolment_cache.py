"""Keeps the templates of a watchlist's photos between runs. It holds nothing that cannot be made again."""

import errno
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from streamface.errors import StreamfaceError
from streamface.files import Draft, cache_folder, fingerprint, load_arrays, save_arrays
from streamface.matching.templates import Templates, chosen

KIND, VERSION = "enrolment cache", 8
_SYSTEM_FAULTS = set(map(os.strerror, errno.errorcode))


@dataclass
class Enrolment:
    """`photos` maps each photo's stamp to [person, framing, problem]. `templates` has a row for each with a framing.

    `twins` were found among exactly these photos, at the likeness `twins_above`.
    """

    photos: dict[str, list[Any]] = field(default_factory=dict)
    templates: Templates = field(default_factory=dict)
    twins: list[list[str]] = field(default_factory=list)
    twins_above: float | None = None

    @classmethod
    def load(cls, path: Path) -> Self:
        with suppress(StreamfaceError):
            header, arrays = load_arrays(path, KIND, VERSION)
            return cls(header["photos"], arrays, header["twins"], header["twins_above"])
        return cls()

    def save(self, path: Path) -> None:
        with suppress(OSError):  # the draft then reports it
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with Draft(path, private=True) as draft:
            save_arrays(
                draft,
                KIND,
                VERSION,
                {"photos": self.photos, "twins": self.twins, "twins_above": self.twins_above},
                self.templates,
            )

    @property
    def unread(self) -> set[str]:
        """The stamps of photos that the system would not hand over. That can pass with no change to the file."""
        return {stamp for stamp, (_, _, problem) in self.photos.items() if problem in _SYSTEM_FAULTS}

    def only(self, stamps: set[str]) -> Enrolment:
        if stamps >= self.photos.keys():
            return self
        rows = np.array([stamp in stamps for stamp, (_, face, _) in self.photos.items() if face], bool)
        return Enrolment(
            {stamp: photo for stamp, photo in self.photos.items() if stamp in stamps}, chosen(self.templates, rows)
        )


def cache_path(folder: Path, models_id: str) -> Path:
    return cache_folder() / "watchlists" / f"{fingerprint(str(folder.resolve()))}-{models_id}.npz"


def _cached() -> Iterator[tuple[Path, Enrolment]]:
    return ((path, Enrolment.load(path)) for path in list((cache_folder() / "watchlists").glob("*")))


def cached_names() -> set[str]:
    return {photo[0] for _, cached in _cached() for photo in cached.photos.values()}


def forget_templates(person: str) -> int:
    """Takes a person out of every cached watchlist. Returns how many of their photos were in those."""
    removed = 0
    for path, cached in _cached():
        others = {stamp for stamp, photo in cached.photos.items() if photo[0] != person}
        removed += len(cached.photos) - len(others)
        if not others or path.suffix != ".npz":  # a draft that a kill left behind may hold them too
            path.unlink(missing_ok=True)
        elif len(others) < len(cached.photos):
            cached.only(others).save(path)
    return removed
