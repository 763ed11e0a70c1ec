"""What can hide or spoil a head, painted otherwise than the cohort's guises are."""

import cv2
import numpy as np

from streamface import geometry
from streamface.learning.people import HEAD_MARGIN, HEAD_SIDE

ROWS, COLUMNS = np.indices((HEAD_SIDE, HEAD_SIDE)) - HEAD_MARGIN
EYES_XY = geometry.TEMPLATE_XY[:2]


def oval(row, half_width, half_height):
    return np.hypot((COLUMNS - 56) / half_width, (ROWS - row) / half_height) < 1


def painted(head, where, bgr, softness=1.2):
    cover = cv2.GaussianBlur(where.astype(np.float32), (0, 0), softness)[..., None]
    return (head * (1 - cover) + cover * bgr).clip(0, 255).astype(np.uint8)


def covered(head, top, bottom, grey):
    head = head.copy()
    head[HEAD_MARGIN + top : HEAD_MARGIN + bottom, HEAD_MARGIN + 20 : HEAD_MARGIN + 92] = grey
    return head


def hood(head):
    return painted(head, ~oval(72, 34, 42), 30, 2.5)


def cap(head):
    shaded = painted(head, ROWS < 60, 0.4 * head, 7)
    return painted(shaded, oval(40, 55, 60) & (34 + ((COLUMNS - 56) / 22) ** 2 > ROWS), (50, 35, 30))


def cap_and_scarf(head):
    return cap(painted(head, oval(62, 56, 76) & (64 + 0.15 * abs(COLUMNS - 56) < ROWS), 30))


def balaclava(head):
    return painted(head, oval(62, 56, 76) & ~oval(52, 36, 13) & ~oval(92, 19, 10), 35)


def heavy_frames(head):
    reach = np.minimum(*(np.maximum(abs(COLUMNS - x) / 15, abs(ROWS - y - 1) / 10) for x, y in EYES_XY))
    return painted(head, abs(reach - 1) < 0.2, 20)


def infrared(head):
    lit = 320 * (cv2.GaussianBlur(head[..., [2, 2, 2]], (0, 0), 1) / 255) ** 0.7
    glints = sum(150 * np.exp(-((COLUMNS - x) ** 2 + (ROWS - y) ** 2) / 12) for x, y in EYES_XY)
    return painted(lit + glints[..., None], ~oval(60, 50, 70), lit / 4, 12)


def distorted(head):
    """Shortens the lower face and drops the nose. No camera does just this: it stands for any look that is shared."""
    below = (ROWS - 52).clip(0, 70)
    nose = np.exp(-(((COLUMNS - 56) / 12) ** 2) - ((ROWS - 74) / 10) ** 2)
    rows = ROWS + 0.0035 * below**2 + 0.25 * (52 - ROWS).clip(0) - 6 * nose
    points = np.dstack([COLUMNS, rows]).astype(np.float32) + HEAD_MARGIN
    return cv2.remap(head, points, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


LIKEWISE = {
    "Hood": hood,
    "Cap": cap,
    "Heavy frames": heavy_frames,
    "Infrared": infrared,
    "Smeared": lambda head: cv2.blur(head, (17, 1)),
    "Cap and scarf": cap_and_scarf,
    "Balaclava": balaclava,
    "Hood, in infrared": lambda head: infrared(hood(head)),
}
