"""Puts pictures through real H.264, for simulating a camera."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

import av
import numpy as np

REPEATABLE = {"x264opts": "cpu-independent=1"}
"""Without this, x264 can write other bytes each time that it is given the same pictures."""


def through_h264(pictures: Iterable[np.ndarray], *, crf: float, fps: int = 15) -> Iterator[np.ndarray]:
    """Each BGR picture as it comes out of a camera's encoder and a player's decoder. Sides must be even."""
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.pix_fmt, encoder.time_base, encoder.framerate = "yuv420p", Fraction(1, fps), Fraction(fps)
    encoder.options = {"crf": f"{crf:.1f}", "preset": "veryfast", "bf": "0", "g": "60", **REPEATABLE}
    encoder.thread_count = decoder.thread_count = 1

    def packets() -> Iterator[av.Packet | None]:
        for index, picture in enumerate(pictures):
            if index == 0:
                encoder.height, encoder.width = picture.shape[:2]
            frame = av.VideoFrame.from_ndarray(picture, format="bgr24")
            frame.pts = index
            yield from encoder.encode(frame)
        yield from encoder.encode(None)
        yield None

    for packet in packets():
        for frame in decoder.decode(packet):
            yield frame.to_ndarray(format="bgr24")
