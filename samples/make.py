"""Makes camera.mp4 and gallery/ from two public-domain portraits: python samples/make.py"""

from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
import skimage.data
from matplotlib import cbook

from streamface.events import Observer
from streamface.models.networks import Networks
from streamface.settings import Settings

HERE = Path(__file__).parent
WIDTH, HEIGHT, FPS, SECONDS, FINE = 480, 270, 15, 8, 4


def portraits() -> dict[str, np.ndarray]:
    hopper = cv2.imread(str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))
    return {"Eileen Collins": np.ascontiguousarray(skimage.data.astronaut()[..., ::-1]), "Grace Hopper": hopper}


def hall() -> np.ndarray:
    """A plain wall with two doors, at `FINE` times the camera's resolution."""
    height, width = HEIGHT * FINE, WIDTH * FINE
    scene = np.linspace((150, 160, 168), (120, 128, 134), height, dtype=np.float32)[:, None].repeat(width, 1)
    scene[int(0.78 * height) :] = (84, 92, 100)
    for left in (0.08, 0.8):
        scene[int(0.14 * height) : int(0.78 * height), int(left * width) : int((left + 0.12) * width)] = (70, 88, 112)
    return scene


def figure(photo: np.ndarray, box: np.ndarray, coat_bgr: tuple[int, int, int]) -> tuple[np.ndarray, np.ndarray]:
    """A head on a plain coat, with its cover as a fourth channel, and where the face's centre is."""
    x, y, width, height = box
    centre = np.array([x + width / 2, y + height / 2])
    canvas = np.zeros((int(centre[1] + 7 * height), photo.shape[1], 4), np.float32)
    cv2.ellipse(
        canvas,
        (int(centre[0]), int(centre[1] + 3 * height)),
        (int(1.15 * width), int(2.55 * height)),
        0,
        0,
        360,
        (*coat_bgr, 1),
        -1,
    )
    rows, columns = np.indices(photo.shape[:2])
    cover = np.clip(
        (1 - np.hypot((columns - centre[0]) / (0.74 * width), (rows - centre[1] + 0.1 * height) / (0.76 * height)))
        * 10,
        0,
        1,
    )[..., None]
    canvas[: len(photo)] = canvas[: len(photo)] * (1 - cover) + np.dstack([photo, np.ones(photo.shape[:2])]) * cover
    return canvas, centre


def frames(walkers: list[tuple[np.ndarray, np.ndarray, float, float, float, float]]) -> Iterator[np.ndarray]:
    """Each walker is a figure, its face's centre and width, when it sets out, and where it starts and ends."""
    rng, backdrop = np.random.default_rng(0), hall()
    for index in range(FPS * SECONDS):
        scene = backdrop.copy()
        for picture, centre, face_px, start_s, from_x, to_x in walkers:
            if 0 <= (progress := (index / FPS - start_s) / 4.5) <= 1:
                scale = FINE * (14 + 10 * progress) / face_px
                small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
                at = FINE * np.array(
                    [WIDTH * (from_x + (to_x - from_x) * progress), 105 + 14 * progress + np.sin(index * 0.8)]
                )
                move = cv2.getRotationMatrix2D(tuple(centre * scale), 2 * np.sin(index * 0.4), 1)
                move[:, 2] += at - centre * scale
                seen = cv2.warpAffine(small, move, scene.shape[1::-1])
                scene = scene * (1 - seen[..., 3:]) + seen[..., :3]
        sensor = cv2.resize(cv2.GaussianBlur(scene, (0, 0), 0.35 * FINE), (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
        yield (0.9 * sensor + rng.normal(0, 2, (HEIGHT, WIDTH, 1))).clip(0, 255).astype(np.uint8)


def main() -> None:
    detector, walkers = Networks.load(Settings(models=Path("builtin")), Observer()).detector, []
    routes = [(0.4, 0.14, 0.7, (40, 90, 190)), (3.0, 0.86, 0.3, (70, 45, 30))]
    for (name, photo), (start_s, from_x, to_x, coat) in zip(portraits().items(), routes, strict=True):
        faces = detector(photo, 0.7)
        box = faces.boxes_xywh[faces.scores.argmax()]
        walkers.append((*figure(photo, box, coat), box[2], start_s, from_x, to_x))
        x, y, width, height = box
        head = photo[
            max(0, int(y - 0.5 * height)) : int(y + 1.4 * height), max(0, int(x - 0.6 * width)) : int(x + 1.6 * width)
        ]
        cv2.imwrite(str(HERE / "gallery" / f"{name}.jpg"), head)
    with av.open(str(HERE / "camera.mp4"), "w") as out:
        stream = out.add_stream("libx264", FPS, {"crf": "21", "g": "30", "threads": "1"})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for frame in frames(walkers):
            out.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="bgr24")))
        out.mux(stream.encode())


if __name__ == "__main__":
    main()
