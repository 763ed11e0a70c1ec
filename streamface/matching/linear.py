"""The linear model that a watch uses: the face prior, and two-resolution S²R² for each of a few probe sides."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from streamface.files import fingerprint, load_arrays
from streamface.matching.features import normalised
from streamface.matching.s2r2 import S2R2
from streamface.reconstruction.imaging import LUMA
from streamface.reconstruction.subspaces import FacePrior, Subspace

KIND, VERSION = "model file", 1
BASE_SIDE, PROBE_SIDES = 24, (8, 12, 16)


def inner_face(face: np.ndarray, side: int) -> np.ndarray:
    """The grey inside of an aligned face, without hair or backdrop, as a normalised vector of side² pixels."""
    inside = face[22:110, 12:100].astype(np.float32) @ LUMA
    return normalised(cv2.resize(inside, (side, side), interpolation=cv2.INTER_AREA).ravel())


def at_unit_energy(bases: np.ndarray, filming: np.ndarray) -> np.ndarray:
    """(n, pixels) faces, scaled so that each has unit energy once filmed, as a probe has."""
    return bases / np.maximum(np.linalg.norm(bases @ filming.T, axis=1, keepdims=True), 1e-9)


@dataclass(frozen=True)
class Resolution:
    """For one probe side: B, the stacked FⱼDⱼ that give a person's features, and the tuned matcher."""

    filming: np.ndarray
    features: np.ndarray
    s2r2: S2R2
    w: np.ndarray

    @cached_property
    def matcher(self) -> S2R2:
        return self.s2r2.weighted(self.w)

    def features_of(self, bases: np.ndarray) -> np.ndarray:
        return at_unit_energy(bases, self.filming) @ self.features.T


@dataclass(frozen=True)
class LinearModel:
    prior: FacePrior
    resolutions: dict[int, Resolution]

    @cached_property
    def id(self) -> str:
        return fingerprint(*(values.ravel()[:2000].tobytes() for values in self.arrays().values()))

    def arrays(self) -> dict[str, np.ndarray]:
        subspace = self.prior.subspace
        arrays = {name: getattr(subspace, name) for name in ("mean", "axes", "deviations", "rotation")}
        arrays["residual_deviations"] = self.prior.residual_deviations
        for side, each in self.resolutions.items():
            arrays |= {
                f"filming{side}": each.filming,
                f"features{side}": each.features,
                f"forms{side}": each.s2r2.forms,
                f"w{side}": each.w,
            }
        return {name: values.astype(np.float32) for name, values in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> Self:
        subspace = Subspace(*(arrays[name].astype(float) for name in ("mean", "axes", "deviations", "rotation")))
        resolutions = {
            side: Resolution(
                arrays[f"filming{side}"],
                arrays[f"features{side}"],
                S2R2(arrays[f"forms{side}"], side**2),
                arrays[f"w{side}"],
            )
            for side in PROBE_SIDES
        }
        return cls(FacePrior(subspace, arrays["residual_deviations"]), resolutions)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.from_arrays(load_arrays(path, KIND, VERSION)[1])
