"""Turns a video's packets into upright frames with true times, for files and cameras alike."""

import math
import warnings
from collections.abc import Iterator
from datetime import datetime, timedelta

import av
import numpy as np
from av.video.frame import PictureType

from streamface.errors import SourceError
from streamface.ingest.clock import USUAL_PACE_S, Clock
from streamface.ingest.colours import declared_colours
from streamface.ingest.frames import Frame
from streamface.ingest.shapes import Declared, Shape

warnings.filterwarnings("ignore", "The demuxer did not use")  # such as the TLS options, on a plain connection

MAX_FRAME_PIXELS = 8192 * 8192
SHORTEST_ARRIVAL_STEP_S = 1 / 60
"""Frames that a network held up arrive together, but were not filmed together."""
_TEXT_CODECS = {"ansi", "bintext", "xbin", "idf"}  # FFmpeg will draw a text file as a video
_READ_AS_THEY_ARE = {f"{kind}{chroma}p" for kind in ("yuv", "yuvj") for chroma in (420, 422, 444)}
_FULL_RANGE = 2


def video_streams(container: av.container.InputContainer) -> list[av.VideoStream]:
    """At least one. A cover picture is none, nor is a stream that damage made up, which has no size."""
    streams = [
        stream for stream in container.streams.video if not stream.disposition & av.stream.Disposition.attached_pic
    ]
    if not streams:
        raise SourceError("it holds only sound, and no video" if container.streams.audio else "it holds no video")
    readable = [stream for stream in streams if stream.codec_context is not None]
    if not readable:
        raise SourceError("its video is in a format that FFmpeg cannot decode")
    if readable[0].codec_context.name in _TEXT_CODECS:
        raise SourceError("it is not a video or a photo")
    return [stream for stream in readable if stream.frames != 1 and stream.codec_context.width] or readable[:1]


def video_stream(container: av.container.InputContainer, number: int | None = None) -> av.VideoStream:
    """The one with that `number`, from 1, or else the largest."""
    streams = video_streams(container)
    if number is None:
        stream = max(streams, key=lambda stream: stream.codec_context.width * stream.codec_context.height)
    elif number <= len(streams):
        stream = streams[number - 1]
    else:
        raise SourceError(f"it has no video {number}")
    _check_size(stream.codec_context.width, stream.codec_context.height)
    return stream


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_FRAME_PIXELS:
        raise SourceError(f"its frames are {width}x{height}, and the limit is {MAX_FRAME_PIXELS // 10**6} megapixels")


def _pace_s(context: av.VideoCodecContext) -> float:
    """Between frames, by the codec. A container's rates are worked out from the timestamps, and fail with them."""
    return 1 / float(rate) if (rate := context.framerate) and 1 <= rate <= 120 else USUAL_PACE_S


def _quarter_turns(picture: av.VideoFrame) -> int:
    try:
        return round(picture.rotation / 90) % 4
    except ValueError:  # a display matrix of zeros has no angle
        return 0


class Decoder:
    """Decodes one stream. After damage, frames are smeared until the next keyframe: those are counted and left out.

    A `frame_rate` takes the place of the timestamps.
    """

    def __init__(
        self,
        stream: av.VideoStream,
        shape: Shape,
        *,
        origin_s: float | None = None,
        start_time: datetime | None = None,
        frame_rate: float | None = None,
    ) -> None:
        self._context = stream.codec_context
        self._time_base = float(stream.time_base or 0)
        self._shape, self._pixel = shape, float(stream.sample_aspect_ratio or 1)
        # AVI and raw streams have no presentation times, and FFmpeg's guesses at them can come out of order.
        self._is_counted = bool(
            frame_rate or av.format.Flags(stream.container.format.flags) & av.format.Flags.no_timestamps
        )
        self._in_decoding_order = stream.container.format.name in ("avi", "asf")
        rate = self._context.framerate if self._is_counted else stream.average_rate
        self.clock = Clock(1 / float(frame_rate or rate or stream.guessed_rate or 25), origin_s, _pace_s(self._context))
        self._start_time, self._arrived_s = start_time, -math.inf
        self._reformatter = av.video.reformatter.VideoReformatter()
        self._smeared_since_s: float | None = None
        self._follows_loss = self._lacks_whole_keyframe = False
        self._held: list[Frame] = []
        self.index = self.frames = self.damaged_frames = 0
        self.remark: str | None = None
        """What the user should hear of the last frame's shape."""

    def decode(self, packet: av.Packet | None, arrived_s: float | None = None) -> Iterator[Frame]:
        """The frames that a packet completes; None, at the end, gives those still held back.

        A camera that sends no timestamps, as in Motion JPEG, is timed by when each packet arrived.
        """
        if packet is not None:
            if (self._follows_loss and not packet.is_keyframe) or self._has_hole(packet):
                self._smeared_since_s, self._lacks_whole_keyframe = self.clock.last_s or 0.0, True
            elif packet.is_keyframe:
                self._lacks_whole_keyframe = False
            self._follows_loss = packet.is_corrupt  # the decoder itself will tell whether this one is whole
        try:
            pictures = self._context.decode(packet)
        except av.FFmpegError:
            pictures = []
            self.damaged_frames += 1
            self._smeared_since_s = self.clock.last_s or 0.0
        for picture in pictures:
            _check_size(picture.width, picture.height)
            time_s = self.clock(self._stamp_s(picture, arrived_s))
            self.index += 1
            # Pictures lag behind packets, and FFmpeg's threads now and then hand one over before it is marked corrupt.
            heals = picture.key_frame and not self._lacks_whole_keyframe
            if picture.is_corrupt:
                self._smeared_since_s = time_s
                self.damaged_frames += len(self._held)
                self._held.clear()
            elif heals or (self._smeared_since_s is not None and time_s > self._smeared_since_s + 30):
                self._smeared_since_s = None  # a stream that heals gradually has no keyframes to wait for
            if self._smeared_since_s is None:
                self._held.append(self._frame(picture, time_s))
            else:
                self.damaged_frames += 1
            # A B-frame is made from a frame that is shown after it, so it waits to hear that that one was whole.
            if picture.pict_type != PictureType.B or len(self._held) > 16:
                yield from self._release()
        if packet is None:
            yield from self._release()

    def _stamp_s(self, picture: av.VideoFrame, arrived_s: float | None) -> float | None:
        if not self._is_counted:
            stamp = picture.dts if self._in_decoding_order else picture.pts
            return None if stamp is None else stamp * self._time_base
        if arrived_s is None:
            return None
        self._arrived_s = max(arrived_s, self._arrived_s + SHORTEST_ARRIVAL_STEP_S)
        return self._arrived_s

    def _has_hole(self, packet: av.Packet) -> bool:
        """A lost sector reads as zeros. H.264 and H.265 allow a run of those only as padding before a start code."""
        _, zeros, rest = bytes(packet).partition(bytes(256)) if self._context.name in ("h264", "hevc") else (b"",) * 3
        return bool(zeros) and rest.lstrip(b"\0")[:1] > b"\1"

    def _release(self) -> list[Frame]:
        frames, self._held = self._held, []
        self.frames += len(frames)
        return frames

    def _frame(self, picture: av.VideoFrame, time_s: float) -> Frame:
        declared = Declared(picture.width, picture.height, self._pixel, _quarter_turns(picture))
        layout, self.remark = self._shape.layout(declared), self._shape.remark(declared)
        if layout:
            _check_size(*layout.size)
        is_rgb = picture.format.is_rgb or picture.format.has_palette
        if picture.format.name not in _READ_AS_THEY_ARE:
            picture = self._reformatter.reformat(
                picture, format="bgr24" if is_rgb else "yuv420p", interpolation="BICUBIC"
            )
        if is_rgb:
            flat = Frame.from_bgr(picture.to_ndarray())
            planes, colours = [flat.luma, *flat.chroma], flat.colours
        else:
            planes = [np.frombuffer(p, np.uint8).reshape(p.height, p.line_size)[:, : p.width] for p in picture.planes]
            is_full = picture.color_range == _FULL_RANGE or picture.format.name.startswith("yuvj")
            colours = declared_colours(picture.colorspace, is_full, picture.color_trc)
        wall_time = self._start_time + timedelta(seconds=time_s) if self._start_time else None
        return Frame(self.index - 1, time_s, planes[0], (planes[1], planes[2]), colours, wall_time, layout)
