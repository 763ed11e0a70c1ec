"""Step 7: measure how large the numbers in SFace's channels get, so that it can count in bytes.

    python -m training.reach DATA streamface/models/weights/sface_reach.npy

It sees what it will see in use: sharp faces, shrunk ones, and filmed ones that were restored.
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from streamface.cli.terminal import Terminal
from streamface.learning.guises import in_guises
from streamface.learning.people import face_of, read_all, read_head
from streamface.learning.probes import filmed_probes
from streamface.matching.templates import shrunk
from streamface.models.catalog import WEIGHTS
from streamface.models.exposure import with_contrast
from streamface.models.restorer import RestoringEmbedder
from streamface.models.rounding import links_of
from streamface.pipeline import Kit
from streamface.settings import Settings
from streamface.threads import one_thread_each
from training.people import training_photos

PHOTOS_OF_EACH_SET = 144
BATCH = 128
"""A channel's reach is the mean of its largest numbers in batches of so many faces, which leaves out the rarest."""


def measure_reach(network: Path, faces: np.ndarray) -> np.ndarray:
    """From (n, 3, side, side) RGB pictures, in a random order."""
    model = onnx.load(network)
    _, links = links_of(model)
    names = [links[0].conv.input[0], *(link.prelu.input[0] for link in links)]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    largest = [
        np.concatenate([abs(each).max((0, 2, 3)) for each in session.run(names, {"data": face[None]})])
        for face in faces.astype(np.float32)
    ]
    batches = np.array_split(largest, max(1, len(faces) // BATCH))
    return np.mean([batch.max(0) for batch in batches], axis=0).clip(1e-6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    rng, sface = np.random.default_rng(0), args.data / "models/sface.onnx"
    photos = {
        str(photos[index]): [photos[index]]
        for photos in training_photos(args.data / "faces").values()
        for index in rng.choice(len(photos), PHOTOS_OF_EACH_SET, replace=False)
    }
    with Terminal() as terminal, one_thread_each():
        kit, restorer = (
            Kit.load(Settings(models="builtin"), terminal),
            RestoringEmbedder(sface, WEIGHTS / "restorer.onnx"),
        )
        heads = [each[0] for each in read_all(photos, lambda path: read_head(path, kit.networks), terminal).values()]
        heads += in_guises(heads[::4])
        faces = [with_contrast(face_of(head)) for head in heads]
        faces += [shrunk(face, 14) for face in faces[::2]]
        for first, width_px in enumerate((10, 24)):
            filmed = filmed_probes(heads[first::4], width_px, kit.networks, {"": kit.reconstructor})
            faces += [restorer.restore(with_contrast(probes[""].face)) for probes in filmed if probes]
    np.save(args.out, measure_reach(sface, rng.permutation(faces)[..., ::-1].transpose(0, 3, 1, 2)))


if __name__ == "__main__":
    main()
