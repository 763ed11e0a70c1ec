"""Evidence as image files."""

import base64
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from streamface import geometry
from streamface.errors import SourceError
from streamface.events import Framing, Pictures
from streamface.ingest.photos import read_photo
from streamface.matching.portraits import turned

PORTRAIT_SIDE = 224


def png(image: np.ndarray) -> bytes:
    return cv2.imencode(".png", image)[1].tobytes()


def jpeg(image: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


def data_url(picture: bytes) -> str:
    return f"data:{media_type(picture)};base64,{base64.b64encode(picture).decode()}"


def media_type(picture: bytes) -> str:
    return "image/png" if picture.startswith(b"\x89PNG") else "image/jpeg"


def thumbnail(pictures: Pictures) -> bytes:
    """The camera's own view of the face, large enough for a phone's notification."""
    return jpeg(cv2.resize(pictures.crops[0], (256, 256), interpolation=cv2.INTER_CUBIC))


def portrait(path: Path | None, face: Framing | None) -> bytes | None:
    """The head in an enrolled photo, or the whole of a refused one. None if the photo is gone."""
    try:
        return _portrait(path, face, path.stat().st_ctime_ns) if path else None
    except OSError, SourceError:
        return None


@lru_cache(256)
def _portrait(path: Path, face: Framing | None, changed_ns: int) -> bytes:
    if not face:
        return jpeg(read_photo(path, max_side=PORTRAIT_SIDE))
    span, image = 1.65 * face.width, turned(read_photo(path, max_side=face.max_side), face.turns)
    left, top = geometry.centres(np.array(face[:4])) - span / 2
    return jpeg(geometry.sample(image, geometry.grid(PORTRAIT_SIDE, span, left, top), PORTRAIT_SIDE))
