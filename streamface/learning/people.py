"""Reads a folder that has a subfolder, or a single photo, for each person."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from streamface import geometry
from streamface.errors import SourceError
from streamface.events import Observer
from streamface.matching.portraits import read_portrait
from streamface.matching.watchlist import list_photos
from streamface.models.networks import Networks
from streamface.threads import in_parallel

HEAD_MARGIN = 32
HEAD_SIDE = geometry.FACE_SIDE + 2 * HEAD_MARGIN
"""A *head* is an aligned face with this margin around it."""
HEAD_GRID = geometry.grid(HEAD_SIDE, HEAD_SIDE, -HEAD_MARGIN, -HEAD_MARGIN)


def face_of(head: np.ndarray) -> np.ndarray:
    return head[HEAD_MARGIN:-HEAD_MARGIN, HEAD_MARGIN:-HEAD_MARGIN]


def read_head(path: Path, networks: Networks) -> np.ndarray:
    portrait = read_portrait(path, networks)
    to_image = geometry.compose(portrait.pose, HEAD_GRID)
    return geometry.sample(portrait.image, to_image, HEAD_SIDE)


def photos_by_person(folder: Path) -> dict[str, list[Path]]:
    people: dict[str, list[Path]] = {}
    for photo in list_photos(folder):
        people.setdefault(photo.person, []).append(photo.path)
    return people


def split[T](people: list[T], shares: list[float], seed: int) -> list[list[T]]:
    """Disjoint groups with these shares of the people, and a last one with the rest."""
    order = np.random.default_rng(seed).permutation(len(people))
    return [
        [people[index] for index in group]
        for group in np.split(order, np.round(np.cumsum(shares) * len(people)).astype(int))
    ]


def read_all[T](photos: dict[str, list[Path]], read: Callable[[Path], T], observer: Observer) -> dict[str, list[T]]:
    """What `read` makes of each person's photos. Those that it refuses are left out, and counted in one warning."""

    def attempt(path: Path) -> T | SourceError:
        try:
            return read(path)
        except SourceError as error:
            return error

    listed = [(person, path) for person, paths in photos.items() for path in paths]
    people: dict[str, list[T]] = {}
    refused = []
    for done, ((person, path), result) in enumerate(
        zip(listed, in_parallel(attempt, [path for _, path in listed]), strict=True), 1
    ):
        observer.step("Reading photos", done, len(listed))
        if isinstance(result, SourceError):
            refused.append(f"{path}: {result}")
        else:
            people.setdefault(person, []).append(result)
    if refused:
        observer.warn(f"left out {len(refused)} of {len(listed)} photos, such as {refused[0]}")
    return people
