"""From a window to a glimpse of the face: register, refine the pose, reconstruct, embed."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from streamface import geometry
from streamface.models.aligner import Aligner
from streamface.models.embedder import Embedder
from streamface.reconstruction import Reconstructor
from streamface.reconstruction.imaging import View
from streamface.registration.warps import register
from streamface.tracking.windows import Patch, Window

MIN_PRESENCE = 0.3
MOST_TURNS, LEVEL_RAD = 3, 0.1
MOST_SHIFT = 0.4
"""In face widths. An aligner that goes further from the box has left a half-hidden face for its neighbour."""


@dataclass(frozen=True)
class Glimpse:
    """A reconstructed face, the small network's vector for it, and the camera's patch at the window's middle."""

    face: np.ndarray
    vector: np.ndarray
    frames: int
    patch: Patch


def registered_views(window: Window, aligner: Aligner) -> list[View]:
    """The frames that registered, the middle one first, all at one refined pose. Empty if the aligner sees no face."""
    middle = window.middle
    others = [patch for patch in window.patches if patch is not middle]
    images, moves, masks = [middle.image], [np.eye(2, 3)], [None]
    if others:
        for image, move, mask in _register(middle, others):
            images.append(image)
            moves.append(move)
            masks.append(mask)  # type: ignore[arg-type]
    pose = _levelled(middle, aligner)
    # Each frame has its own noise, so the aligner's last look is at the mean of several.
    asked = slice(None, None, 2) if len(images) > 3 else slice(None)
    pose, presence, _ = aligner(images[asked], [geometry.compose(move, pose) for move in moves[asked]])
    shift_px = math.dist(geometry.apply(pose, geometry.FACE_CENTRE_XY), [(len(middle.image) - 1) / 2] * 2)
    if presence < MIN_PRESENCE or shift_px > MOST_SHIFT * geometry.FACE_WIDTH * geometry.scale_of(pose):
        return []
    return [
        View(image, geometry.compose(move, pose), mask) for image, move, mask in zip(images, moves, masks, strict=True)
    ]


def _levelled(patch: Patch, aligner: Aligner) -> np.ndarray:
    """A small face's rough pose is upright, and one correction takes it only part of the way to a tilted head's."""
    pose = patch.pose
    for _turn in range(MOST_TURNS):
        pose, _, turn_rad = aligner([patch.image], [pose])
        if abs(turn_rad) < LEVEL_RAD:
            break
    return pose


def _register(middle: Patch, others: list[Patch]) -> list[tuple[np.ndarray, np.ndarray, np.ndarray | None]]:
    side, face_px = len(middle.image), middle.box_xywh[2]
    margin = max(0, (side - max(16, round(1.5 * face_px))) // 2)
    inner = np.s_[margin : side - margin, margin : side - margin]
    grey = np.array([cv2.cvtColor(patch.image[inner], cv2.COLOR_BGR2GRAY) for patch in (middle, *others)])
    inward, outward = (geometry.similarity(shift_xy=(sign * margin, sign * margin)) for sign in (-1, 1))
    found = []
    for patch, warp in zip(others, register(grey[0], grey[1:], face_px=face_px), strict=True):
        if warp.registered:
            mask = None
            if not warp.fits.all():
                misfits = (~warp.fits).view(np.uint8)
                mask = (
                    cv2.warpAffine(
                        misfits, geometry.compose(outward, warp.matrix), (side, side), flags=cv2.INTER_NEAREST
                    )
                    == 0
                )
            found.append((patch.image, geometry.compose(outward, geometry.compose(warp.matrix, inward)), mask))
    return found


def glimpse(views: list[View], window: Window, reconstructor: Reconstructor, small: Embedder) -> Glimpse:
    """A face and its mirror image have the same identity but other errors, so a track's windows take turns."""
    face = reconstructor(views)
    return Glimpse(face, small((face[:, ::-1] if window.number % 2 else face)[None])[0], len(views), window.middle)
