"""Reads a camera without end: timeouts, reconnection, and dropping frames so that the delay stays bounded."""

import itertools
import math
import ssl
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import av
import certifi

from streamface.errors import SourceError
from streamface.events import SourceEvent, State
from streamface.ingest.backlog import Backlog
from streamface.ingest.decoding import Decoder, video_stream
from streamface.ingest.frames import WINDOW_FRAMES, Frame
from streamface.ingest.health import Counts, Health
from streamface.ingest.shapes import Shape
from streamface.threads import cores

FIRST_RETRY_S, LONGEST_RETRY_S, REFUSED_LOGIN_RETRY_S = 0.5, 30.0, 900.0
MAX_DELAY_S, MAX_WAITING_FRAMES, MAX_WAITING_PACKETS = 0.5, 32, 2000
FIRST_SEARCH_S = 3.0
"""From a stream's first keyframe, its frames may wait so long, since the whole of that picture is searched."""
ONLY_A_STILL = "that address gives one still picture, so most passers-by are missed: use the camera's video stream"
_STILL_FORMATS = "image2", "jpeg_pipe", "png_pipe"


@dataclass(frozen=True)
class LiveStream:
    """A camera's URL with its login encoded, or `webcam:DEVICE`."""

    name: str
    url: str = field(repr=False)
    timeout_s: float = 10.0
    ca_file: Path | None = None
    transport: str = "tcp"
    shape: Shape = field(default_factory=Shape)

    def read(self, stop: threading.Event) -> Iterator[Frame | SourceEvent]:
        """Frames and changes of state, until `stop` is set. Times count from the first frame."""
        return _Reader(self, stop).read()

    def open(self) -> av.container.InputContainer:
        if self.url.startswith("webcam:"):
            device = self.url.removeprefix("webcam:")
            if sys.platform == "linux":
                return av.open(
                    f"/dev/video{device}" if device.isdigit() else device, format="v4l2", timeout=self.timeout_s
                )
            if sys.platform == "darwin":
                return av.open(device, format="avfoundation", options={"framerate": "30"})
            return av.open(f"video={device}", format="dshow")
        options = {
            "rtsp_transport": self.transport,
            "allowed_media_types": "video",
            "analyzeduration": "500000",
            "fpsprobesize": "0",
            "http_proxy": "none",  # FFmpeg would send the login and the video through the environment's
            "tls_verify": "1",
            "ca_file": str(self.ca_file or ssl.get_default_verify_paths().cafile or certifi.where()),
        }
        return av.open(self.url, "r", container_options=options, timeout=self.timeout_s)

    def explain(self, error: Exception, silent_s: float) -> str:
        """The cause in our own words: PyAV's text for an error holds the whole URL."""
        if isinstance(error, SourceError):
            return str(error)
        if _is_refused_login(error):
            hint = (
                " (if the password itself holds % and two hex digits, write that % as %25)" if "%" in self.url else ""
            )
            return f"the camera refused the user name or password{hint}"
        if isinstance(error, av.ExitError | TimeoutError) or silent_s >= self.timeout_s:  # RTSP calls it invalid data
            return f"timed out: no video came for {self.timeout_s:g} s"
        if isinstance(error, av.HTTPNotFoundError):
            return "the camera has no stream at that path"
        if self.url.startswith(("rtsps:", "https:")) and getattr(error, "errno", None) == 5:
            return "the TLS connection failed; if the camera has its own certificate, name that file with --ca-file"
        if self.url.startswith("http") and isinstance(error, av.InvalidDataError):
            # FFmpeg fetches a playlist's segments without our `ca_file`.
            is_secure_playlist = self.url.startswith("https:") and ".m3u8" in self.url
            hint = ", or is HLS over HTTPS whose certificate FFmpeg does not trust: use RTSP" * is_secure_playlist
            return f"what came from that address is not video{hint}"
        return getattr(error, "strerror", None) or "the stream cannot be read"


def _is_refused_login(error: Exception) -> bool:
    return isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError)


class _Arrival(NamedTuple):
    """A burst, as from HLS or after a stall, is not `due` until as long again as the silence before it has passed."""

    packet: av.Packet
    at: float | None
    due: float


class _Reader:
    """One thread receives packets and another decodes them, so the camera is never kept waiting."""

    def __init__(self, stream: LiveStream, stop: threading.Event) -> None:
        self._stream, self._stop, self._left = stream, stop, threading.Event()
        self._out: Backlog[Frame | SourceEvent | BaseException] = Backlog(
            MAX_DELAY_S, MAX_WAITING_FRAMES, lambda item: isinstance(item, Frame), WINDOW_FRAMES
        )
        self._began = self._heard_at = time.monotonic()
        self._last_s = 0.0
        self._index = self._frames = self._damaged = self._undecoded = 0
        self._has_opened = self._is_up = self._is_download = False

    def read(self) -> Iterator[Frame | SourceEvent]:
        threading.Thread(target=self._run, daemon=True, name="streamface-camera").start()
        threading.Thread(target=self._close_on_stop, daemon=True, name="streamface-camera").start()
        try:
            for item in self._out:
                if isinstance(item, BaseException):
                    raise item
                if self._stop.is_set():
                    break
                yield item
                self._frames += isinstance(item, Frame)
            is_flawed = self._is_download and self._damaged
            yield self._event("ended", f"{self._damaged} damaged frames were skipped" if is_flawed else None)
        finally:
            self._left.set()

    def _close_on_stop(self) -> None:
        """A stop must not wait for a silent camera's timeout."""
        while not self._left.wait(0.1):
            if self._stop.is_set():
                self._out.close()

    @property
    def _dropped(self) -> int:
        return self._out.dropped + self._undecoded

    def _event(self, state: State, message: str | None = None) -> SourceEvent:
        return SourceEvent(
            source=self._stream.name, state=state, message=message, live=True, frames=self._frames,
            time=datetime.now().astimezone().isoformat(timespec="milliseconds"),
            dropped_frames=self._dropped, damaged_frames=self._damaged,
        )  # fmt: skip

    def _run(self) -> None:
        try:
            self._reconnect()
        except BaseException as error:
            self._out.put(error)
        self._out.close()

    def _reconnect(self) -> None:
        wait_s, told = FIRST_RETRY_S, None
        while not self._left.is_set():
            connected_at, is_refused, self._is_download = time.monotonic(), False, False
            self._heard_at = connected_at
            try:
                with self._stream.open() as container:
                    cause = ONLY_A_STILL if container.format.name in _STILL_FORMATS else "the stream ended"
                    self._receive(container)
                if self._is_download:
                    return
            except (av.FFmpegError, SourceError, OSError, IndexError) as error:
                cause, is_refused = (
                    self._stream.explain(error, time.monotonic() - self._heard_at),
                    _is_refused_login(error),
                )
            if self._is_up and time.monotonic() - connected_at > 2:
                wait_s = FIRST_RETRY_S
            if is_refused:
                cause += f"; the next try is in {REFUSED_LOGIN_RETRY_S / 60:g} minutes, since cameras lock accounts"
            if self._is_up or cause != told:
                self._out.put(self._event("dropped", cause), is_fresh_start=False)
            self._is_up, told = False, cause
            self._left.wait(REFUSED_LOGIN_RETRY_S if is_refused else wait_s)
            wait_s = min(2 * wait_s, LONGEST_RETRY_S)

    def _receive(self, container: av.container.InputContainer) -> None:
        stream = video_stream(container)
        # Each further thread would hold every frame back by one more.
        stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", min(cores(), 2)
        packets = self._packets(container, stream)
        # A video file on a web server has a size, a length and an end. It waits for us, so none of it is dropped.
        if (
            self._stream.url.startswith("http")
            and (container.size or 0) > 0
            and (container.duration or 0) > av.time_base
        ):
            self._is_download = True
            self._decode(stream, (_Arrival(packet, None, math.inf) for packet in packets), lambda: 0)
            return
        waiting: Backlog[_Arrival] = Backlog(2 * MAX_DELAY_S, 1000, lambda _: True)
        # A playlist's first burst comes before any silence has shown how long its segments are.
        due = time.monotonic() + self._stream.timeout_s * (container.format.name == "hls")
        has_begun = False
        with ThreadPoolExecutor(1, "streamface-decoder") as thread:
            decoding = thread.submit(self._decode, stream, waiting, lambda: waiting.dropped)
            try:
                for packet in packets:
                    now = time.monotonic()
                    due, self._heard_at = max(due, now + (now - self._heard_at)), now
                    if packet.is_keyframe and not has_begun:
                        due, has_begun = max(due, now + FIRST_SEARCH_S), True
                    is_fresh_start = packet.is_keyframe or len(waiting) > MAX_WAITING_PACKETS
                    waiting.put(_Arrival(packet, now, due), is_fresh_start=is_fresh_start, due=due)
                    if decoding.done():
                        break
            finally:
                waiting.close()
            decoding.result()

    def _packets(self, container: av.container.InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
        """FFmpeg's own timeout is put off by any packet, even of sound."""
        since = time.monotonic()
        for packet in itertools.takewhile(lambda _: not self._left.is_set(), container.demux()):
            if packet.size and packet.stream_index == stream.index:
                yield packet
                since = time.monotonic()
            elif time.monotonic() - since > self._stream.timeout_s:
                raise TimeoutError

    def _decode(self, stream: av.VideoStream, arrivals: Iterable[_Arrival], undecoded: Callable[[], int]) -> None:
        decoder = Decoder(stream, self._stream.shape)
        first_index, damaged_before, undecoded_before = self._index + 1, self._damaged, self._undecoded
        first_s, health = None, Health(time.monotonic(), Counts(0, 0, self._dropped))
        due = -math.inf
        for packet, arrived, own_due in itertools.chain(arrivals, [(None, None, due)]):
            due = max(due, own_due)
            for frame in decoder.decode(packet, arrived):
                if first_s is None:
                    first_s = max(time.monotonic() - self._began, self._last_s + 1e-3) if self._has_opened else 0.0
                    event = self._event("returned") if self._has_opened else self._event("opened", decoder.remark)
                    self._out.put(event, is_fresh_start=False)
                    self._began = self._began if self._has_opened else time.monotonic()
                    self._has_opened = self._is_up = True
                    # What came before the first keyframe was no one's fault.
                    health = Health(time.monotonic(), Counts(0, decoder.damaged_frames, self._dropped))
                self._index, self._last_s = first_index + frame.index + undecoded(), first_s + frame.time_s
                seen_at = datetime.now().astimezone() - timedelta(seconds=time.monotonic() - arrived if arrived else 0)
                while len(self._out) >= MAX_WAITING_FRAMES and time.monotonic() < due and not self._left.wait(0.005):
                    pass
                frame = replace(frame, index=self._index, time_s=self._last_s, wall_time=seen_at)
                self._out.put(frame, due=due)
            self._damaged, self._undecoded = damaged_before + decoder.damaged_frames, undecoded_before + undecoded()
            counts = Counts(decoder.frames, decoder.damaged_frames, self._dropped)
            if not self._is_download and (news := health.news(time.monotonic(), counts)):
                self._out.put(self._event(*news), is_fresh_start=False)
