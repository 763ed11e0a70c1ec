"""Draws text as a picture, in a font that has its letters."""

from functools import cache, lru_cache

import numpy as np
from matplotlib import font_manager, ft2font, get_data_path
from PIL import Image, ImageDraw, ImageFont


@cache
def _font_files() -> list[str]:
    # A last-resort font claims every letter, and draws a box for each.
    system = [path for path in font_manager.findSystemFonts() if "lastresort" not in path.lower().replace(" ", "")]
    return [
        f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf",
        *sorted(system, key=lambda path: ("Regular" not in path, path)),
    ]


@lru_cache(1024)
def font_for(text: str) -> str | None:
    """The file of a font with all of the text's letters, if the system has one."""
    for path in _font_files():
        try:
            font = ft2font.FT2Font(path)
        except OSError, RuntimeError:
            continue
        if font.scalable and all(font.get_char_index(ord(letter)) for letter in text):
            return path
    return None


@lru_cache(256)
def label(text: str, height_px: int, background_bgr: tuple[int, int, int]) -> np.ndarray:
    """White text on a colour, as a BGR picture."""
    font = ImageFont.truetype(font_for(text) or _font_files()[0], round(0.72 * height_px))
    picture = Image.new("RGB", (round(font.getlength(text)) + height_px // 2, height_px), background_bgr)
    ImageDraw.Draw(picture).text((height_px // 4, height_px / 2), text, "white", font, anchor="lm")
    return np.asarray(picture)
