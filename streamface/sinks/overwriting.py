"""Refuses an output that would destroy an input, another output, or footage that cannot be made again."""

import os
from collections.abc import Iterable
from pathlib import Path

from streamface.errors import UsageError
from streamface.files import FIRST_ENTRY
from streamface.ingest.photos import SUFFIXES, photo_format
from streamface.ingest.recordings import Recording
from streamface.settings import Settings

ANNOTATED = "Annotated by streamface"
"""The comment in a video that we drew."""


def check_outputs(outputs: dict[str, Path], inputs: Iterable[Path], settings: Settings) -> None:
    """`outputs` are by option. The files that the `settings` name are inputs too."""
    taken = {_identity(path): "an input" for path in (*inputs, *settings.files_read)}
    for name, path in outputs.items():
        if _identity(path) in taken:
            raise UsageError(f"--{name} {path} is also {taken[_identity(path)]}")
        taken[_identity(path)] = f"the output of --{name}"
        if _is_inside(path, settings.watchlist) and path.suffix.lower() in SUFFIXES:
            raise UsageError(f"--{name} {path} is also an input: it would be a photo in the watchlist")
        if name != "store" and _is_inside(path, settings.store) and ".sqlite" in path.name:
            raise UsageError(f"--{name} {path} is part of the store")
        if _is_precious(path, name):  # as after `--csv *.mp4`, where the first recording is taken for the output
            raise UsageError(f"--{name} would replace {path}, which may be footage or a model: give a new name")


def _is_inside(path: Path, folder: Path | None) -> bool:
    return folder is not None and path.resolve().is_relative_to(folder.resolve())


def _is_precious(path: Path, option: str) -> bool:
    """A recording that we cannot read may yet be mended, so an option replaces only a binary file of its own kind."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        start = file.read(64).rstrip(b"\0")  # a power cut can leave zeros at the end of a log
    video = Recording(path.name, path.resolve())
    if (option == "out" and FIRST_ENTRY in start) or (option == "annotate" and video.comment() == ANNOTATED):
        return False
    return bool(0 in start or photo_format(path) or video.count_videos())


def _identity(path: Path) -> object:
    """Equal for two names of one file."""
    try:
        status = path.stat()
    except OSError:
        return path.resolve()
    return status.st_dev, status.st_ino
