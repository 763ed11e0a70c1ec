"""Where a face is: boxes, poses and aligned crops.

Points are (x, y) with pixel centres on whole numbers. A *pose* is a 2x3 matrix that takes a point of
the aligned 112x112 face to the picture that the face was seen in.
"""

import math

import cv2
import numpy as np

FACE_SIDE = 112
"""The side of an aligned face, as face embedders expect it."""

FACE_WIDTH, FACE_HEIGHT = 82.0, 108.0
"""The size of the detector's box of a typical face, once the face is aligned."""

TEMPLATE_XY = np.array([[38.29, 51.70], [73.53, 51.50], [56.03, 71.74], [41.55, 92.37], [70.73, 92.20]])
"""Eyes, nose and mouth corners of an aligned face, each pair from the picture's left to its right."""

FACE_CENTRE_XY = np.array([56.0, 68.0])

BROWS_TO_CHIN = np.s_[28:108, 20:92]
"""The rows and columns of an aligned face that show little but skin and features."""


def similarity(
    scale: float = 1.0,
    angle_rad: float = 0.0,
    shift_xy: np.ndarray | tuple[float, float] = (0, 0),
    *,
    about_xy: np.ndarray | tuple[float, float] = (0, 0),
) -> np.ndarray:
    """The 2x3 matrix that scales and turns about a point, then shifts."""
    cos, sin = scale * math.cos(angle_rad), scale * math.sin(angle_rad)
    x, y = map(float, about_xy)
    return np.array([[cos, -sin, x - cos * x + sin * y + shift_xy[0]], [sin, cos, y - sin * x - cos * y + shift_xy[1]]])


def compose(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """The 2x3 matrix that applies `inner`, then `outer`."""
    both = outer[:, :2] @ inner
    both[:, 2] += outer[:, 2]
    return both


def invert(matrix: np.ndarray) -> np.ndarray:
    return cv2.invertAffineTransform(matrix)


def apply(matrix: np.ndarray, points_xy: np.ndarray) -> np.ndarray:
    return points_xy @ matrix[:, :2].T + matrix[:, 2]


def scale_of(matrix: np.ndarray) -> float:
    return float(abs(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]) ** 0.5)


def fit_similarity(source_xy: np.ndarray, target_xy: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The least-squares similarity from (n, 2) points to (n, 2) points."""
    share = np.full(len(source_xy), 1 / len(source_xy)) if weights is None else weights / weights.sum()
    source, target = source_xy @ [1, 1j], target_xy @ [1, 1j]
    source_mean, target_mean = share @ source, share @ target
    centred = source - source_mean
    turn = (share * centred.conj()) @ (target - target_mean) / (share @ abs(centred) ** 2)
    shift = target_mean - turn * source_mean
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def pose_of(landmarks_xy: np.ndarray) -> np.ndarray:
    """The pose that five (5, 2) landmarks imply."""
    return fit_similarity(TEMPLATE_XY, landmarks_xy)


def grid(side: int, span: float = FACE_SIDE, left: float = 0.0, top: float = 0.0) -> np.ndarray:
    """The matrix from a `side` x `side` picture to the square of the aligned face that it covers."""
    step = span / side
    return similarity(step, 0.0, (left + (step - 1) / 2, top + (step - 1) / 2))


def sample(image: np.ndarray, to_image: np.ndarray, side: int, *, enlarging: int = cv2.INTER_CUBIC) -> np.ndarray:
    """A `side` x `side` picture whose pixel p is `image` at `to_image` p, averaged where that shrinks it."""
    step = scale_of(to_image)
    if step > 1.4:
        fine = min(int(np.ceil(step)), 8)
        large = warp(image, compose(to_image, grid(side * fine, side)), (side * fine, side * fine), cv2.INTER_LINEAR)
        return cv2.resize(large, (side, side), interpolation=cv2.INTER_AREA)
    return warp(image, to_image, (side, side), enlarging)


def warp(image: np.ndarray, to_image: np.ndarray, size: tuple[int, int], interpolation: int) -> np.ndarray:
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, to_image, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def cut(image: np.ndarray, left: int, top: int, width: int, height: int) -> np.ndarray:
    """A rectangle of a picture, with the picture's edge repeated wherever the rectangle leaves it."""
    if left >= 0 and top >= 0 and left + width <= image.shape[1] and top + height <= image.shape[0]:
        return image[top : top + height, left : left + width]
    rows, columns = np.arange(top, top + height), np.arange(left, left + width)
    return image.take(rows, 0, mode="clip").take(columns, 1, mode="clip")


def centres(boxes_xywh: np.ndarray) -> np.ndarray:
    return boxes_xywh[..., :2] + boxes_xywh[..., 2:] / 2


def overlaps(a_xywh: np.ndarray, b_xywh: np.ndarray) -> np.ndarray:
    """The (n, m) areas shared by (n, 4) and (m, 4) boxes, as shares of the smaller box of each pair."""
    a, b = a_xywh[:, None], b_xywh[None]
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    return sides.clip(0).prod(-1) / np.minimum(a[..., 2:].prod(-1), b[..., 2:].prod(-1)).clip(1e-9)
