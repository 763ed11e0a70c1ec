"""The words in which every output speaks of times and chances."""

import math
import re


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return (f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)) + f":{tenths / 10:04.1f}"


def odds(chance: float) -> str:
    """How often a stranger would score as high. Past one in a million, the fitted tail supports no exact figure."""
    if chance >= 0.5:
        return "most strangers would score as high"
    if chance < 1e-6:
        return "fewer than 1 in 1,000,000 strangers would score as high"
    return f"about 1 in {round(1 / chance, min(0, 1 - int(math.log10(1 / chance)))):,.0f} strangers would score as high"


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def searched_for(min_face: float) -> str:
    """Why a search may have found nothing."""
    return f"The search was for upright faces (--rotate), down to {min_face:g} px wide (--min-face)."


def printable(text: str) -> str:
    """Text without the control characters that would command a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
