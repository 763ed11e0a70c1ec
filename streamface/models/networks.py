"""The set of networks that one run uses."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from streamface.errors import UsageError
from streamface.events import Observer
from streamface.files import check_reachable, fingerprint, sha256
from streamface.models import catalog
from streamface.models.aligner import Aligner
from streamface.models.embedder import Embedder
from streamface.models.exposure import LEAST_CONTRAST
from streamface.models.restorer import RestoringEmbedder
from streamface.models.yunet import Detector
from streamface.settings import Settings

_SFACE_COPY = "c823baa9b4272a0bdb72bae58cc4b00569d2b34ed042af63b2470fd0fb9f9d11"
"""The block-quantised SFace expanded to floats, on which SFace's shipped calibration was measured."""


@dataclass(frozen=True)
class Networks:
    """`large` is SFace or the user's embedder, if there is one. The ids change whenever the weights do."""

    detector: Detector
    aligner: Aligner
    small: Embedder
    large: RestoringEmbedder | None
    names: tuple[str, ...]
    small_id: str
    large_id: str | None

    @classmethod
    def load(cls, settings: Settings, observer: Observer) -> Self:
        if settings.embedder and not settings.embedder.is_file():
            check_reachable(settings.embedder)
            raise UsageError(f"there is no embedder file {settings.embedder}")
        found, device = catalog.locate(settings.models, observer), settings.device
        detector, detector_name = _detector(found.get("yunet"), device)
        aligner, small, restorer = (catalog.WEIGHTS / f"{name}.onnx" for name in ("aligner", "smallface", "restorer"))
        names, large, large_id = [detector_name, "smallface (built in)"], None, None
        if path := settings.embedder or found.get("sface"):
            input_range = settings.embedder_range if settings.embedder else "0..255"
            digest = sha256(path)
            is_sface = digest in (catalog.SFACE.sha256, _SFACE_COPY) and input_range == "0..255"
            large = RestoringEmbedder(path, restorer, input_range=input_range, device=device, may_round=is_sface)
            large_id = fingerprint("sface" if is_sface else digest, input_range, sha256(restorer), LEAST_CONTRAST)
            names.append(f"SFace ({path.name})" if is_sface else path.name)
        small_id = fingerprint(sha256(aligner), sha256(small))
        return cls(
            detector,
            Aligner(aligner, device=device),
            Embedder(small, device=device),
            large,
            tuple(names),
            small_id,
            large_id,
        )

    def without_large(self) -> Self:
        return replace(self, large=None, large_id=None, names=self.names[:2])


def _detector(path: Path | None, device: str) -> tuple[Detector, str]:
    if path:
        if sha256(path) != catalog.YUNET.sha256:
            raise UsageError(
                f"{path} is not the makers' file (its hash differs): delete it and run `streamface models get`"
            )
        return Detector(path, device=device), f"YuNet ({path.name})"
    return Detector(device=device), "YuNet (built in)"
