"""Step 1: align the training photos, blend new faces from them, and have the teacher embed each one.

    python -m training.faces DATA WORK

DATA holds faces/, models/ and teacher/. Finished shards are kept, and several copies may share the work.
"""

import argparse
import time
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from streamface import geometry
from streamface.learning.people import HEAD_GRID, HEAD_MARGIN, HEAD_SIDE
from streamface.models.aligner import Aligner
from streamface.models.catalog import WEIGHTS
from streamface.models.runtime import open_network
from streamface.models.yunet import OnnxYuNet
from training.people import lfw_people, training_photos

KEPT_SIDE, KEPT_GRID = 80, geometry.grid(80, 128, -8, 0)
"""What a shard keeps of each face: the network's view, with a margin for misalignment."""
SHARD_FACES = 20_000
FIRST_BLENDS, LATER_BLENDS = range(20), range(20, 34)
"""The shards of blends for each stage of the small-face network."""
SOURCE_SHARES = {"lfw": 0.46, "portraits": 0.08, "fairface": 0.46}
"""How often each set lends a face to a blend."""
RESTORED_SHARES = {"lfw": 0.45, "portraits": 0.1, "fairface": 0.45}
"""How often the restorer is shown each set."""


class Teacher:
    def __init__(self, data: Path) -> None:
        self._session = open_network(data / "teacher/edgeface_xs.onnx")

    def __call__(self, wide: np.ndarray) -> np.ndarray:
        faces = wide[:, HEAD_MARGIN:-HEAD_MARGIN, HEAD_MARGIN:-HEAD_MARGIN, ::-1].transpose(0, 3, 1, 2)
        vectors = self._session.run(None, {self._session.get_inputs()[0].name: faces.astype(np.float32)})[0]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def align(photos: list[Path], detector: OnnxYuNet) -> dict[str, np.ndarray]:
    """The wide crop, aligned landmarks and folder name of the central face of each photo that has one."""
    wides, landmarks, folders = [], [], []
    for photo in photos:
        image = cv2.copyMakeBorder(cv2.imread(str(photo)), 24, 24, 24, 24, cv2.BORDER_REPLICATE)
        if not len(found := detector(image, 0.7)):
            continue
        offsets = geometry.centres(found.boxes_xywh) - np.array(image.shape[1::-1]) / 2
        points = found.landmarks_xy[np.argmin((offsets**2).sum(1))]
        pose = geometry.pose_of(points)
        to_image = geometry.compose(pose, HEAD_GRID)
        wides.append(geometry.sample(image, to_image, HEAD_SIDE))
        landmarks.append(geometry.apply(geometry.invert(pose), points))
        folders.append(photo.parent.name)
    return {"wide": np.array(wides), "landmarks": np.array(landmarks), "folders": np.array(folders)}


def load(work: Path, source: str) -> dict[str, np.ndarray]:
    return {key: np.load(work / f"{source}.{key}.npy", mmap_mode="r") for key in ("wide", "landmarks", "folders")}


@cache
def _aligner() -> Aligner:
    return Aligner(WEIGHTS / "aligner.onnx")


def poses_of(faces: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Aligned faces' poses as our aligner sees them, which is steadier than the detector's landmarks."""
    aligner, batches = _aligner(), np.array_split(faces, len(faces) // 32)
    poses = np.concatenate([aligner(list(batch), [geometry.invert(grid)] * len(batch)).poses for batch in batches])
    return np.array([geometry.compose(grid, pose) for pose in poses])


def yaw(landmarks: np.ndarray) -> np.ndarray:
    """How far the nose lies to one side of the eyes and mouth, in aligned pixels."""
    return landmarks[..., 2, 0] - landmarks[..., [0, 1, 3, 4], 0].mean(-1)


def smooth_noise(rng: np.random.Generator, knots: int, channels: int = 1) -> np.ndarray:
    noise = rng.standard_normal((knots, knots, channels), np.float32)
    return cv2.resize(noise, (HEAD_SIDE, HEAD_SIDE), interpolation=cv2.INTER_CUBIC)


class Blender:
    """Makes faces of people who do not exist: parts of two or three real ones, reshaped."""

    def __init__(self, work: Path) -> None:
        self._sources = [load(work, source) for source in SOURCE_SHARES]
        self._yaws = [yaw(np.array(source["landmarks"])) for source in self._sources]
        self._xy = np.indices((HEAD_SIDE, HEAD_SIDE), np.float32)[::-1].transpose(1, 2, 0).copy()
        radius = np.linalg.norm((self._xy - HEAD_MARGIN - (56, 72)) / (42, 52), axis=2)
        self._inside = np.clip((1.1 - radius) * 4, 0, 1).astype(np.float32)

    def _pick(self, rng: np.random.Generator, near_yaw: float) -> tuple[np.ndarray, np.ndarray]:
        which = rng.choice(len(self._sources), p=list(SOURCE_SHARES.values()))
        tried = rng.integers(len(self._yaws[which]), size=8)
        index = tried[np.argmin(abs(abs(self._yaws[which][tried]) - abs(near_yaw)))]
        wide, points = self._sources[which]["wide"][index], np.array(self._sources[which]["landmarks"][index])
        if self._yaws[which][index] * near_yaw < 0:
            return cv2.flip(wide, 1), points[[1, 0, 2, 4, 3]] * (-1, 1) + (geometry.FACE_SIDE - 1, 0)
        return np.array(wide), points

    def __call__(self, rng: np.random.Generator) -> np.ndarray:
        face, points = self._pick(rng, rng.normal(0, 6))
        core = np.s_[HEAD_MARGIN + 45 : HEAD_MARGIN + 100, HEAD_MARGIN + 32 : HEAD_MARGIN + 80]
        for _ in range(rng.choice(3, p=[0.12, 0.6, 0.28])):
            other, other_points = self._pick(rng, float(yaw(points)))
            design = np.c_[other_points + HEAD_MARGIN, np.ones(5)]
            move = np.linalg.lstsq(design, points + HEAD_MARGIN, rcond=None)[0].T
            other = cv2.warpAffine(other, move, face.shape[:2], flags=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            (mean, spread), (other_mean, other_spread) = cv2.meanStdDev(face[core]), cv2.meanStdDev(other[core])
            gain = np.sqrt((spread + 4) / (other_spread + 4) * (mean + 8) / (other_mean + 8)).clip(0.4, 1.8)
            other = cv2.transform(other, np.c_[np.diag(gain[:, 0]), mean - gain * other_mean])
            parts = smooth_noise(rng, rng.integers(4, 9))
            parts = (parts + parts[:, ::-1]) * rng.uniform(0.1, 0.9)  # faces are symmetric, so their parts are too
            share = np.clip(parts + rng.uniform(0.3, 0.8), 0, 1).astype(np.float32)
            if rng.random() < 0.7:
                share *= self._inside
            face = cv2.blendLinear(other, face, share, 1 - share)
        flow = smooth_noise(rng, rng.integers(5, 10), 2)
        flow = (flow + flow[:, ::-1] * np.array([-1, 1], np.float32)) * np.float32(rng.uniform(0.3, 1.2))
        moved = (
            points
            + HEAD_MARGIN
            - flow[tuple(np.round(points + HEAD_MARGIN).astype(int).clip(0, HEAD_SIDE - 1).T[::-1])]
        )
        realign = geometry.fit_similarity(geometry.TEMPLATE_XY + HEAD_MARGIN, moved)
        where = cv2.transform(self._xy, realign) + flow
        return cv2.remap(face, where, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def keep(wide: np.ndarray) -> np.ndarray:
    top, left = HEAD_MARGIN, HEAD_MARGIN - 8
    return cv2.resize(wide[top : top + 128, left : left + 128], (KEPT_SIDE, KEPT_SIDE), interpolation=cv2.INTER_AREA)


def wait_for(path: Path) -> Path:
    """A shard's file, which the step that makes it may not have reached yet."""
    while not path.exists():
        time.sleep(5)
    return path


def claim(work: Path, name: str) -> bool:
    """Whether this process is the first to ask for a piece of work."""
    try:
        (work / f"{name}.claimed").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def save_shard(work: Path, name: str, faces: list[np.ndarray], vectors: np.ndarray) -> None:
    np.save(work / f"{name}.faces.npy", np.array(faces))
    np.save(work / f"{name}.partial.npy", vectors.astype(np.float16))
    (work / f"{name}.partial.npy").rename(work / f"{name}.vectors.npy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(1)
    teacher, detector = Teacher(args.data), OnnxYuNet(args.data / "models/face_detection_yunet_2023mar.onnx")
    held_out = [
        photo for person in lfw_people(args.data / "faces", held_out=True) for photo in sorted(person.iterdir())
    ]
    for source, photos in {**training_photos(args.data / "faces"), "held_out": held_out}.items():
        if claim(args.work, source):
            aligned = align(photos, detector)
            for key, values in aligned.items():
                np.save(args.work / f"{source}.{key}.npy", values)
            batches = np.array_split(aligned["wide"], len(aligned["wide"]) // 8)
            vectors = np.concatenate([teacher(batch) for batch in batches])
            save_shard(args.work, source, [keep(wide) for wide in aligned["wide"]], vectors)
    blender = Blender(args.work)
    for shard in (*FIRST_BLENDS, *LATER_BLENDS):
        if claim(args.work, f"blend{shard}"):
            rng, faces, batches = np.random.default_rng(shard), [], []
            for _ in range(SHARD_FACES // 8):
                wides = np.array([blender(rng) for _ in range(8)])
                faces += map(keep, wides)
                batches.append(teacher(wides))
            save_shard(args.work, f"blend{shard}", faces, np.concatenate(batches))
            print(f"blend{shard} done", flush=True)


if __name__ == "__main__":
    main()
