"""Hides every face that is not a match, tracked or not: those in an ignored region are private too."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from streamface import geometry
from streamface.ingest.frames import Frame
from streamface.tracking.search import Search
from streamface.tracking.track import FASTEST_WIDTHS_PER_S

LINGER_S = 0.5
"""A blur begins this long before a face is found and stays this long after, since it shows before and after."""
FINE_SEARCHES_PER_S, COARSE_PX = 10, 32
"""Faces this wide are looked for in every frame, and smaller ones so often."""
MARGIN, MEETING_WIDTHS = 0.3, 1.4
"""Of a face's size. The blurs of two fine searches meet if the face has moved no further than the second."""


class _Face(NamedTuple):
    box: np.ndarray
    seen_s: float
    was_named: bool


class _Waiting(NamedTuple):
    frame: Frame
    named: np.ndarray
    boxes: list[np.ndarray]


def with_unnamed_faces(
    frames: Iterable[Frame],
    named_at: Callable[[float], np.ndarray],
    search_for: Callable[[float], Search],
    min_face: float,
) -> Iterator[tuple[Frame, list[np.ndarray]]]:
    """Each frame with the boxes to blur. Frames wait a while, for faces that are found only in later ones."""
    fine, coarse, faces = search_for(min(min_face, 8)), search_for(COARSE_PX), list[_Face]()
    waiting, found = deque[_Waiting](), list[_Face]()
    for turn in _turns(frames):
        for frame in turn:
            named, known = named_at(frame.time_s), [face.box for face in faces]
            faces = _still_there(fine if frame is turn[-1] else coarse, frame, faces, named)
            boxes = [face.box for face in faces if not face.was_named]
            if fresh := _apart_from(boxes, known):
                for earlier in waiting:
                    earlier.boxes.extend(_apart_from(fresh, earlier.named))
            waiting.append(_Waiting(frame, named, _apart_from(boxes, named)))
        before, found = found, [face for face in faces if face.seen_s == frame.time_s and not face.was_named]
        for face in (*_far_from(before, found), *_far_from(found, before)):
            _chase(face, fine, list(waiting)[-len(turn) : -1])
        while frame.time_s - waiting[0].frame.time_s >= LINGER_S:
            yield waiting.popleft()[::2]
    yield from (each[::2] for each in waiting)


def _turns(frames: Iterable[Frame]) -> Iterator[list[Frame]]:
    """The frames in runs, of which each one's last is due a fine search."""
    groups = itertools.groupby(frames, lambda frame: math.ceil(frame.time_s * FINE_SEARCHES_PER_S - 1e-3))
    return (list(group) for _, group in groups)


def _far_from(faces: list[_Face], others: list[_Face]) -> Iterator[_Face]:
    centres_xy = geometry.centres(np.reshape([other.box for other in others], (-1, 4)))
    for face in faces:
        if (np.linalg.norm(centres_xy - geometry.centres(face.box), axis=1) > MEETING_WIDTHS * face.box[2]).all():
            yield face


def _chase(face: _Face, search: Search, between: list[_Waiting]) -> None:
    """A face that came, went or ran between two fine searches is looked for in each frame that they left out."""
    for frame, named, boxes in between:
        moved_widths = FASTEST_WIDTHS_PER_S * abs(frame.time_s - face.seen_s)
        boxes += _apart_from(search.around(frame, face.box, moved_widths=moved_widths).boxes_xywh, named)


def _still_there(search: Search, frame: Frame, faces: list[_Face], named: np.ndarray) -> list[_Face]:
    """A search sees only what has changed, so a face that holds still is looked at again, closely."""
    boxes, kept = list(search(frame, may_rest=False).boxes_xywh), []
    for face in faces:
        if _is_among(face.box, boxes):
            continue
        if frame.time_s - face.seen_s < LINGER_S:
            kept.append(face)
        else:
            boxes += _apart_from(search.around(frame, face.box).boxes_xywh, boxes)
    return kept + [_Face(box, frame.time_s, _is_among(box, named)) for box in boxes]


def _is_among(box: np.ndarray, boxes: np.ndarray | list[np.ndarray]) -> bool:
    return bool((geometry.overlaps(box[None], np.reshape(boxes, (-1, 4))) > 0.6).any())


def _apart_from(boxes: Iterable[np.ndarray], others: np.ndarray | list[np.ndarray]) -> list[np.ndarray]:
    return [box for box in boxes if not _is_among(box, others)]


def region(box: np.ndarray, margin: float) -> tuple[slice, slice]:
    x, y, width, height = box
    return np.s_[
        max(0, round(y - margin * height)) : max(0, round(y + (1 + margin) * height)),
        max(0, round(x - margin * width)) : max(0, round(x + (1 + margin) * width)),
    ]


def blurred(image: np.ndarray, boxes: list[np.ndarray], named: np.ndarray) -> np.ndarray:
    """Each head is brought down to a few pixels, fewer than even this product could name anyone from."""
    out = image.copy()
    for box in boxes:
        if (head := out[region(box, MARGIN)]).size:
            out[region(box, MARGIN)] = cv2.resize(
                cv2.resize(head, (3, 3), interpolation=cv2.INTER_AREA), head.shape[1::-1]
            )
    for box in named:  # a margin may have covered a named face, but another's own box stays covered
        if not (geometry.overlaps(box[None], np.reshape(boxes, (-1, 4))) > 0).any():
            out[region(box, 0)] = image[region(box, 0)]
    return out
