"""Decides the true shape of a picture and which way is up, from what the user and the file say."""

from dataclasses import dataclass

from streamface.ingest.layouts import Layout

SQUEEZED_SIZES = {
    (16, 9): ((944, 1080), (960, 1080), (1280, 1440), (1440, 1620), (1920, 2160)),
    (4, 3): ((704, 240), (704, 288), (720, 240), (720, 288), (1296, 1944)),
}
"""By true shape. Recorders keep half the columns ("1080N" and the like) or rows ("2CIF"), and do not declare it."""

_SHAPE_OF = {size: shape for shape, sizes in SQUEEZED_SIZES.items() for size in sizes}


@dataclass(frozen=True)
class Declared:
    """By the file: the stored size, a pixel's width over its height, and the anticlockwise quarter turns to show it."""

    width: int
    height: int
    pixel: float = 1
    turns: int = 0
    is_still: bool = False


@dataclass(frozen=True)
class Shape:
    """By the user: the true width over height of what a player shows, and the degrees to turn that clockwise."""

    aspect: float | None = None
    rotate: int = 0

    def layout(self, picture: Declared) -> Layout | None:
        """None for a picture that is right as it is. One side is stretched, since shrinking would lose detail."""
        width, height, turns = picture.width, picture.height, (picture.turns - self.rotate // 90) % 4
        if self.aspect:
            pixel = (1 / self.aspect if picture.turns % 2 else self.aspect) * height / width
        elif guess := self._guess(picture):
            pixel = guess[0] / guess[1] * height / width
        else:
            pixel = picture.pixel
        across, down = round(width * max(pixel, 1)), round(height / min(pixel, 1))
        if (across, down, turns) == (width, height, 0):
            return None
        return Layout((width, height), (down, across) if turns % 2 else (across, down), turns)

    def remark(self, picture: Declared) -> str | None:
        """What the user should hear, if the shape is a guess."""
        if not (guess := self._guess(picture)):
            return None
        return (
            f"recorders squeeze their pictures to {picture.width}x{picture.height}, so it is stretched to "
            f"{guess[0]}:{guess[1]}; if it was not squeezed, give --aspect {picture.width}:{picture.height}"
        )

    def _guess(self, picture: Declared) -> tuple[int, int] | None:
        is_explained = self.aspect or picture.pixel != 1 or picture.turns or picture.is_still
        return None if is_explained else _SHAPE_OF.get((picture.width, picture.height))
