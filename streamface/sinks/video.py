"""The recording again, with boxes, names and verdicts, and with every face that is not a match blurred."""

import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

import av
import cv2
import numpy as np

from streamface import geometry
from streamface.errors import OutputError, UsageError
from streamface.events import Event, SourceEvent, TrackEvent
from streamface.files import Draft
from streamface.ingest.frames import Frame
from streamface.ingest.recordings import Recording
from streamface.sinks.labels import font_for, label
from streamface.sinks.sink import Run
from streamface.tracking.search import Search

COLOURS_BGR = {"match": (60, 140, 20), "unknown": (110, 100, 90), "inconclusive": (10, 110, 190)}
TICKS_PER_S = 90_000
LINGER_S = 0.5
"""A blur begins this long before its track and stays this long after, since a face is seen before it is found."""


@dataclass(frozen=True)
class _Mark:
    event: TrackEvent
    path: np.ndarray

    def box_at(self, time_s: float) -> np.ndarray:
        return np.array([np.interp(time_s, self.path[:, 1], self.path[:, column]) for column in range(2, 6)])

    def is_seen(self, time_s: float) -> bool:
        return bool(abs(self.path[:, 1] - time_s).min() < 0.11)

    @property
    def text(self) -> str:
        person = self.event.person
        return person if person and font_for(person) else f"#{self.event.track} {self.event.verdict}"


class VideoSink:
    """A verdict is known only when its track ends, so the video is drawn in a second reading."""

    def __init__(self, run: Run) -> None:
        feed = run.sources[0].feed
        assert run.settings.annotate and isinstance(feed, Recording)
        if run.settings.annotate.suffix.lower() not in (".mp4", ".m4v", ".mov"):
            raise UsageError(f"--annotate writes MP4: call it {run.settings.annotate.stem}.mp4")
        self._run, self._feed, self._draft = run, feed, Draft(run.settings.annotate)
        self._marks: list[_Mark] = []
        self._frames = 0
        self.close = self._draft.discard

    def write(self, event: Event) -> None:
        if isinstance(event, TrackEvent) and event.path is not None:
            self._marks.append(_Mark(replace(event, pictures=None), event.path))
        elif isinstance(event, SourceEvent):
            self._frames = event.frames

    def finish(self) -> None:
        if not self._frames:
            return
        try:
            with av.open(str(self._draft.path), "w", "mp4", options={"movflags": "+faststart"}) as container:
                stream = container.add_stream("libx264", options={"crf": "20", "preset": "veryfast", "bf": "0"})
                stream.codec_context.pix_fmt, stream.time_base = "yuv420p", Fraction(1, TICKS_PER_S)
                stream.codec_context.time_base = stream.time_base
                stream.codec_context.colorspace = 6  # BT.601, which PyAV converts to; a browser would guess by size
                for count, (time_s, image) in enumerate(self._pictures()):
                    if count == 0:
                        stream.codec_context.height, stream.codec_context.width = (
                            side + side % 2 for side in image.shape[:2]
                        )
                    picture = av.VideoFrame.from_ndarray(image, format="bgr24").reformat(
                        stream.codec_context.width, stream.codec_context.height, "yuv420p"
                    )
                    picture.pts, picture.time_base = round((time_s - self._feed.from_s) * TICKS_PER_S), stream.time_base
                    container.mux(stream.encode(picture))
                    self._run.observer.step("Drawing the video", count + 1, self._frames)
                container.mux(stream.encode())
        except (av.FFmpegError, OSError) as error:
            raise OutputError(f"cannot write {self._draft.final}: {error.strerror}") from error
        self._draft.publish()

    def _pictures(self) -> Iterator[tuple[float, np.ndarray]]:
        assert self._run.search
        # Blurring looks for faces afresh in every frame, everywhere: those in an ignored region are private too.
        search = self._run.search(min(self._run.settings.min_face, 8))
        waiting, current = deque(sorted(self._marks, key=lambda mark: mark.event.start_s)), []
        strays: list[tuple[float, np.ndarray]] = []
        frames = (item for item in self._feed.read(threading.Event()) if isinstance(item, Frame))
        for _, frame in zip(range(self._frames), frames, strict=False):
            time_s, image = frame.time_s, frame.bgr()
            while waiting and waiting[0].event.start_s - LINGER_S <= time_s:
                current.append(waiting.popleft())
            current = [mark for mark in current if time_s <= mark.event.end_s + LINGER_S]
            seen = [mark for mark in current if mark.is_seen(time_s)]
            if self._run.settings.blur:
                strays = _still_there(search, frame, strays)
                named = np.array([mark.box_at(time_s) for mark in seen if mark.event.person]).reshape(-1, 4)
                others = [mark.box_at(time_s) for mark in current if not mark.event.person]
                image = _blurred(image, others + [box for _, box in strays if not _is_among(box, named)], named)
            for mark in sorted(seen, key=lambda mark: bool(mark.event.person)):  # names go on top
                _draw(image, mark.box_at(time_s), mark.text, COLOURS_BGR[mark.event.verdict])
            yield time_s, image


def _still_there(
    search: Search, frame: Frame, strays: list[tuple[float, np.ndarray]]
) -> list[tuple[float, np.ndarray]]:
    """The faces in a frame, each with when it was last detected. One that holds still is looked at again, closely."""
    boxes = list(search(frame, may_rest=False).boxes_xywh)
    kept = []
    for seen_s, box in strays:
        if not _is_among(box, np.reshape(boxes, (-1, 4))):
            if frame.time_s - seen_s < LINGER_S:
                kept.append((seen_s, box))
            else:
                boxes += [
                    near
                    for near in search.around(frame, box).boxes_xywh
                    if not _is_among(near, np.reshape(boxes, (-1, 4)))
                ]
    return kept + [(frame.time_s, box) for box in boxes]


def _is_among(box: np.ndarray, boxes: np.ndarray) -> bool:
    return bool((geometry.overlaps(box[None], boxes) > 0.6).any())


def _region(box: np.ndarray, margin: float) -> tuple[slice, slice]:
    x, y, width, height = box
    return np.s_[
        max(0, round(y - margin * height)) : max(0, round(y + (1 + margin) * height)),
        max(0, round(x - margin * width)) : max(0, round(x + (1 + margin) * width)),
    ]


def _blurred(image: np.ndarray, boxes: list[np.ndarray], named: np.ndarray) -> np.ndarray:
    """Each head is brought down to a few pixels, fewer than even this product could name anyone from."""
    out = image.copy()
    for box in boxes:
        if (head := image[_region(box, 0.3)]).size:
            out[_region(box, 0.3)] = cv2.resize(
                cv2.resize(head, (3, 3), interpolation=cv2.INTER_AREA), head.shape[1::-1]
            )
    for box in named:  # a margin may have covered a named face, but another's own box stays covered
        if not (geometry.overlaps(box[None], np.reshape(boxes, (-1, 4))) > 0).any():
            out[_region(box, 0)] = image[_region(box, 0)]
    return out


def _draw(image: np.ndarray, box: np.ndarray, text: str, colour: tuple[int, int, int]) -> None:
    rows, columns = _region(box, 0.12)
    cv2.rectangle(image, (columns.start, rows.start), (columns.stop, rows.stop), colour, max(1, len(image) // 400))
    tag = label(text, max(14, len(image) // 36), colour)[: len(image), : image.shape[1]]
    top, left = (
        int(np.clip(rows.start - len(tag), 0, len(image) - len(tag))),
        min(columns.start, image.shape[1] - tag.shape[1]),
    )
    image[top : top + len(tag), left : left + tag.shape[1]] = tag
