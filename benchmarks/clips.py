"""Makes the benchmarks' long clips and large watchlists, and keeps them in the system's temporary folder."""

import tempfile
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np

from streamface.events import Observer
from streamface.learning.filming import head_in_view, put_on, through_lens
from streamface.learning.people import photos_by_person, read_all, read_head
from streamface.models.networks import Networks
from streamface.settings import Settings
from tests import footage

FOLDER = Path(tempfile.gettempdir()) / "streamface-benchmarks"
PIECE_S, FPS, PASSES = 3, 25, 10


def joined(pieces, path):
    """Videos with the same settings, end to end, without encoding again."""
    with av.open(str(path), "w") as out:
        stream, offset = None, 0
        for piece in pieces:
            with av.open(str(piece)) as source:
                stream = stream or out.add_stream_from_template(source.streams.video[0])
                for packet in source.demux(video=0):
                    if packet.size:
                        packet.stream, packet.pts, packet.dts = stream, packet.pts + offset, packet.dts + offset
                        out.mux(packet)
                offset += source.streams.video[0].duration
    return path


def repeated(video, times):
    FOLDER.mkdir(exist_ok=True)
    return joined([video] * times, FOLDER / f"{video.parent.name}-{video.stem}-x{times}.mp4")


def quiet_1080p():
    """Ten minutes at 25 frames a second and 4 Mbit/s, with sensor noise. Ten passes of 3 s have faces 16 to 48 px wide.

    To save encoding, the quiet stretches repeat two pieces. Each piece begins with a keyframe, as a camera's would.
    """
    path, rng = FOLDER / "quiet1080.mp4", np.random.default_rng(0)
    if path.exists():
        return path
    FOLDER.mkdir(exist_ok=True)
    layers = [
        cv2.resize(rng.standard_normal((9 * n, 16 * n, 1), np.float32), (1920, 1080), interpolation=cv2.INTER_CUBIC)
        * 30
        / n**0.6
        for n in (1, 4, 20)
    ]
    backdrop = (115 + sum(layers)[..., None] + (-8, 4, 0)).astype(np.float32)
    noise = (3 * rng.standard_normal((1200, 2000), np.float32)).round().astype(np.int16)[..., None].repeat(3, 2)
    plain = backdrop.clip(0, 255).astype(np.uint8)

    def piece(number):
        width_px, images = 16 + 32 * number / (PASSES - 1), []
        head = through_lens(footage.head((footage.EILEEN, footage.GRACE)[number % 2]), width_px=width_px, lens_px=0.4)
        for index in range(PIECE_S * FPS):
            image = plain.copy()
            if number < PASSES:
                spot = np.s_[80 * number : 80 * number + 200, 100 * number : 100 * number + 900]
                scene = backdrop[spot].copy()
                put_on(
                    scene,
                    head_in_view(
                        head,
                        width_px=width_px,
                        centre_xy=np.array([70 + 0.2 * width_px * index, 100 + np.sin(index / 2)]),
                        roll_rad=0,
                        size=(900, 200),
                    ),
                )
                image[spot] = scene.clip(0, 255)
            top, left = rng.integers(0, 80, 2)
            images.append(cv2.add(image, noise[top : top + 1080, left : left + 1920], dtype=cv2.CV_8U))
        options = {"crf": "1", "maxrate": "4M", "bufsize": "1M", "preset": "superfast", "g": "75", "bf": "0"}
        return footage.write(FOLDER / f"piece{number}.mp4", images, rate=FPS, options=options)

    pieces = [piece(number) for number in range(PASSES + 2)]
    return joined(
        [pieces[slot // 20] if slot % 20 == 7 else pieces[PASSES + slot % 2] for slot in range(20 * PASSES)], path
    )


def windy_1080p():
    """The sample clip four times over, in a corner of a picture that is otherwise all moving leaves."""
    FOLDER.mkdir(exist_ok=True)
    with av.open(str(footage.SAMPLE)) as video:
        sample = [frame.to_ndarray(format="bgr24") for frame in video.decode(video=0)]

    def images():
        for index, inset in enumerate(sample * 4):
            image = footage.leaves(index, (1920, 1080))
            image[: len(inset), : inset.shape[1]] = inset
            yield image

    return footage.write(FOLDER / "windy1080.mp4", images(), options={"crf": "23"})


def blended_list(faces, count):
    """A watchlist of people who do not exist, each blended from two in a folder of photos."""
    folder, rng = FOLDER / f"blends{count}", np.random.default_rng(0)
    if not (folder / f"blend{count - 1}.jpg").exists():
        folder.mkdir(parents=True, exist_ok=True)
        read = partial(read_head, networks=Networks.load(Settings(models=Path("builtin")), Observer()))
        photos = {name: paths[:1] for name, paths in list(photos_by_person(faces).items())[: min(2 * count, 2000)]}
        heads = [each[0] for each in read_all(photos, read, Observer()).values()]
        for number in range(count):
            one, other = rng.choice(len(heads), 2, replace=False)
            cv2.imwrite(str(folder / f"blend{number}.jpg"), cv2.addWeighted(heads[one], 0.5, heads[other], 0.5, 0))
    return folder
