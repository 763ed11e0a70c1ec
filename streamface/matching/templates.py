"""What is kept of an enrolled photo, and the comparisons with a probe that make up q."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from streamface import geometry
from streamface.files import fingerprint
from streamface.matching.evidence import Probe
from streamface.matching.linear import BASE_SIDE, PROBE_SIDES, LinearModel, inner_face
from streamface.matching.portraits import POOR_CLARITY
from streamface.matching.shading import greyness, shading_of
from streamface.matching.sharpness import PHOTO_LEANS, Sharpness
from streamface.models.embedder import unit
from streamface.models.exposure import with_contrast
from streamface.models.networks import Networks
from streamface.reconstruction.imaging import RECONSTRUCTED_BLUR_PX

SIZES_PX = (8, 12, 16, 24, 48)
"""The face widths for which weights and calibrations are kept. A probe is scored as the nearest."""
SHRUNK_PX = {"small": SIZES_PX[:-1], "large": (10, 18)}
"""The sizes at which each network also sees an enrolled photo. The slow one's two are mixed to suit any small probe."""

Templates = dict[str, np.ndarray]
"""Parallel float16 arrays, a row for each photo or person. Each name is a kind of feature, at a resolution."""


def shrunk(face: np.ndarray, width_px: float) -> np.ndarray:
    """An aligned face as it would be reconstructed from a camera that saw it `width_px` wide."""
    pixel = geometry.FACE_WIDTH / width_px
    floats = face.astype(np.float32)  # OpenCV blurs bytes at a third of the speed
    return cv2.GaussianBlur(floats, (0, 0), RECONSTRUCTED_BLUR_PX * pixel, borderType=cv2.BORDER_REPLICATE)


def stacked(rows: list[Templates]) -> Templates:
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


def chosen(templates: Templates, rows: np.ndarray | slice) -> Templates:
    return {name: values[rows] for name, values in templates.items()}


def blur_factor(templates: Templates) -> np.ndarray:
    """How many times more strangers each row can draw than a sharp photo, since blurred faces look alike.

    The range is from sharp photos to 10 px crops, as measured on development people.
    """
    return 6 ** _poorness(templates)


def cover_factor(templates: Templates, probe_clarity: float) -> np.ndarray:
    """The same where neither the row nor the probe shows much of a face: all balaclavas look alike.

    The range is from a sharp, bare face to such coverings, painted on development people. The poorest crops have
    half the clarity with nothing over them.
    """
    clarity = np.maximum(templates["clarity"][:, 0] / (1 - _poorness(templates) / 2), probe_clarity)
    return np.exp(np.interp(clarity, [0.31, 0.42, 0.49], np.log([3e6, 70, 1])))


def are_poor(templates: Templates) -> np.ndarray:
    """Which rows are so small, unclear or smeared that their own person may score far lower than most do."""
    is_unclear = templates["clarity"][:, 0] < POOR_CLARITY
    return is_unclear | (_poorness(templates) > 0.5) | (templates["smear"][:, 0] > 0.5)


def _poorness(templates: Templates) -> np.ndarray:
    return np.interp(templates["blur"][:, 0], [0.86, 0.96], [0, 1])


@dataclass(frozen=True)
class Comparer:
    """Each entry of q, less its sign and what depends on one side alone, is a probe's part times a person's part."""

    networks: Networks
    linear: LinearModel

    @property
    def id(self) -> str:
        """Changes whenever templates or scores would."""
        return fingerprint(self.networks.small_id, self.networks.large_id, self.linear.id, SHRUNK_PX)

    def template(self, face: np.ndarray) -> Templates:
        def vectors(kind: str, sharp: np.ndarray, embed: Callable[[np.ndarray], np.ndarray]) -> Templates:
            versions = {kind: sharp} | {f"{kind}{px}": shrunk(sharp, px) for px in SHRUNK_PX[kind]}
            return dict(zip(versions, embed(np.array([*versions.values()])), strict=True))

        small, large = self.networks.small, self.networks.large
        rows = vectors("small", face, lambda faces: small(faces) + small(faces[:, :, ::-1]))
        clarity = np.linalg.norm(rows["small"], keepdims=True) / 2
        rows |= vectors("large", with_contrast(face), large) if large else {}
        rows = {name: unit(vector) for name, vector in rows.items()} | {"clarity": clarity}
        rows["blur"] = rows["small"][None] @ rows["small16"]  # shrinking a poor photo changes little
        rows["shading"], rows["grey"] = shading_of(face), np.array([greyness(face)])
        rows["smear"] = np.array([Sharpness.of(face).is_smeared(PHOTO_LEANS)])
        base = inner_face(face, BASE_SIDE)[None]
        rows |= {f"linear{side}": each.features_of(base)[0] for side, each in self.linear.resolutions.items()}
        return {name: values[None].astype(np.float16) for name, values in rows.items()}

    def probe_parts(self, probe: Probe, size: int) -> dict[str, np.ndarray]:
        side = _probe_side(size)
        linear = -self.linear.resolutions[side].matcher.probe_vectors(inner_face(probe.face, side)[None])[0, :-2]
        return {"linear": linear, "small": probe.small} | ({} if probe.large is None else {"large": probe.large})

    def entries(self, size: int) -> list[tuple[str, str]]:
        """q's entries at a size: which part of the probe meets which of a template's arrays."""
        is_small = size in SHRUNK_PX["small"]
        entries = [("linear", f"linear{_probe_side(size)}"), ("small", "small")]
        entries += [("small", f"small{size}")] if is_small else []
        if self.networks.large:
            entries += [("large", "large"), *(("large", f"large{px}") for px in SHRUNK_PX["large"] if is_small)]
        return entries


def _probe_side(size: int) -> int:
    return min(size, PROBE_SIDES[-1])
