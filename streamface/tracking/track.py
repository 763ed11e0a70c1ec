"""One face from frame to frame: its motion model, and following it between searches by its looks."""

import math
from collections.abc import Iterable

import cv2
import numpy as np

from streamface import geometry
from streamface.ingest.frames import Frame
from streamface.ingest.layouts import resized

Found = tuple[np.ndarray, float]
"""The corner of a face's box, and its likeness up to 1."""

TEMPLATE_PX = 14
PATIENCE_S, STILL_PATIENCE_S = 1.5, 30.0
UNCONFIRMED_S = 0.9
"""How long a moving face is followed without the detector's word that it is still a face."""
NEIGHBOUR_LIKENESS = 0.65
BREAK_S = 0.12
"""A face that was out of sight for longer may have been replaced by another."""
FASTEST_WIDTHS_PER_S, SWERVE_WIDTHS_PER_S, LONGEST_LEAP_WIDTHS = 40, 10, 16
"""A sprinter's or a cyclist's pace, and how much a walker's can change from one frame to the next."""
SWERVED_LIKENESS, LEAP_MARGIN = 0.8, 0.1


def rough_pose(box_xywh: np.ndarray, landmarks_xy: np.ndarray) -> np.ndarray:
    """From the landmarks; or from the box, where the face is too small for its landmarks to mean much."""
    if box_xywh[2] >= 20:
        return geometry.pose_of(landmarks_xy)
    scale = math.sqrt(box_xywh[2] * box_xywh[3] / (geometry.FACE_WIDTH * geometry.FACE_HEIGHT))
    return geometry.similarity(scale, 0, geometry.centres(box_xywh) - 0.5 - geometry.FACE_CENTRE_XY * scale)


def _shift(xy: np.ndarray) -> np.ndarray:
    return np.outer(xy, (0, 0, 1))


class Track:
    """`box` is where the face was last seen, at `seen_s`; `velocity` is in pixels a second.

    It has been followed without a break from `followed_since_s`.
    """

    def __init__(self, number: int, frame: Frame, box_xywh: np.ndarray, landmarks_xy: np.ndarray, score: float) -> None:
        self.number = number
        self.velocity, self.box, self.seen_s, self.seen_index = np.zeros(2), box_xywh, frame.time_s, frame.index
        self.detections, self.best_score, self.followed_since_s = 0, 0.0, frame.time_s
        self._moves, self._rest_xy, self._rest_since_s = 0, box_xywh[:2], frame.time_s
        self.detect(frame, box_xywh, landmarks_xy, score)

    @property
    def pose(self) -> np.ndarray:
        return self.pose_at(self.box[:2])

    def pose_at(self, corner_xy: np.ndarray) -> np.ndarray:
        return self._pose + _shift(corner_xy)

    @property
    def still_for_s(self) -> float:
        return self.seen_s - self._rest_since_s

    def has_expired(self, time_s: float) -> bool:
        """A face that stood still is waited for longer, so that a poster stays one track as people pass it."""
        return time_s - self.seen_s > min(max(PATIENCE_S, self.still_for_s - 3), STILL_PATIENCE_S)

    def expected(self, time_s: float) -> np.ndarray:
        x, y = self.velocity * min(time_s - self.seen_s, 1.0)
        return np.add(self.box, (x, y, 0, 0))

    def reach_px(self, time_s: float) -> float:
        """How far from its expected place the face could be."""
        unseen_s = min(time_s - self.seen_s, PATIENCE_S)
        return self.box[2] * (0.6 + unseen_s * (1.2 if self._moves else 8)) + 0.4 * unseen_s * math.hypot(
            *self.velocity
        )

    def detect(self, frame: Frame, box_xywh: np.ndarray, landmarks_xy: np.ndarray, score: float) -> None:
        """Takes the detector's box, and learns the face's looks afresh."""
        if self.detections and self.seen_index != frame.index:
            self.move(frame, geometry.centres(box_xywh) - self.box[2:] / 2)
        self.box, self.detected_s = box_xywh, frame.time_s
        self.detections, self.best_score = self.detections + 1, max(self.best_score, score)
        self._pose = rough_pose(box_xywh, landmarks_xy) - _shift(box_xywh[:2])
        self._step = max(1, round(box_xywh[2] / TEMPLATE_PX))
        self._shape = [max(3, round(side / self._step)) for side in box_xywh[2:]]
        self._template = self._view(frame, box_xywh[:2], 0).copy()
        self._contrast = cv2.meanStdDev(self._template)[1].item() + 2
        self._residue = box_xywh[:2] - box_xywh[:2].round()

    def move(self, frame: Frame, corner_xy: np.ndarray) -> None:
        """An alpha-beta filter that trusts the measured place, and smooths only the velocity."""
        elapsed_s = max(frame.time_s - self.seen_s, 1e-3)
        if elapsed_s > BREAK_S:
            self.followed_since_s = frame.time_s
        self._moves += 1
        gain = max(1 / self._moves, 1 - math.exp(-elapsed_s / 0.2))
        self.velocity = self.velocity + gain * ((corner_xy - self.box[:2]) / elapsed_s - self.velocity)
        self.box, self.seen_s, self.seen_index = np.concatenate([corner_xy, self.box[2:]]), frame.time_s, frame.index
        if math.dist(corner_xy, self._rest_xy) > 0.3 * self.box[2]:
            self._rest_xy, self._rest_since_s = corner_xy, frame.time_s

    def find(self, frame: Frame) -> Found | None:
        """The face in this frame, near where it is expected; None if it is not to be seen there."""
        is_unconfirmed = frame.time_s - self.detected_s > UNCONFIRMED_S
        expected = self.expected(frame.time_s)
        x, y = geometry.centres(expected)
        if (is_unconfirmed and self.still_for_s < UNCONFIRMED_S) or not (
            0 <= x < frame.size[0] and 0 <= y < frame.size[1]
        ):
            return None
        corner_xy, likeness = self.match(frame, expected[:2], min(self.reach_px(frame.time_s) * 0.7, 1.5 * self.box[2]))
        needed = (
            0.85
            if frame.time_s - self.detected_s > 0.7 * UNCONFIRMED_S
            else NEIGHBOUR_LIKENESS
            if frame.index == self.seen_index + 1
            else 0.75
        )
        return (corner_xy, likeness) if likeness > needed else None

    def leap(self, frame: Frame, before: Frame, near: Found | None) -> Found | None:
        """A far likelier place than the `near` one, if the face was not already there in the frame `before`.

        A new face's pace is unknown, and any face can start, stop or be jolted with the camera.
        """
        pace, needed = (
            (SWERVE_WIDTHS_PER_S, SWERVED_LIKENESS) if self._moves else (FASTEST_WIDTHS_PER_S, NEIGHBOUR_LIKENESS)
        )
        needed = max(needed, near[1] + LEAP_MARGIN if near else 0)
        is_followed = self.seen_index == before.index and self.seen_s - self.detected_s <= UNCONFIRMED_S
        if not is_followed or needed > 1 - LEAP_MARGIN / 2:
            return None
        start_xy = self.expected(frame.time_s)[:2]
        reach_px = min(1 + pace * (frame.time_s - self.seen_s), LONGEST_LEAP_WIDTHS) * self.box[2]
        if reach_px > max(frame.size) / 2:
            start_xy, reach_px = (frame.size - self.box[2:]) / 2, max(frame.size) / 2
        corner_xy, likeness = self.match(frame, start_xy, reach_px)
        is_new = likeness > needed and likeness > self.match(before, corner_xy, 0.5 * self.box[2])[1] + LEAP_MARGIN
        return (corner_xy, likeness) if is_new else None

    def trace_back(self, frames: Iterable[Frame]) -> list[tuple[Frame, np.ndarray]]:
        """Those of the frames just gone, latest first, that already showed this new face, with its corner in each."""
        corner_xy, seen = self.box[:2], []
        for frame in frames:
            corner_xy, likeness = self.match(frame, corner_xy, 0.5 * self.box[2])
            if likeness <= NEIGHBOUR_LIKENESS:
                break
            seen.append((frame, corner_xy))
        return seen

    def match(self, frame: Frame, corner_xy: np.ndarray, reach_px: float) -> Found:
        """The best place near a corner, by normalised correlation with the face as last detected."""
        margin = max(2, round(reach_px / self._step))
        view = self._view(frame, corner_xy, margin)
        _, likeness, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(view, self._template, cv2.TM_CCOEFF_NORMED))
        # Correlation is blind to contrast, and would take the faint shading of a wall for a face.
        contrast = (cv2.meanStdDev(view[y : y + self._shape[1], x : x + self._shape[0]])[1].item() + 2) / self._contrast
        likeness *= min(1, 1.4 * contrast, 1.4 / contrast)
        return corner_xy.round() + self._residue + ((x - margin) * self._step, (y - margin) * self._step), likeness

    def _view(self, frame: Frame, corner_xy: np.ndarray, margin: int) -> np.ndarray:
        step, (columns, rows) = self._step, (side + 2 * margin for side in self._shape)
        left, top = round(corner_xy[0]) - margin * step, round(corner_xy[1]) - margin * step
        return resized(frame.grey(left, top, columns * step, rows * step), (columns, rows))
