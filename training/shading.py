"""Step 7: learn the ways in which a lamp's direction changes a face, from the LFW people that were trained on.

python -m training.shading DATA streamface/models/weights/shading.npz
"""

import argparse
from pathlib import Path

import numpy as np

from streamface.events import Observer
from streamface.files import save_arrays
from streamface.learning.people import face_of, read_all, read_head
from streamface.matching import shading
from streamface.matching.templates import shrunk
from streamface.models.networks import Networks
from streamface.settings import Settings
from training.people import lfw_people
from training.shadows import LIGHTS, in_light

PEOPLE, RELIT_PEOPLE, AXES = 2000, 100, 10
RIDGE = 3
"""In mean variances. Ways in which faces differ anyway count for less, but the finest detail must not take over."""


def learn(heads: list[np.ndarray]) -> dict[str, np.ndarray]:
    def seen(heads: list[np.ndarray], width_px: float = 40) -> np.ndarray:
        return np.array([shading.brightness(shrunk(face_of(head), width_px)) for head in heads])

    plain, few = np.vstack([seen(heads, 80), seen(heads, 16)]), heads[:RELIT_PEOPLE]
    variances, directions = np.linalg.eigh(np.cov(plain.T))
    whitening = directions / np.sqrt(variances + RIDGE * variances.mean())
    lit = np.array([seen([in_light(head, light, ambient=0.3) for head in few]).mean(0) for light in LIGHTS])
    axes = np.linalg.svd((lit - seen(few).mean(0)) @ whitening, full_matrices=False).Vh[:AXES]
    return {"usual": plain.mean(0), "axes": (whitening @ axes.T).astype(np.float32)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    networks = Networks.load(Settings(models=args.data / "models"), Observer())
    photos = {
        each.name: sorted(each.iterdir())[:1] for each in lfw_people(args.data / "faces", held_out=False)[:PEOPLE]
    }
    heads = [each[0] for each in read_all(photos, lambda path: read_head(path, networks), Observer()).values()]
    save_arrays(args.out, shading.KIND, shading.VERSION, {}, learn(heads))


if __name__ == "__main__":
    main()
