"""A watchlist: a folder with `Name.jpg`, or `Name/` and several photos, for each person."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamface.errors import SourceError, StreamfaceError, UsageError
from streamface.events import Framing, Observer
from streamface.files import check_reachable, fingerprint
from streamface.ingest.photos import SUFFIXES, UNREAD_SUFFIXES, is_photo
from streamface.ingest.sources import entries_of, files_in, readable
from streamface.matching import conflicts
from streamface.matching.enrolment_cache import Enrolment, cache_path
from streamface.matching.portraits import UNCLEAR, read_portrait, weakness
from streamface.matching.templates import Comparer, Templates, stacked
from streamface.models.embedder import unit
from streamface.threads import in_parallel

MAX_PHOTOS = 100_000
WEAK_WEIGHT = 0.4
"""In a person's mean. At full weight, a 10 px crop beside a good photo did worse than that photo alone."""
_EXTENSIONS = re.compile(rf"({'|'.join(map(re.escape, SUFFIXES))})*\.\w{{3,4}}$", re.IGNORECASE)
STRAY = "its face is unlike the others under that name, which must all show one person"


class Listed(NamedTuple):
    """A photo in the folder. Its stamp changes whenever the file does."""

    person: str
    path: Path
    stamp: str


class Photo(NamedTuple):
    """An enrolled photo has its `face`. `problem` is why another was refused, or what is weak about this one."""

    person: str
    path: Path
    face: Framing | None
    problem: str | None


@dataclass(frozen=True)
class Watchlist:
    """`templates` has a row for each of `names`. `twins` are pairs of names whose photos show the same face."""

    names: list[str]
    templates: Templates
    photos: list[Photo]
    twins: list[list[str]]
    id: str
    without_photos: Sequence[Path] = ()

    @cached_property
    def portraits(self) -> dict[str, Photo]:
        """Each person's first good photo, or else their first weak one."""
        best_first = sorted(self.photos, key=lambda photo: bool(photo.problem))
        return {photo.person: photo for photo in reversed(best_first) if photo.face}

    @cached_property
    def twin_of(self) -> dict[str, str]:
        return {name: other for pair in self.twins for name, other in (pair, pair[::-1])}

    def problems(self) -> Iterator[str]:
        yield from (f"refused {readable(str(photo.path))}: {photo.problem}" for photo in self.photos if not photo.face)
        for path in self.without_photos:
            yield f"no one is enrolled from {readable(str(path))}: it holds no photo in a format such as JPEG or PNG"
        for one, other in self.twins:
            yield f"{one} and {other} have the same face, so neither will be named: if one person, give them one folder"


def _photos_in(folder: Path) -> Iterator[Path]:
    if not folder.is_dir():
        check_reachable(folder)
        raise UsageError(f"{folder} is not a folder" if folder.exists() else f"there is no folder {folder}")
    return filter(is_photo, files_in(folder))


def holds_photos(folder: Path) -> bool:
    return any(_photos_in(folder))


def list_photos(folder: Path) -> list[Listed]:
    listed, depth = [], len(folder.parts)
    for path in _photos_in(folder):
        inside = path.parts[depth:]
        name = readable(inside[0] if len(inside) > 1 else _stem(path.name)).strip()
        listed.append(Listed(name, path, f"{'/'.join(inside)} {_state(path)}"))
        if len(listed) > MAX_PHOTOS:
            raise UsageError(f"{folder} holds more than the limit of {MAX_PHOTOS:,} photos")
    return listed


def _stem(file_name: str) -> str:
    """Windows hides extensions, so people type a second, as in `Ada.jpg.jpg`. A file may also have none."""
    return _EXTENSIONS.sub("", file_name)


def _without_photos(folder: Path, listed: list[Listed]) -> list[Path]:
    """What looks like someone's place on the list, but holds no photo."""
    people, places = {photo.person for photo in listed}, {}
    for path in entries_of(folder):
        if path.suffix.lower() in UNREAD_SUFFIXES or path.is_dir():
            places[readable(path.name if path.is_dir() else _stem(path.name)).strip()] = path
    return [path for name, path in places.items() if name not in people]


def _state(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return "unreadable"
    # The change time catches a photo swapped for one of the same size and date.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def listing_id(listed: list[Listed]) -> str:
    return fingerprint(*(photo.stamp for photo in listed))


def enrol(folder: Path, comparer: Comparer, twins_above: float, observer: Observer) -> Watchlist:
    """Reads only the photos that the cache does not know. The result may have no names."""
    listed, path = list_photos(folder), cache_path(folder, comparer.id)
    cached = Enrolment.load(path)
    known = cached.only({photo.stamp for photo in listed} - cached.unread)
    fresh = [photo for photo in listed if photo.stamp not in known.photos]
    is_stale = bool(fresh) or known.twins_above != twins_above
    try:
        _add(known, fresh, comparer, observer)
        strays = _strays(known, twins_above)
        names, templates = _by_person(known.only(known.photos.keys() - strays))
        if is_stale:
            known.twins, known.twins_above = conflicts.twins(names, templates, twins_above), twins_above
    finally:
        try:
            if is_stale:  # after an interruption too, so that a long enrolment goes on from there
                known.save(path)
        except StreamfaceError as error:
            observer.warn(f"the watchlist will be read afresh at every run: {error}")
    photos = []
    for each in listed:
        face, problem = (None, STRAY) if each.stamp in strays else known.photos[each.stamp][1:]
        photos.append(Photo(each.person, each.path, Framing(*face) if face else None, problem))
    return Watchlist(names, templates, photos, known.twins, listing_id(listed), _without_photos(folder, listed))


def _strays(known: Enrolment, twins_above: float) -> set[str]:
    """The stamps of the photos that show someone else than their name's others."""
    rows = {stamp: (person, problem) for stamp, (person, face, problem) in known.photos.items() if face}
    people, is_clear = [person for person, _ in rows.values()], [problem != UNCLEAR for _, problem in rows.values()]
    return set(compress(rows, conflicts.strays(people, known.templates, np.array(is_clear), twins_above)))


def _add(known: Enrolment, fresh: list[Listed], comparer: Comparer, observer: Observer) -> None:
    def read(photo: Listed) -> tuple[Framing | None, str | None, Templates | None]:
        try:
            portrait = read_portrait(photo.path, comparer.networks)
            problem = weakness(portrait, comparer.networks)
        except SourceError as error:
            return None, str(error), None
        x, y, width, height = portrait.box_xywh.round(1).tolist()
        return (
            Framing(x, y, width, height, portrait.turns, portrait.max_side),
            problem,
            comparer.template(portrait.face),
        )

    results = []
    try:
        for result in in_parallel(read, fresh):
            results.append(result)
            observer.step("Enrolling", len(results), len(fresh))
    finally:
        if results:
            rows = [known.templates] * bool(known.templates) + [template for *_, template in results if template]
            known.templates, known.twins_above = stacked(rows) if rows else {}, None
            known.photos |= {
                photo.stamp: [photo.person, face, problem]
                for photo, (face, problem, _) in zip(fresh, results, strict=False)
            }


def _by_person(known: Enrolment) -> tuple[list[str], Templates]:
    """A person with several photos gets their mean."""
    people = [person for person, face, _ in known.photos.values() if face]
    if len(set(people)) == len(people):
        return people, known.templates
    order = sorted(range(len(people)), key=people.__getitem__)
    names, starts = np.unique(np.array(people, object)[order], return_index=True)
    weights = np.array([[WEAK_WEIGHT if problem else 1] for _, face, problem in known.photos.values() if face], "f4")
    means = {
        name: np.add.reduceat((rows * weights)[order], starts) / np.add.reduceat(weights[order], starts)
        for name, rows in known.templates.items()
    }
    return names.tolist(), {
        name: (unit(rows) if name.startswith(("small", "large")) else rows).astype(np.float16)
        for name, rows in means.items()
    }
