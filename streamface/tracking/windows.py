"""Cuts a track into windows: the camera's own pixels around the face, in a few neighbouring frames."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from streamface import geometry
from streamface.ingest.fields import rewoven
from streamface.ingest.frames import WINDOW_FRAMES, Frame
from streamface.tracking.track import Track

LARGE_FACE_PX = 44
"""From this width one frame is a window: a head's own turning then blurs more than further frames add."""
PATCH_WIDTHS = 2.2
EAGER_WINDOWS, REST_S, LARGE_REST_S, GROWTH = 4, 0.4, 0.15, 1.2
"""After a track's first few windows, another begins only after a rest, or when the face has grown."""


@dataclass(frozen=True)
class Patch:
    """A BGR square around a face, the face's rough pose in it, and the face's box in the frame."""

    image: np.ndarray
    pose: np.ndarray
    box_xywh: np.ndarray
    time_s: float
    wall_time: datetime | None

    @property
    def head(self) -> np.ndarray:
        """The middle of the image: the head, without whoever stands beside it."""
        side, margin = len(self.image), round(len(self.image) / 7)
        return self.image[margin : side - margin, margin : side - margin]


@dataclass(frozen=True)
class Window:
    """Patches of one size from neighbouring frames, each centred on the face.

    A track's windows have a `number` from 0. So many of the first one's patches are from `before` the track.
    """

    track: int
    patches: tuple[Patch, ...]
    number: int = 0
    before: int = 0
    followed_since_s: float = -math.inf

    @property
    def middle(self) -> Patch:
        return self.patches[max(len(self.patches) // 2, self.before)]


def cut_patch(frame: Frame, box_xywh: np.ndarray, pose: np.ndarray, width_px: float) -> Patch:
    """A patch sized for a face `width_px` wide.

    One that is far larger than an aligned face is shrunk a whole number of times.
    """
    shrink = max(1, int(width_px / geometry.FACE_WIDTH))
    side = max(24, math.ceil(PATCH_WIDTHS * width_px / shrink))
    left, top = (round(value - side * shrink / 2) for value in geometry.centres(box_xywh).tolist())
    (width, height), grain = frame.size, 2 * shrink
    x0, y0 = (max(0, min(value, limit - grain)) // grain * grain for value, limit in ((left, width), (top, height)))
    x1, y1 = (
        start + grain * max(1, min(-((start - value - side * shrink) // grain), (limit - start) // grain))
        for start, value, limit in ((x0, left, width), (y0, top, height))
    )
    x, y = (left - x0) // shrink, (top - y0) // shrink
    image = geometry.cut(frame.bgr(x0, y0, x1, y1, zoom=1 / shrink, mend=rewoven), x, y, side, side)
    to_frame = geometry.grid(side, side * shrink, x0 + x * shrink, y0 + y * shrink)
    return Patch(image, geometry.compose(geometry.invert(to_frame), pose), box_xywh, frame.time_s, frame.wall_time)


class Windower:
    """Gathers the windows of a new track.

    Searches are frames apart, so its first window begins in the frames just `gone`, which come latest first.
    """

    def __init__(self, track: Track, gone: Iterable[Frame]) -> None:
        self._count, self._width_px, self._last_s = 0, track.box[2], -math.inf
        self._patches = [
            cut_patch(frame, np.concatenate([corner_xy, track.box[2:]]), track.pose_at(corner_xy), self._width_px)
            for frame, corner_xy in reversed(track.trace_back(gone if self._width_px < LARGE_FACE_PX else ()))
        ]
        self._before = len(self._patches)

    def add(self, track: Track, frame: Frame) -> Window | None:
        """Takes a frame in which the track was seen, and gives a window if that completes one."""
        if not self._patches:
            rest_s = REST_S if self._count >= EAGER_WINDOWS else LARGE_REST_S if track.box[2] >= LARGE_FACE_PX else 0
            rest_s = max(rest_s, min(track.still_for_s / 5, 2) if self._count >= EAGER_WINDOWS else 0)
            if frame.time_s < self._last_s + rest_s and track.box[2] < GROWTH * self._width_px:
                return None
            self._width_px = track.box[2]
        self._patches.append(cut_patch(frame, track.box, track.pose, self._width_px))
        self._last_s = frame.time_s
        return self.flush(track) if len(self._patches) == WINDOW_FRAMES or self._width_px >= LARGE_FACE_PX else None

    def flush(self, track: Track) -> Window | None:
        """The frames gathered so far, when the next one will not be their neighbour."""
        if not self._patches:
            return None
        window = Window(track.number, tuple(self._patches), self._count, self._before, track.followed_since_s)
        self._patches, self._before, self._count = [], 0, self._count + 1
        return window
