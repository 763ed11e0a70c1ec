"""Which photos the shipped models learn from, and which are kept out for calibration and measurement."""

import zlib
from pathlib import Path


def _draw(name: str) -> float:
    return zlib.crc32(name.encode()) / 2**32


def is_held_out(person: Path) -> bool:
    """Whether an LFW person is kept out. People with many photos teach the most, so they never are."""
    return _draw(person.name) < {1: 0.15, 2: 0.55, 3: 0.55}.get(len(list(person.iterdir())), 0.0)


def lfw_people(faces: Path, *, held_out: bool) -> list[Path]:
    return [person for person in sorted((faces / "lfw_train").iterdir()) if is_held_out(person) == held_out]


def fairface_photos(faces: Path, *, held_out: bool) -> list[Path]:
    return [photo for photo in sorted((faces / "fairface").glob("*.webp")) if (_draw(photo.name) < 0.1) == held_out]


def portrait_photos(faces: Path) -> list[Path]:
    return sorted((faces / "portraits").iterdir())


def training_photos(faces: Path) -> dict[str, list[Path]]:
    return {
        "lfw": [photo for person in lfw_people(faces, held_out=False) for photo in sorted(person.iterdir())],
        "portraits": portrait_photos(faces),
        "fairface": fairface_photos(faces, held_out=False),
    }
