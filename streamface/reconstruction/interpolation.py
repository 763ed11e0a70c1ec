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
    # The camera holds no detail that a grid three times as fine as its pixels would lose.
    side = int(np.clip(round(3 * geometry.FACE_SIDE * geometry.scale_of(views[0].pose)), 16, geometry.FACE_SIDE))
    total, weight = np.zeros((side, side, 3), np.float32), np.zeros((side, side, 1), np.float32)
    for view in views:
        to_image = geometry.compose(view.pose, geometry.grid(side))
        picture = geometry.sample(view.image.astype(np.float32), to_image, side)
        if view.fits is None:
            total += picture
            weight += 1
        else:
            share = geometry.sample(view.fits.astype(np.float32), to_image, side, enlarging=cv2.INTER_LINEAR)[..., None]
            total += picture * share
            weight += share
    face = cv2.resize(total / weight, (geometry.FACE_SIDE,) * 2, interpolation=cv2.INTER_CUBIC)
    return face.clip(0, 255)


def sharpening(face_px: float) -> float:
    return SHARPENING * float(np.clip(2 - face_px / 32, 0, 1))


def shift_add(views: list[View]) -> np.ndarray:
    """The registered mean, with the lens's blur partly undone by an unsharp mask. A large face needs none."""
    face, face_px = registered_mean(views), views[0].face_px
    amount = sharpening(face_px)
    if not amount:
        return face
    soft = cv2.GaussianBlur(
        face, (0, 0), SHARPENING_PX * geometry.FACE_WIDTH / face_px, borderType=cv2.BORDER_REPLICATE
    )
    return cv2.addWeighted(face, 1 + amount, soft, -amount, 0).clip(0, 255)
