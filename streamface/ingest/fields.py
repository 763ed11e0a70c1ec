"""Interlaced pictures, whose even and odd rows show two moments. A recorder may not declare them."""

import cv2
import numpy as np

COMBED = 1.1
"""In squares, neighbouring rows of a face differ a third to a half as much as rows two apart; of noise, as much."""


def is_combed(plane: np.ndarray) -> bool:
    near, far = (cv2.norm(rows, plane[:-2], cv2.NORM_L2SQR) for rows in (plane[1:-1], plane[2:]))
    return near > COMBED * far


def one_field(plane: np.ndarray) -> np.ndarray:
    """The plane with its odd rows, which show another moment, replaced by the mean of their neighbours."""
    whole = plane.copy()
    whole[1:-1:2] = cv2.addWeighted(plane[:-2:2], 0.5, plane[2::2], 0.5, 0)
    return whole


def uncombed(plane: np.ndarray) -> np.ndarray:
    return one_field(plane) if is_combed(plane) else plane
