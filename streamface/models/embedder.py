"""Any face embedder of the usual kind: an aligned 112x112 RGB face in, a vector out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from streamface.errors import UsageError
from streamface.geometry import FACE_SIDE
from streamface.models.runtime import Rewrite, open_network

INPUT_RANGES = {"0..255": (1.0, 0.0), "0..1": (1 / 255, 0.0), "-1..1": (1 / 127.5, -1.0)}
_BATCH = 8


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors))[..., None], 1e-9)


class Embedder:
    def __init__(
        self, path: Path, *, input_range: str = "0..255", device: str = "cpu", rewrites: Sequence[Rewrite] = ()
    ) -> None:
        self._session = open_network(path, device=device, rewrites=rewrites)
        self._gain, self._offset = INPUT_RANGES[input_range]
        inputs = self._session.get_inputs()
        picture = next((each for each in inputs if each.name == "data"), inputs[0])
        self._input, shape = picture.name, picture.shape
        self._type = np.float16 if "float16" in picture.type else np.float32
        self._channels_last = bool(shape) and shape[-1] == 3
        self._batch = 1 if not shape or isinstance(shape[0], int) else _BATCH
        try:
            vector = self(np.full((1, FACE_SIDE, FACE_SIDE, 3), 128, np.uint8))[0]
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise UsageError(
                f"{path} is not a face embedder: it takes {shape}, not one {FACE_SIDE}x{FACE_SIDE} RGB face"
            ) from error
        self.features = len(vector)
        if not 8 <= self.features <= 8192 or not np.isfinite(vector).all():
            raise UsageError(f"{path} is not a face embedder: it does not give one vector of 8 to 8192 numbers")

    def __call__(self, faces: np.ndarray) -> np.ndarray:
        """The (n, features) vectors, as the network gives them, of (n, 112, 112, 3) BGR faces in 0..255."""
        rgb = faces[..., ::-1] if self._channels_last else faces[..., ::-1].transpose(0, 3, 1, 2)
        blob: np.ndarray = np.ascontiguousarray(rgb, self._type)
        if self._gain != 1:
            blob = blob * self._gain + self._offset
        batches = [blob[first : first + self._batch] for first in range(0, len(blob), self._batch)]
        vectors = [self._session.run(None, {self._input: batch})[0].reshape(len(batch), -1) for batch in batches]
        return np.concatenate(vectors).astype(np.float32)
