"""Makes the tests' videos from the two sample portraits, and runs the product on them."""

import subprocess
import sys
from fractions import Fraction
from functools import cache
from itertools import chain
from pathlib import Path

import av
import cv2
import numpy as np

import streamface
from streamface import geometry
from streamface.events import Observer
from streamface.ingest.codec import REPEATABLE
from streamface.learning.filming import head_in_view, put_on, through_lens
from streamface.learning.people import read_head
from streamface.models.networks import Networks
from streamface.settings import Settings

ROOT = Path(__file__).parent.parent
SAMPLE, GALLERY = ROOT / "samples/camera.mp4", ROOT / "samples/gallery"
EILEEN, GRACE = "Eileen Collins", "Grace Hopper"
BOTH = {EILEEN, GRACE}
FPS, SIZE = 15, (192, 128)


class Notes(Observer):
    def __init__(self):
        self.notes, self.warnings = [], []
        self.note, self.warn = self.notes.append, self.warnings.append


@cache
def head(name):
    return read_head(GALLERY / f"{name}.jpg", Networks.load(Settings(models=Path("builtin")), Observer()))


def variation(seed):
    """A made-up person: the two heads blended part by part, reshaped and recoloured."""
    rng, side = np.random.default_rng(seed), len(head(EILEEN))

    def field(knots, channels):
        return cv2.resize(
            rng.standard_normal((knots, knots, channels), np.float32), (side, side), interpolation=cv2.INTER_CUBIC
        )

    share = np.clip(0.5 + field(6, 1)[..., None] * 0.5, 0, 1)
    mixed = (head(EILEEN) * share + head(GRACE) * (1 - share)) * rng.uniform(0.7, 1.1, 3)
    where = np.indices((side, side), np.float32)[::-1].transpose(1, 2, 0) + 3 * field(8, 2)
    return cv2.remap(
        mixed.clip(0, 255).astype(np.uint8), where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )


def people_folder(folder, count, photos):
    for person in range(count):
        (folder / f"p{person}").mkdir(parents=True)
        rng, face = np.random.default_rng(person), variation(person)
        for photo in range(photos):
            moved = geometry.sample(face, geometry.similarity(1, rng.normal(0, 0.01), rng.normal(0, 1, 2)), len(face))
            cv2.imwrite(str(folder / f"p{person}/{photo}.jpg"), cv2.convertScaleAbs(moved, alpha=rng.uniform(0.8, 1.1)))
    return folder


@cache
def _blurred(name, width_px):
    return through_lens(head(name) if isinstance(name, str) else variation(name), width_px=width_px, lens_px=0.35)


def picture(faces, *, size=SIZE, seed=0, noise=1.5):
    """Each face is (a name or a made-up person's number, x, y, width). Later ones stand in front."""
    scene = np.full((*size[::-1], 3), 105, np.float32)
    for name, x, y, width_px in faces:
        put_on(
            scene,
            head_in_view(
                _blurred(name, round(width_px)), width_px=width_px, centre_xy=np.array([x, y]), roll_rad=0, size=size
            ),
        )
    return (
        (scene + noise * np.random.default_rng(seed).standard_normal((*size[::-1], 1), np.float32))
        .clip(0, 255)
        .astype(np.uint8)
    )


@cache
def _foliage(width, height):
    rng, size = np.random.default_rng(0), (width + 12, height + 12)
    grains = [rng.normal(0, 12, (height // px + 2, width // px + 2)).astype(np.float32) for px in (4, 9, 25, 70)]
    shades = sum(cv2.resize(grain, size, interpolation=cv2.INTER_CUBIC) for grain in grains)
    return (shades[..., None] + (60, 110, 70)).clip(0, 255).astype(np.uint8)


def leaves(index, size):
    """A frame of green texture that sways by a few pixels, as a tree in the wind does."""
    left, top = (6 + 6 * np.sin([index / 3, index / 4.3])).astype(int)
    return _foliage(*size)[top : top + size[1], left : left + size[0]].copy()


def film(faces_at, count, **options):
    return [picture(faces_at(index), seed=index, **options) for index in range(count)]


@cache
def both():
    return film(lambda t: [(EILEEN, 40 + 0.7 * t, 60, 26), (GRACE, 150 - 0.6 * t, 66, 26)], 30)


def woven(first, second):
    """An interlaced frame: the even rows of one moment and the odd rows of the next."""
    frame = first.copy()
    frame[1::2] = second[1::2]
    return frame


def empty(count):
    return [picture([])] * count


def write(
    path,
    images,
    *,
    codec="libx264",
    container=None,
    pixels="yuv420p",
    rate=FPS,
    times=None,
    options=None,
    prepare=None,
    muxing=None,
):
    defaults = {
        "libx264": {"crf": "18", "preset": "veryfast", "g": "15", "threads": "1"} | REPEATABLE,
        "libx265": {"crf": "16", "x265-params": "log-level=none"},
    }
    with av.open(str(path), "w", container, options=muxing) as out:
        stream = out.add_stream(codec, rate, defaults.get(codec, {}) | (options or {}))
        first = next(images := iter(images))
        stream.codec_context.height, stream.codec_context.width = first.shape[:2]
        stream.codec_context.pix_fmt = pixels
        if codec not in defaults:
            stream.codec_context.bit_rate = 3_000_000
        if times is not None:
            stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(out, stream)
        for index, image in enumerate(chain([first], images)):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="bgr24")
            if times is not None:
                frame.pts, frame.time_base = round(1000 * times[index]), Fraction(1, 1000)
            out.mux(stream.encode(frame))
        out.mux(stream.encode())
    return path


def sound(out, seconds):
    stream = out.add_stream("aac", 8000)
    frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * seconds), np.float32), "fltp", "mono")
    frame.sample_rate, frame.pts = 8000, 0
    return stream, frame


def watch(*sources, watchlist=GALLERY, **options):
    return list(streamface.watch(*sources, watchlist=watchlist, **options))


def of_kind(events, kind):
    return [event for event in events if event.event == kind]


def tracks(*sources, **options):
    return of_kind(watch(*sources, **options), "track")


def named(events):
    return {event.person for event in of_kind(events, "track") if event.person}


def command(*arguments):
    return [sys.executable, "-m", "streamface", *map(str, arguments)]


def run(*arguments, **options):
    done = subprocess.run(command(*arguments), capture_output=True, text=True, timeout=300, **options)
    assert "Traceback" not in done.stderr
    return done
