"""Super-resolution: from the registered frames of a window to one aligned face."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from streamface.reconstruction.imaging import View
from streamface.reconstruction.interpolation import bilinear, shift_add
from streamface.reconstruction.pixel_pocs import pixel_pocs
from streamface.reconstruction.subspace_map import ica_map, pca_map
from streamface.reconstruction.subspace_pocs import POCS_BY_CONSTRAINT
from streamface.reconstruction.subspaces import FacePrior
from streamface.reconstruction.tikhonov import tikhonov


class Reconstructor(Protocol):
    def __call__(self, views: list[View], /) -> np.ndarray:
        """The aligned (112, 112, 3) float32 BGR face, from views of which the first is the reference."""


RECONSTRUCTORS: dict[str, Callable[[FacePrior, str], Reconstructor]] = {
    "shift-add": lambda prior, constraint: shift_add,
    "bilinear": lambda prior, constraint: bilinear,
    "tikhonov": lambda prior, constraint: tikhonov,
    "pixel-pocs": lambda prior, constraint: pixel_pocs,
    "pca-pocs": lambda prior, constraint: prior.reconstructor(POCS_BY_CONSTRAINT[constraint], independent=False),
    "ica-pocs": lambda prior, constraint: prior.reconstructor(POCS_BY_CONSTRAINT[constraint], independent=True),
    "pca-map": lambda prior, constraint: prior.reconstructor(pca_map, independent=False),
    "ica-map": lambda prior, constraint: prior.reconstructor(ica_map, independent=True),
}
"""How to make each one, given the face prior and the constraint set of the subspace POCS methods."""


def uses_face_prior(name: str) -> bool:
    """Such a method can show detail that the camera never saw."""
    return name.startswith(("pca", "ica"))


def variant(name: str, constraint: str) -> str:
    """One name for a method together with its constraint set, where it has one."""
    return f"{name}-{constraint}" if name in ("pca-pocs", "ica-pocs") and constraint != "outliers" else name


VARIANTS = {
    variant(name, constraint): (name, constraint) for name in RECONSTRUCTORS for constraint in ("variance", "outliers")
}
