"""Files that appear whole or not at all, and the versioned array files that hold models and caches."""

import hashlib
import json
import os
import secrets
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from streamface.errors import OutputError, UsageError

FIRST_ENTRY = b"header.npy"
"""The name near the start of every file that `save_arrays` writes."""


def cache_folder() -> Path:
    return Path(os.environ.get("STREAMFACE_CACHE") or platformdirs.user_cache_dir("streamface"))


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def check_reachable(path: Path) -> None:
    """Says why the system will not look at a path. `is_file` and its like would only say that nothing is there."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        pass
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error


@contextmanager
def writing(path: Path | str) -> Iterator[None]:
    """Turns the system's refusal to write into an error that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error


class Draft:
    """A file that is written under another name, and takes its own only when it is whole."""

    def __init__(self, final: Path, *, private: bool = False) -> None:
        self.final = final.resolve()
        if self.final.is_dir():
            raise UsageError(f"cannot write {final}: it is a folder")
        if self.final.exists() and not self.final.is_file():
            raise UsageError(f"cannot write {final}: it is not an ordinary file")
        if self.final.exists() and not os.access(self.final, os.W_OK):
            raise UsageError(f"cannot write {final}: it is read-only")
        self.path = self.final.with_name(f".{self.final.name[:100]}.{secrets.token_hex(4)}.partial")
        try:
            self.path.touch(0o600 if private else 0o666, exist_ok=False)
        except OSError as error:
            reason = error.strerror if self.final.parent.exists() else f"the folder {final.parent} does not exist"
            raise UsageError(f"cannot write {final}: {reason}") from error
        if self.final.exists() and not private:
            self.path.chmod(self.final.stat().st_mode)

    def publish(self) -> None:
        with writing(self.final):
            self.path.replace(self.final)

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, kind: object, *_: object) -> None:
        try:
            if kind is None:
                self.publish()
        finally:
            self.discard()


def save_arrays(path: Path, kind: str, version: int, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """A NumPy archive whose `header` entry is JSON, with the file's kind and format version."""
    text = json.dumps({"kind": kind, "version": version, **header})
    with writing(path), path.open("wb") as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def load_arrays(path: Path, kind: str, version: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").tobytes())
    except OSError as error:
        raise UsageError(f"cannot read the {kind} {path}: {error.strerror}") from error
    except (ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile) as error:
        raise UsageError(f"{path} is not a streamface {kind}, or is damaged") from error
    if header.get("kind") != kind:
        raise UsageError(f"{path} is a {header.get('kind')}, not a {kind}")
    if header["version"] != version:
        raise UsageError(f"{path} has format version {header['version']}, and this streamface reads version {version}")
    return header, arrays
