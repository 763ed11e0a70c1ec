"""Reads a recording or a still, in whole or in part."""

import itertools
import math
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

import av

from streamface.errors import SourceError
from streamface.events import SourceEvent
from streamface.ingest import photos
from streamface.ingest.decoding import Decoder, video_stream, video_streams
from streamface.ingest.frames import Frame
from streamface.ingest.shapes import Declared, Shape
from streamface.threads import cores

_NO_DECODING = {"codec_whitelist": "none"}  # opening a file would otherwise decode a frame of each stream
PART_S = 5.0, 120.0
_SURE_TO_SEEK = ("mov", "matroska", "flv")
"""Containers with an index and steady times. Others may restart their clock, so only reading tells the true time."""


@dataclass(frozen=True)
class Recording:
    """A file, and the stretch of it to read. `video` says which, from 1, if it holds several.

    With a `frame_rate`, times are counted in frames, so it can only be read from its start.
    """

    name: str
    path: Path
    from_s: float = 0.0
    to_s: float = math.inf
    start_time: datetime | None = None
    shape: Shape = field(default_factory=Shape)
    video: int | None = None
    frame_rate: float | None = None

    @cached_property
    def is_still(self) -> bool:
        # A bare Motion JPEG stream begins as a JPEG photo does, and any GIF may be a video.
        path = self.path
        is_photo = path.suffix.lower() in photos.SUFFIXES or photos.photo_format(path) not in (None, "JPEG", "GIF")
        return is_photo and not photos.is_animation(path)

    def count_videos(self) -> int:
        """Zero for a photo, or for a file that cannot be read."""
        if self.path.suffix.lower() not in photos.SUFFIXES:
            with suppress(av.FFmpegError, SourceError), _open_local(f"file:{self.path}", _NO_DECODING) as container:
                return len(video_streams(container))
        return 0

    def comment(self) -> str | None:
        with suppress(av.FFmpegError), _open_local(f"file:{self.path}", _NO_DECODING) as container:
            return container.metadata.get("comment")
        return None

    def each_video(self) -> list[Recording]:
        """One for each camera, where a file holds several, as a dashcam's front and rear."""
        if (count := self.count_videos()) < 2:
            return [self]
        return [replace(self, name=f"{self.name}#{number}", video=number) for number in range(1, count + 1)]

    def read(self, stop: threading.Event) -> Iterator[Frame | SourceEvent]:
        """An `opened` event, the frames and an `ended` event; or `failed`, with the cause."""
        try:
            self._check()
            yield from self._still() if self.is_still else self._video(stop)
        except SourceError as error:
            yield SourceEvent(source=self.name, state="failed", message=str(error))

    def _check(self) -> None:
        try:
            if self.path.is_file() and not self.path.stat().st_size:
                raise SourceError("it is empty")
            self.path.open("rb").close()
        except OSError as error:
            raise SourceError(
                "there is no such file" if isinstance(error, FileNotFoundError) else error.strerror
            ) from None

    def _still(self) -> Iterator[Frame | SourceEvent]:
        image, time = photos.read_photo(self.path), self.start_time or _placed(photos.taken_at(self.path))
        frame = Frame.from_bgr(image, wall_time=time)
        layout = self.shape.layout(Declared(*frame.size, is_still=True))
        if layout:
            photos.check_size(*layout.size)
        yield SourceEvent(source=self.name, state="opened", duration_s=0.0, time=time.isoformat() if time else None)
        yield replace(frame, layout=layout)
        yield SourceEvent(source=self.name, state="ended", duration_s=0.0, frames=1)

    @contextmanager
    def _open(self) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
        try:
            container = _open_local(f"file:{self.path}")
        except av.FFmpegError:
            with self.path.open("rb") as file:
                if file.read(8)[4:] == b"ftyp":
                    raise SourceError(
                        "it is an MP4 without its index (the moov atom): its recording or copying was cut short"
                    ) from None
            raise SourceError("it is not a video or a photo") from None
        with container:
            yield container, video_stream(container, self.video)

    def _video(self, stop: threading.Event) -> Iterator[Frame | SourceEvent]:
        with self._open() as (container, stream):
            duration_s, start_time = _duration_s(container, stream), self.start_time or _creation_time(container)
            if duration_s and self.frame_rate:
                duration_s = duration_s * float(stream.average_rate or 0) / self.frame_rate or None
            stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", min(cores(), 8)
            origin_s = self._first_stamp_s() if self.from_s > 0 and not self.frame_rate else None
            seeks = origin_s is not None and _seek(container, stream, self.from_s)
            decoder = Decoder(
                stream,
                self.shape,
                origin_s=origin_s if seeks else None,
                start_time=start_time,
                frame_rate=self.frame_rate,
            )
            packets, frames, whole, skipped = _Packets(container, stream), 0, True, None
            decoded = itertools.chain.from_iterable(map(decoder.decode, packets))
            first = list(itertools.islice(decoded, 1))  # only a frame tells how the picture lies
            yield SourceEvent(
                source=self.name,
                state="opened",
                message=decoder.remark,
                duration_s=duration_s,
                time=start_time.isoformat() if start_time else None,
            )
            for frame in itertools.chain(first, decoded):
                if skipped is None:
                    skipped = round(frame.time_s * float(stream.average_rate or 0)) if seeks else 0
                if frame.time_s >= self.to_s or stop.is_set():
                    whole = False
                    break
                if frame.time_s >= self.from_s:
                    frames += 1
                    yield replace(frame, index=frame.index + skipped) if skipped else frame
            reached_s = (decoder.clock.last_s or 0) + decoder.clock.step_s
        if not frames and whole:
            raise SourceError(
                f"it ends at {reached_s:.1f} s, before --from" if decoder.frames else "no frame of it can be decoded"
            )
        damaged = decoder.damaged_frames + max(packets.lost, 0)
        losses = [f"{damaged} damaged frames were skipped"] if damaged else []
        if (paced_s := decoder.clock.paced * decoder.clock.pace_s) > 1:
            losses.append(f"its timestamps stand still for about {paced_s:.0f} s, so its times are estimates")
        if whole and duration_s and reached_s < duration_s - max(0.5, 2 * decoder.clock.step_s):
            losses.append(f"it is cut short: {reached_s:.1f} s of {duration_s:.1f} s could be read")
        yield SourceEvent(
            source=self.name,
            state="ended",
            message="; ".join(losses) or None,
            duration_s=duration_s,
            frames=frames,
            damaged_frames=damaged,
        )

    def _first_stamp_s(self) -> float | None:
        """Where times count from. What a container declares as its start is not always its first frame's stamp."""
        with self._open() as (container, stream):
            decoder = Decoder(stream, self.shape)
            next(itertools.chain.from_iterable(map(decoder.decode, _Packets(container, stream))), None)
            return decoder.clock.origin_s

    def parts(self, at_least: int) -> list[Recording]:
        """This stretch, cut at keyframes into about so many parts, each within `PART_S`. Whole, if it cannot be cut."""
        if self.frame_rate:
            return [self]
        cuts = {self.from_s}
        try:
            self._check()
            with self._open() as (container, stream):
                end_s = min(_duration_s(container, stream) or 0, self.to_s)
                count = round((end_s - self.from_s) / min(max((end_s - self.from_s) / at_least, PART_S[0]), PART_S[1]))
                for part in range(1, count if container.format.name.startswith(_SURE_TO_SEEK) else 0):
                    _seek(container, stream, self.from_s + (end_s - self.from_s) * part / count)
                    key = next(iter(_Packets(container, stream)))
                    if key is not None and key.pts is not None:
                        cuts.add(max(self.from_s, float(key.pts * key.time_base) - _origin_s(stream) - 1e-6))
        except SourceError:
            return [self]  # reading it will report why
        return [replace(self, from_s=start, to_s=end) for start, end in itertools.pairwise([*sorted(cuts), self.to_s])]


def _open_local(url: str, options: dict[str, str] | None = None) -> av.container.InputContainer:
    """A playlist that poses as a recording must not make us fetch anything."""
    return av.open(url, "r", options=options, container_options={"protocol_whitelist": "file"})


class _Packets:
    """A stream's packets, through any damage, and then None. `lost` estimates those that the demuxer stepped over."""

    def __init__(self, container: av.container.InputContainer, stream: av.VideoStream) -> None:
        self._container, self._stream, self.lost = container, stream, 0

    def __iter__(self) -> Iterator[av.Packet | None]:
        # Matroska's demuxer goes on at the next cluster without a word. It shows as a hole in both bytes and time.
        is_silent = self._container.format.name.startswith("matroska") and bool(self._stream.average_rate)
        end, hole, last_s = math.inf, 0.0, -math.inf
        packets = _without_borrowed_stamps(self._all()) if self._container.format.name == "mpeg" else self._all()
        for packet in packets:
            if is_silent and packet.pos is not None:
                hole, end = max(hole, packet.pos - end), packet.pos + packet.size
            if packet.stream_index == self._stream.index:
                if is_silent and packet.pts is not None:
                    time_s = float(packet.pts * packet.time_base)
                    if hole > 200 and time_s > last_s > -math.inf:
                        self.lost += round((time_s - last_s) * float(self._stream.average_rate or 0)) - 1
                    hole, last_s = 0.0, max(last_s, time_s)
                yield packet
        yield None

    def _all(self) -> Iterator[av.Packet]:
        for _ in range(1000):  # each try goes on from the damage that ended the last
            with suppress(av.FFmpegError, IndexError):  # PyAV raises IndexError for a stream that damage made up
                yield from (packet for packet in self._container.demux() if packet.size)
                return


def _without_borrowed_stamps(packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
    """A program stream stamps its packs, not its frames, and FFmpeg can give a frame the stamp of the next one too."""
    held: dict[int, av.Packet] = {}
    for packet in packets:
        if (before := held.get(packet.stream_index)) is not None:
            if before.dts == packet.dts:
                before.pts = before.dts = None
            yield before
        held[packet.stream_index] = packet
    yield from held.values()


def _origin_s(stream: av.VideoStream) -> float:
    return float((stream.start_time or 0) * (stream.time_base or 0))


def _seek(container: av.container.InputContainer, stream: av.VideoStream, time_s: float) -> bool:
    """Goes to the last keyframe before a time, where the container's times can be trusted."""
    if not stream.time_base or stream.start_time is None:
        return False
    has_index = container.format.name.startswith((*_SURE_TO_SEEK, "avi", "asf"))
    if not has_index and not _runs_steadily(container, stream, time_s):
        return False
    lead_s = (
        -1e-4 if container.format.name.startswith(_SURE_TO_SEEK) else 1 if has_index else 20
    )  # with no index, a seek lands between keyframes
    try:
        container.seek(int((_origin_s(stream) + max(time_s - lead_s, 0)) / stream.time_base), stream=stream)
    except av.FFmpegError:
        return False
    return True


def _runs_steadily(container: av.container.InputContainer, stream: av.VideoStream, until_s: float) -> bool:
    """Whether the timestamps reach a time without restarting. Reading packets costs little beside decoding them."""
    if until_s < 20:
        return False
    with _open_local(container.name) as again:
        last_s = 0.0
        for packet in _Packets(again, again.streams[stream.index]):  # type: ignore[arg-type]
            if packet is not None and packet.dts is not None:
                time_s = float(packet.dts * packet.time_base) - _origin_s(stream)
                if time_s < last_s - 0.5 or time_s >= until_s:
                    return time_s >= until_s and (container.duration or 0) / av.time_base >= until_s
                last_s = time_s
    return False


def _duration_s(container: av.container.InputContainer, stream: av.VideoStream) -> float | None:
    """The video's declared length. A container's own may be that of a longer sound track."""
    if container.format.name == "avi" and stream.frames and stream.time_base:
        return float(stream.frames * stream.time_base)
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if declared := re.fullmatch(r"(\d+):(\d+):(\d+(?:\.\d+)?)", stream.metadata.get("DURATION", "")):
        return float(declared[1]) * 3600 + float(declared[2]) * 60 + float(declared[3]) - _origin_s(stream)
    return container.duration / av.time_base - _origin_s(stream) if container.duration else None


def _creation_time(container: av.container.InputContainer) -> datetime | None:
    text = container.metadata.get("com.apple.quicktime.creationdate") or container.metadata.get("creation_time", "")
    try:
        return _placed(datetime.fromisoformat(text))
    except ValueError:
        return None


def _placed(moment: datetime | None) -> datetime | None:
    if not moment or not 1970 < moment.year < 9999:  # a recorder whose clock was never set
        return None
    return moment if moment.tzinfo else moment.astimezone()
