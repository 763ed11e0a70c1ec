"""Step 5: film training faces and send them through the real tracker, for the restorer's second stage.

    python -m training.tracks DATA WORK

What the restorer is given in a watch has the tracker's, the aligner's and the reconstructor's own errors, which
`degrade` only imitates. Finished shards are kept, and several copies may share the work.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from streamface import geometry
from streamface.events import Observer
from streamface.learning.filming import WAVE, windows_of_wave
from streamface.learning.people import HEAD_GRID
from streamface.learning.probes import probes_of
from streamface.models.networks import Networks
from streamface.reconstruction.interpolation import shift_add
from streamface.settings import Settings
from training import degrade
from training.faces import RESTORED_SHARES, claim, load, poses_of

SHARDS, SHARD_WAVES = 42, 50


def in_colours_of(filmed: np.ndarray, sharp: np.ndarray) -> np.ndarray:
    """The sharp face, as dark or as grey as the camera saw it: restoring that would be a guess."""
    wanted, given = (cv2.resize(face, (8, 8), interpolation=cv2.INTER_AREA).reshape(-1, 3) for face in (filmed, sharp))
    given = np.c_[given, np.full(len(given), 30.0)]
    change = np.linalg.solve(given.T @ given + 20 * np.eye(4), given.T @ wanted + 20 * np.eye(4, 3))
    return cv2.transform(sharp, change.T * (1, 1, 1, 30))


def wave(
    rng: np.random.Generator, sources: list[tuple[np.ndarray, np.ndarray]], networks: Networks
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each head that was found: its track's picture, the sharp face and the teacher's vector."""
    drawn = [sources[which] for which in rng.choice(len(sources), WAVE, p=list(RESTORED_SHARES.values()))]
    photos = [(np.array(wides[index := rng.integers(len(wides))]), vectors[index]) for wides, vectors in drawn]
    heads = [degrade.relight(rng, cv2.flip(head, 1) if rng.random() < 0.5 else head) for head, _ in photos]
    tracks = windows_of_wave(heads, 8 * 3.75 ** rng.random(), networks.detector, rng)
    faces = degrade.sharp(heads, HEAD_GRID, list(poses_of(np.array(heads), HEAD_GRID)), geometry.FACE_SIDE)
    lessons = []
    for windows, face, (_, vector) in zip(tracks, faces, photos, strict=True):
        for probe in probes_of(windows, networks, {"shift-add": shift_add}).values():
            filmed = probe.face.round().astype(np.uint8)
            lessons.append((filmed, in_colours_of(filmed, face), vector))
    return lessons


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    networks = Networks.load(Settings(models=args.data / "models"), Observer()).without_large()
    sources = [(load(args.work, name)["wide"], np.load(args.work / f"{name}.vectors.npy")) for name in RESTORED_SHARES]
    for shard in range(SHARDS):
        if claim(args.work, f"tracks{shard}"):
            rng, partial = np.random.default_rng([1, shard]), args.work / f"tracks{shard}.partial.npz"
            lessons = [lesson for _ in range(SHARD_WAVES) for lesson in wave(rng, sources, networks)]
            np.savez(partial, *zip(*lessons, strict=True))
            partial.rename(args.work / f"tracks{shard}.npz")
            print(f"tracks{shard} done", flush=True)


if __name__ == "__main__":
    main()
