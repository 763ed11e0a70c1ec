"""Shows training faces as a far camera would: light, lens, sensor, noise, H.264 and imperfect alignment."""

import cv2
import numpy as np

from streamface import geometry
from streamface.ingest.codec import through_h264
from streamface.reconstruction.imaging import blur_px

COLUMNS = 8
MIRROR = np.array([[-1.0, 0, geometry.FACE_SIDE - 1], [0, 1, 0]])


def misalignment(rng: np.random.Generator, shift: float, turn_rad: float, log_scale: float) -> np.ndarray:
    """A random error of pose, with these standard deviations."""
    return geometry.similarity(
        np.exp(rng.normal(0, log_scale)), rng.normal(0, turn_rad), rng.normal(0, shift, 2), about_xy=(56, 68)
    )


def aligned_view(rng: np.random.Generator, pose: np.ndarray, width_px: float) -> np.ndarray:
    """A pose, off by about as much as the aligner is on a face so wide."""
    return geometry.compose(
        pose, misalignment(rng, 0.5 + 11 / width_px, 0.008 + 0.2 / width_px, 0.008 + 0.18 / width_px)
    )


def mirrored(face: np.ndarray, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return cv2.flip(face, 1), geometry.compose(MIRROR, geometry.compose(pose, MIRROR))


def relight(rng: np.random.Generator, face: np.ndarray) -> np.ndarray:
    """Another exposure, white balance and direction of light; sometimes grey, sometimes partly hidden."""
    side = len(face)
    if rng.random() < 0.05:
        face = face.copy()
        (x, y), (w, h) = rng.integers(0, side, 2), rng.integers(side // 8, side // 3, 2)
        cv2.ellipse(face, (int(x), int(y)), (int(w), int(h)), 0, 0, 360, rng.integers(0, 200, 3).tolist(), -1)
    if rng.random() < 0.35:
        return face
    curve = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.2))
    gain = np.exp(rng.normal(-0.1, 0.18) + rng.normal(0, 0.06, 3))
    face = cv2.LUT(face, (255 * curve * gain + rng.normal(4, 8)).clip(0, 255).astype(np.uint8)[None])
    if rng.random() < 0.4:
        shade = (128 * np.exp(rng.normal(0, 0.22, (3, 3, 1)))).clip(0, 255).astype(np.uint8).repeat(3, axis=2)
        face = cv2.multiply(face, cv2.resize(shade, (side, side)), scale=1 / 128)
    if rng.random() < 0.12:
        face = cv2.cvtColor(cv2.cvtColor(face, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return face


def _view(image: np.ndarray, to_image: np.ndarray, side: int, interpolation: int) -> np.ndarray:
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, to_image, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def sharp(faces: list[np.ndarray], source_grid: np.ndarray, views: list[np.ndarray], side: int) -> np.ndarray:
    """Each face through its view (output pixels to aligned pixels), with no camera between."""
    to_source = geometry.invert(source_grid)
    return np.array(
        [
            _view(face, geometry.compose(to_source, view), side, cv2.INTER_LINEAR)
            for face, view in zip(faces, views, strict=True)
        ]
    )


def filmed(
    rng: np.random.Generator,
    faces: list[np.ndarray],
    source_grid: np.ndarray,
    views: list[np.ndarray],
    side: int,
    width_px: float,
    *,
    sharpened_share: float = 0.25,
) -> np.ndarray:
    """Each face filmed `width_px` wide for a few frames, which are then registered and averaged through its view."""
    source_side = len(faces[0])
    source_per_px = geometry.FACE_WIDTH / width_px / geometry.scale_of(source_grid)
    cell = int(source_side / source_per_px) // 2 * 2 + 2
    count = int(rng.choice([1, 2, 4], p=[0.2, 0.3, 0.5] if width_px < 24 else [0.5, 0.5, 0]))
    rows = -(-len(faces) // COLUMNS)
    frames = np.zeros((count, rows * cell, COLUMNS * cell, 3), np.uint8)
    to_sources = []
    for index, face in enumerate(faces):
        lens = rng.uniform(0.2, 0.6) if rng.random() < 0.85 else rng.uniform(0.6, 1.0)
        sigma = blur_px(lens) * source_per_px
        blurred = cv2.GaussianBlur(face, (0, 0), np.sqrt(max(sigma**2 - 0.25, 0.05)))
        start, step, turn = rng.uniform(-0.5, 0.5, 2), rng.normal(0, 0.3, 2), rng.normal(0, 0.08)
        top, left = index // COLUMNS * cell, index % COLUMNS * cell
        to_sources.append([])
        for time, frame in enumerate(frames):
            shift = (source_side - cell) / 2 + (start + step * time) * source_per_px
            to_source = geometry.similarity(source_per_px, turn, shift, about_xy=((cell - 1) / 2, (cell - 1) / 2))
            frame[top : top + cell, left : left + cell] = _view(blurred, to_source, cell, cv2.INTER_LINEAR)
            to_sources[-1].append(to_source)
    noise = rng.standard_normal((*frames.shape[:3], 1), np.float32) * rng.uniform(0.5, 4)
    frames = (frames + noise).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.92:
        frames = np.array(list(through_h264(frames, crf=rng.triangular(12, 21, 30))))
    pictures = []
    for index, view in enumerate(views):
        top, left = index // COLUMNS * cell, index % COLUMNS * cell
        in_source = geometry.compose(geometry.invert(source_grid), view)
        total = np.zeros((side, side, 3), np.float32)
        for frame, to_source in zip(frames, to_sources[index], strict=True):
            to_cell = geometry.compose(geometry.invert(to_source), in_source)
            total += _view(frame[top : top + cell, left : left + cell], to_cell, side, cv2.INTER_CUBIC)
        total /= count
        if rng.random() < sharpened_share:  # as a reconstructor or the camera's own sharpening leaves it
            soft = cv2.GaussianBlur(total, (0, 0), 0.7 * geometry.FACE_WIDTH / width_px / geometry.scale_of(view))
            total += rng.uniform(0, 1.2) * (total - soft)
        pictures.append(cv2.convertScaleAbs(total.clip(0)))
    return np.array(pictures)
