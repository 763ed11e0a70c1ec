import threading

import av
import numpy as np
import pytest

from streamface.ingest.colours import pq_nits
from streamface.ingest.recordings import Recording
from tests.footage import write

BT709_TO_BT2020_RGB = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])


def first_picture(path):
    return list(Recording("a", path).read(threading.Event()))[1].bgr().astype(int)


@pytest.mark.parametrize("colorspace", ["bt709", "smpte170m", "bt2020nc"])
def test_colours_are_converted_as_the_video_says(tmp_path, colorspace):
    images = [np.full((32, 32, 3), (40, 90, 200), np.uint8)] * 2
    path = write(tmp_path / "a.mp4", images, options={"x264-params": f"colormatrix={colorspace}"})
    with av.open(str(path)) as video:
        expected = next(video.decode()).to_ndarray(format="bgr24")
    assert abs(first_picture(path) - expected).max() <= 3


def test_the_light_of_pq_values():
    assert pq_nits(np.array([0, 0.508078, 1])) == pytest.approx([0, 100, 10_000], abs=0.01)


def as_hdr10(image, white_nits=203):
    power = ((image[..., ::-1] / 255) ** 2.2 @ BT709_TO_BT2020_RGB.T * white_nits / 10_000) ** 0.1593017578125
    signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    return (255 * signal[..., ::-1]).round().astype(np.uint8)


@pytest.mark.parametrize("colour", [(30, 30, 30), (50, 70, 110), (120, 140, 190)])
def test_hdr10_shows_ordinary_colours(tmp_path, colour):
    images, options = [as_hdr10(np.full((32, 32, 3), colour))] * 2, {"x264-params": "transfer=smpte2084"}
    path = write(tmp_path / "a.mp4", images, pixels="yuv420p10le", options=options)
    assert abs(first_picture(path) - colour).max() <= 8
