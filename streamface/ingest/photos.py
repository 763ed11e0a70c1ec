"""Reads a photo as people really save them: any common format, depth, colour space and orientation."""

import io
import struct
import warnings
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageOps

from streamface.errors import SourceError

MAX_PHOTO_PIXELS = 250_000_000
SUFFIXES = {
    ".jpg",
    ".jpeg",
    ".jpe",
    ".jfif",
    ".png",
    ".webp",
    ".heic",
    ".heif",
    ".avif",
    ".bmp",
    ".tif",
    ".tiff",
    ".pgm",
    ".ppm",
}
UNREAD_SUFFIXES = {".pdf", ".jxl", ".jp2", ".psd", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"}
"""Other files in which people keep a portrait."""
_TOO_LARGE = f"it is larger than the limit of {MAX_PHOTO_PIXELS // 10**6} megapixels"
_FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "BMP", "TIFF", "PPM", "GIF"]
_BROKEN = OSError, ValueError, SyntaxError, EOFError, RuntimeError
"""What Pillow's readers raise for a damaged file."""
_BAD_TAG = *_BROKEN, LookupError, TypeError, AttributeError, struct.error
"""And for a tag that is missing, or that an editor left with the wrong type or length. The pixels are still good."""

pi_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_PHOTO_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # we refuse such a photo ourselves
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Jpeg|Tiff)ImagePlugin")  # of such tags


def photo_format(path: Path) -> str | None:
    """The format that the file's first bytes declare, if it is a photo's."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            return image.format
    except (*_BROKEN, Image.DecompressionBombError):
        return None


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES or photo_format(path) is not None


def is_animation(path: Path) -> bool:
    if photo_format(path) not in ("PNG", "WEBP", "AVIF"):
        return False
    with Image.open(path) as image:
        return getattr(image, "is_animated", False)


def taken_at(path: Path) -> datetime | None:
    """By its EXIF tags. With no offset from UTC among them, the time is a local one."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
        moment, offset = tags[ExifTags.Base.DateTimeOriginal], tags.get(ExifTags.Base.OffsetTimeOriginal, "")
        return datetime.fromisoformat(moment.replace(":", "-", 2).strip("\0 ") + offset.strip("\0 :"))
    except _BAD_TAG:
        return None


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PHOTO_PIXELS:
        raise SourceError(_TOO_LARGE)


def read_photo(file: Path | io.BytesIO, *, max_side: int | None = None) -> np.ndarray:
    """The upright BGR picture, shrunk if need be to `max_side`."""
    try:
        with Image.open(file, formats=_FORMATS) as opened:
            check_size(*opened.size)
            if max_side:
                opened.draft(None, (max_side // 2, max_side // 2))
            opened.load()  # damage to the pixels must not pass for a bad tag
            with suppress(*_BAD_TAG):  # it turns the pixels first, and then writes every tag out again
                ImageOps.exif_transpose(opened, in_place=True)
            image = _as_rgb(opened)
    except Image.DecompressionBombError:
        raise SourceError(_TOO_LARGE) from None
    except Image.UnidentifiedImageError:
        raise SourceError("it is not a picture, or is broken") from None
    except _BROKEN as error:
        raise SourceError(getattr(error, "strerror", None) or f"it is broken: {error}") from None
    if max_side:
        image.thumbnail((max_side, max_side))
    return np.ascontiguousarray(np.asarray(image)[..., ::-1])


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip deep grey, of which a camera may fill only 10 or 12 bits
        levels = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
        white = 2 ** np.ceil(np.log2(max(levels.max(), 1)))
        image = Image.fromarray((levels * (255 / white)).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "gray"), image.convert("RGBA"))
    return image.convert("RGB")
