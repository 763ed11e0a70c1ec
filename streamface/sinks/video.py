"""The recording again, with boxes, names and verdicts, and with every face that is not a match blurred."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice

import av
import cv2
import numpy as np

from streamface.errors import OutputError, UsageError
from streamface.events import Event, SourceEvent, TrackEvent
from streamface.files import Draft
from streamface.ingest.frames import Frame
from streamface.ingest.layouts import resized
from streamface.ingest.recordings import Recording
from streamface.sinks.blurring import LINGER_S, blurred, region, with_unnamed_faces
from streamface.sinks.labels import font_for, label
from streamface.sinks.overwriting import ANNOTATED
from streamface.sinks.sink import Run
from streamface.threads import ahead

COLOURS_BGR = {"match": (60, 140, 20), "unknown": (110, 100, 90), "inconclusive": (10, 110, 190)}
TICKS_PER_S = 90_000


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


class _Marks:
    def __init__(self, marks: list[_Mark]) -> None:
        self._marks = sorted(marks, key=lambda mark: mark.event.start_s)
        self._spans_s = np.reshape([(mark.event.start_s, mark.event.end_s) for mark in self._marks], (-1, 2))

    def near(self, time_s: float) -> list[_Mark]:
        starts_s, ends_s = self._spans_s.T
        return [
            self._marks[row] for row in np.flatnonzero((starts_s - LINGER_S <= time_s) & (time_s <= ends_s + LINGER_S))
        ]

    def seen(self, time_s: float) -> list[_Mark]:
        return [mark for mark in self.near(time_s) if mark.is_seen(time_s)]

    def named_boxes(self, time_s: float) -> np.ndarray:
        return np.reshape([mark.box_at(time_s) for mark in self.seen(time_s) if mark.event.person], (-1, 4))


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
                container.metadata["comment"] = ANNOTATED
                stream = container.add_stream("libx264", options={"crf": "20", "preset": "veryfast", "bf": "0"})
                stream.codec_context.pix_fmt, stream.time_base = "yuv420p", Fraction(1, TICKS_PER_S)
                stream.codec_context.time_base = stream.time_base
                stream.codec_context.colorspace = 6  # BT.601, which OpenCV converts to; a browser would guess by size
                for count, (time_s, image) in enumerate(self._pictures()):
                    if count == 0:
                        stream.codec_context.height, stream.codec_context.width = (
                            side + side % 2 for side in image.shape[:2]
                        )
                    fitted = resized(image, (stream.codec_context.width, stream.codec_context.height))
                    planes: np.ndarray = cv2.cvtColor(fitted, cv2.COLOR_BGR2YUV_I420)  # far quicker than PyAV's
                    picture = av.VideoFrame.from_ndarray(planes, format="yuv420p")
                    picture.pts, picture.time_base = round((time_s - self._feed.from_s) * TICKS_PER_S), stream.time_base
                    container.mux(stream.encode(picture))
                    self._run.observer.step("Drawing the video", count + 1, self._frames)
                container.mux(stream.encode())
        except (av.FFmpegError, OSError) as error:
            raise OutputError(f"cannot write {self._draft.final}: {error.strerror}") from error
        self._draft.publish()

    def _pictures(self) -> Iterator[tuple[float, np.ndarray]]:
        marks = _Marks(self._marks)
        for frame, strays in ahead(self._frames_with_strays(marks), 4):
            time_s, image = frame.time_s, frame.bgr()
            if self._run.settings.blur:
                others = [mark.box_at(time_s) for mark in marks.near(time_s) if not mark.event.person]
                image = blurred(image, others + strays, marks.named_boxes(time_s))
            for mark in sorted(marks.seen(time_s), key=lambda mark: bool(mark.event.person)):  # names go on top
                _draw(image, mark.box_at(time_s), mark.text, COLOURS_BGR[mark.event.verdict])
            yield time_s, image

    def _frames_with_strays(self, marks: _Marks) -> Iterator[tuple[Frame, list[np.ndarray]]]:
        run = self._run
        assert run.search
        frames = islice((item for item in self._feed.read(threading.Event()) if isinstance(item, Frame)), self._frames)
        if run.settings.blur:
            return with_unnamed_faces(frames, marks.named_boxes, run.search, run.settings.min_face)
        return ((frame, []) for frame in frames)


def _draw(image: np.ndarray, box: np.ndarray, text: str, colour: tuple[int, int, int]) -> None:
    rows, columns = region(box, 0.12)
    cv2.rectangle(image, (columns.start, rows.start), (columns.stop, rows.stop), colour, max(1, len(image) // 400))
    tag = label(text, max(14, len(image) // 36), colour)[: len(image), : image.shape[1]]
    top, left = (
        int(np.clip(rows.start - len(tag), 0, len(image) - len(tag))),
        min(columns.start, image.shape[1] - tag.shape[1]),
    )
    image[top : top + len(tag), left : left + tag.shape[1]] = tag
