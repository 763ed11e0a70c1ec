"""The true shape of a video's picture, where its pixels are not square."""

SQUEEZED_SIZES = {
    (16, 9): ((944, 1080), (960, 1080), (1280, 1440), (1440, 1620), (1920, 2160)),
    (4, 3): ((704, 240), (704, 288), (720, 240), (720, 288), (1296, 1944)),
}
"""By true shape. Recorders keep half the columns ("1080N" and the like) or rows ("2CIF"), and do not declare it."""

_SHAPE_OF = {size: shape for shape, sizes in SQUEEZED_SIZES.items() for size in sizes}


class Shape:
    """`declared` is a pixel's width over its height, by the video. `aspect` is the upright picture's, by the user."""

    def __init__(self, declared: float = 1, aspect: float | None = None) -> None:
        self._declared, self._aspect = declared, aspect

    def true_size(self, width: int, height: int, *, is_sideways: bool = False) -> tuple[int, int]:
        """With square pixels. One side is stretched, since shrinking the other would lose detail."""
        if self._aspect:
            pixel = (1 / self._aspect if is_sideways else self._aspect) * height / width
        elif guess := self._guess(width, height):
            pixel = guess[0] / guess[1] * height / width
        else:
            pixel = self._declared
        return round(width * max(pixel, 1)), round(height / min(pixel, 1))

    def remark(self, width: int, height: int) -> str | None:
        """What the user should hear, if the shape is a guess."""
        if not (guess := self._guess(width, height)):
            return None
        return (
            f"recorders squeeze their pictures to {width}x{height}, so it is stretched to {guess[0]}:{guess[1]}; "
            f"if it was not squeezed, give --aspect {width}:{height}"
        )

    def _guess(self, width: int, height: int) -> tuple[int, int] | None:
        return None if self._aspect or self._declared != 1 else _SHAPE_OF.get((width, height))
