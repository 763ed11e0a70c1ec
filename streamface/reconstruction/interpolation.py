"""The two reconstructors that solve no equations."""

import cv2
import numpy as np

from streamface import geometry
from streamface.reconstruction.imaging import View

SHARPENING, SHARPENING_PX = 0.7, 0.7


def bilinear(views: list[View]) -> np.ndarray:
    """The reference frame alone, interpolated: the baseline of both papers."""
    return geometry.sample(views[0].image, views[0].pose, geometry.FACE_SIDE, enlarging=cv2.INTER_LINEAR).astype(
        np.float32
    )


def registered_mean(views: list[View]) -> np.ndarray:
    """The mean of the registered frames, each interpolated straight from the camera's pixels.

    Noise and aliasing differ from frame to frame and cancel. The lens's blur stays.
    """
    return _enlarged(_coarse_mean(views))


def _enlarged(face: np.ndarray) -> np.ndarray:
    return cv2.resize(face, (geometry.FACE_SIDE,) * 2, interpolation=cv2.INTER_CUBIC).clip(0, 255)


def _coarse_mean(views: list[View]) -> np.ndarray:
    # The camera holds no detail that a grid three times as fine as its pixels would lose.
    side = int(np.clip(round(3 * geometry.FACE_SIDE * geometry.scale_of(views[0].pose)), 16, geometry.FACE_SIDE))
    total, weight, grid = np.zeros((side, side, 3), np.float32), np.zeros((side, side), np.float32), geometry.grid(side)
    for view in views:
        to_image = geometry.compose(view.pose, grid)
        picture = geometry.sample(view.image.astype(np.float32), to_image, side)
        if view.fits is None:
            total += picture
            weight += 1
        else:
            share = geometry.sample(view.fits.astype(np.float32), to_image, side, enlarging=cv2.INTER_LINEAR)
            total += picture * cv2.merge([share] * 3)  # NumPy is slow to repeat a number for each of three colours
            weight += share
    return total / cv2.merge([weight] * 3)


def sharpening(face_px: float) -> float:
    return SHARPENING * float(np.clip(2 - face_px / 32, 0, 1))


def shift_add(views: list[View]) -> np.ndarray:
    """The registered mean, with the lens's blur partly undone by an unsharp mask. A large face needs none."""
    face, face_px = _coarse_mean(views), views[0].face_px
    if amount := sharpening(face_px):
        pixel = geometry.FACE_WIDTH / face_px * len(face) / geometry.FACE_SIDE
        soft = cv2.GaussianBlur(face, (0, 0), SHARPENING_PX * pixel, borderType=cv2.BORDER_REPLICATE)
        face = cv2.addWeighted(face, 1 + amount, soft, -amount, 0)
    return _enlarged(face)
