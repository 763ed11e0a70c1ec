"""Step 1: align the training photos.

    python -m training.faces DATA WORK

DATA holds faces/, models/ and teacher/.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from streamface import geometry
from streamface.models.yunet import Detector
from training.people import lfw_people, training_photos

MARGIN = 16
SIDE = geometry.FACE_SIDE + 2 * MARGIN
"""A training head is an aligned face with this margin."""


class Heads(NamedTuple):
    """(n, 3, SIDE, SIDE) RGB pictures, and their (n, 5, 2) landmarks in aligned pixels."""

    pictures: np.ndarray
    landmarks_xy: np.ndarray


def align(photos: list[Path], detector: Detector) -> Heads:
    """The central face of each photo that has one."""
    pictures, landmarks = [], []
    for photo in photos:
        image = cv2.copyMakeBorder(cv2.imread(str(photo)), 24, 24, 24, 24, cv2.BORDER_REPLICATE)
        if not len(found := detector(image, 0.7)):
            continue
        offsets = geometry.centres(found.boxes_xywh) - np.array(image.shape[1::-1]) / 2
        points = found.landmarks_xy[np.argmin((offsets**2).sum(1))]
        pose = geometry.pose_of(points)
        head = geometry.sample(image, geometry.compose(pose, geometry.grid(SIDE, SIDE, -MARGIN, -MARGIN)), SIDE)
        pictures.append(head[..., ::-1].transpose(2, 0, 1))
        landmarks.append(geometry.apply(geometry.invert(pose), points))
    return Heads(np.array(pictures), np.array(landmarks))


def read(work: Path, name: str) -> Heads:
    return Heads(**np.load(work / f"{name}.npz"))


def yaw(landmarks_xy: np.ndarray) -> np.ndarray:
    """How far the nose lies to one side of the eyes and mouth, in aligned pixels."""
    return landmarks_xy[..., 2, 0] - landmarks_xy[..., [0, 1, 3, 4], 0].mean(-1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    detector = Detector(args.data / "models/face_detection_yunet_2023mar.onnx")
    held_out = [
        photo for person in lfw_people(args.data / "faces", held_out=True) for photo in sorted(person.iterdir())
    ]
    for name, photos in {**training_photos(args.data / "faces"), "held_out": held_out}.items():
        np.savez(args.work / f"{name}.npz", **align(photos, detector)._asdict())


if __name__ == "__main__":
    main()
