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

LINGER_S = 0.5
"""A blur begins this long before a face is found and stays this long after, since it shows before and after."""
FINE_SEARCHES_PER_S, COARSE_PX = 10, 32
"""Faces this wide are looked for in every frame, and smaller ones so often."""
MARGIN = 0.3
"""Of a face's size. The blurs of two fine searches then meet, up to a speed of 16 face widths a second."""


class _Face(NamedTuple):
    box: np.ndarray
    seen_s: float
    was_named: bool


def with_unnamed_faces(
    frames: Iterable[Frame],
    named_at: Callable[[float], np.ndarray],
    search_for: Callable[[float], Search],
    min_face: float,
) -> Iterator[tuple[Frame, list[np.ndarray]]]:
    """Each frame with the boxes to blur. Frames wait a while, for faces that are found only in later ones."""
    fine, coarse, faces = search_for(min(min_face, 8)), search_for(COARSE_PX), list[_Face]()
    waiting: deque[tuple[Frame, np.ndarray, list[np.ndarray]]] = deque()
    for frame, is_due in _with_turns(frames):
        named, known = named_at(frame.time_s), [face.box for face in faces]
        faces = _still_there(fine if is_due else coarse, frame, faces, named)
        boxes = [face.box for face in faces if not face.was_named]
        if fresh := _apart_from(boxes, known):
            for _, named_then, boxes_then in waiting:
                boxes_then += _apart_from(fresh, named_then)
        waiting.append((frame, named, _apart_from(boxes, named)))
        while frame.time_s - waiting[0][0].time_s >= LINGER_S:
            yield waiting.popleft()[::2]
    yield from (each[::2] for each in waiting)


def _with_turns(frames: Iterable[Frame]) -> Iterator[tuple[Frame, bool]]:
    """Whether each frame is due a fine search. The last one always is."""
    for _, group in itertools.groupby(frames, lambda frame: math.ceil(frame.time_s * FINE_SEARCHES_PER_S - 1e-3)):
        *between, last = group
        yield from ((frame, False) for frame in between)
        yield last, True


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
