"""Our restorer: a network that redraws a small face, so that an embedder made for sharp ones knows it better."""

from pathlib import Path

import numpy as np

from streamface.models.embedder import Embedder
from streamface.models.exposure import with_contrast
from streamface.models.rewrites import multiply_in_bytes, spell_out_prelu, unlist_the_weights
from streamface.models.runtime import open_network, uses_cuda

RESTORED_UNDER_PX = 32


class RestoringEmbedder(Embedder):
    """A large embedder with the restorer before it. What that draws is a guess, so it is never shown or kept.

    `may_round` is for an embedder that is known to lose nothing when its large layers run in bytes.
    """

    def __init__(
        self, path: Path, restorer: Path, *, input_range: str = "0..255", device: str = "cpu", may_round: bool = False
    ) -> None:
        rounding = [multiply_in_bytes] if may_round and not uses_cuda(device) else []
        rewrites = [unlist_the_weights, *rounding, spell_out_prelu]
        super().__init__(path, input_range=input_range, device=device, rewrites=rewrites)
        self._restorer = open_network(restorer, device=device)

    def restore(self, face: np.ndarray) -> np.ndarray:
        """From one aligned BGR face to another."""
        blob = np.ascontiguousarray(face[None, ..., ::-1].transpose(0, 3, 1, 2), np.float32)
        return self._restorer.run(None, {"data": blob})[0][0, ::-1].transpose(1, 2, 0).clip(0, 255)

    def of_filmed(self, face: np.ndarray, face_px: float) -> np.ndarray:
        """The vector of a face that shows as much as a sharp camera would of one `face_px` wide."""
        face = with_contrast(face)
        return self((self.restore(face) if face_px < RESTORED_UNDER_PX else face)[None])[0]
