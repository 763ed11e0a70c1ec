"""Finds the one face that a photo of a person is of."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from streamface import geometry
from streamface.errors import SourceError
from streamface.ingest.frames import Frame
from streamface.ingest.photos import read_photo
from streamface.models.networks import Networks
from streamface.models.yunet import Detector, Faces
from streamface.tracking.search import Search

WORKING_SIDE, FULLEST_SIDE, CLOSEST_LOOK_SIDE = 2000, 4096, 1280
"""A photo is shrunk to the first, unless its face is then small. The quick search for one ends at the third."""
CLEAR_SCORE, CLEAR_PX = 0.8, 24
"""Only such a face ends a search. A fainter one, far off, may be a bystander's behind a subject who is turned away."""
MIN_WIDTH_PX, GOOD_WIDTH_PX, LIKE_SIZE = 8, 40, 0.6
SURELY_UPRIGHT_SCORE, SURELY_UPRIGHT_CLARITY, LEAST_TURNED_SCORE = 0.91, 0.53, 0.85
"""On development photos, hardly any face that lies wrongly reaches either of the first two."""
TURN_GAIN = 1.1
DOUBTFUL_SCORE, DOUBTFUL_CLARITY, POOR_CLARITY = 0.81, 0.32, 0.43
"""Most things that are taken for a face fall under both of the first two, and most profiles under the third."""
UNCLEAR = "its face is unclear: turned away, covered, blurred or tiny"


@dataclass(frozen=True)
class Portrait:
    """`image` is the photo, read at `max_side` and given anticlockwise quarter `turns`. `pose` is the first face's."""

    image: np.ndarray
    turns: int
    faces: Faces
    pose: np.ndarray
    max_side: int = WORKING_SIDE

    @property
    def box_xywh(self) -> np.ndarray:
        return self.faces.boxes_xywh[0]

    @property
    def score(self) -> float:
        return float(self.faces.scores[0])

    @property
    def face(self) -> np.ndarray:
        return geometry.sample(self.image, self.pose, geometry.FACE_SIDE)


def read_portrait(path: Path, networks: Networks) -> Portrait:
    """Raises SourceError, with the reason, unless the photo clearly shows one subject."""
    photo = read_photo(path, max_side=WORKING_SIDE)
    portrait = _upright(photo, networks)
    if max(photo.shape) > CLOSEST_LOOK_SIDE and (not portrait or portrait.box_xywh[2] < geometry.FACE_WIDTH):
        portrait = _distant(read_photo(path, max_side=FULLEST_SIDE), portrait, networks)
        portrait = portrait and replace(portrait, max_side=FULLEST_SIDE)
    if not portrait:
        raise SourceError("no face was found in it")
    if rivals := count_rivals(portrait.faces, *portrait.image.shape[1::-1]):
        raise SourceError(f"it shows {1 + rivals} faces of like size: crop it to one")
    if portrait.box_xywh[2] < MIN_WIDTH_PX:
        raise SourceError(f"its face is under {MIN_WIDTH_PX} px wide")
    return portrait


def weakness(portrait: Portrait, networks: Networks) -> str | None:
    """What makes a portrait a poor one to enrol. Raises SourceError if it may not be of a face at all."""
    clarity = 1 if portrait.score > SURELY_UPRIGHT_SCORE else _clarity(portrait, networks)
    if portrait.score < DOUBTFUL_SCORE and clarity < DOUBTFUL_CLARITY:
        raise SourceError("no face was found in it that is clear enough to recognise")
    if clarity < POOR_CLARITY:
        return UNCLEAR
    if (width := int(portrait.box_xywh[2])) < GOOD_WIDTH_PX:
        return f"its face is only {width} px wide; {GOOD_WIDTH_PX} or more is better"
    return None


def turned(image: np.ndarray, turns: int) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(image, turns))


def _upright(photo: np.ndarray, networks: Networks) -> Portrait | None:
    """A scan may lie any way up, with no tag. The detector still finds its face, but misplaces the eyes and mouth."""

    def merit(portrait: Portrait) -> float:
        return _clarity(portrait, networks) * portrait.score**4 / (TURN_GAIN if portrait.turns else 1)

    given = _portrait(photo, 0, networks)
    if given and (given.score > SURELY_UPRIGHT_SCORE or _clarity(given, networks) > SURELY_UPRIGHT_CLARITY):
        return given
    others = (_portrait(photo, turns, networks) for turns in (1, 2, 3))
    rivals = [each for each in others if each and each.score > LEAST_TURNED_SCORE]
    return max([given, *rivals] if given else rivals, key=merit, default=None)


def _clarity(portrait: Portrait, networks: Networks) -> float:
    return float(np.linalg.norm(networks.small(portrait.face[None])))


def _portrait(photo: np.ndarray, turns: int, networks: Networks) -> Portrait | None:
    image = turned(photo, turns)
    return _posed(image, turns, _faces_in(image, networks.detector), networks)


def _distant(photo: np.ndarray, glanced: Portrait | None, networks: Networks) -> Portrait | None:
    """A small face in a large picture, such as a camera's snapshot, which was `glanced` at with fewer pixels."""
    if not glanced or glanced.score < CLEAR_SCORE:
        faces = Search(networks.detector, CLEAR_PX)(Frame.from_bgr(photo), may_rest=False)
        if (found := _posed(photo, 0, faces, networks)) and _are_clear(found.faces)[0]:
            return found
    if not glanced:
        return None
    faces = glanced.faces.placed(max(glanced.image.shape) / max(photo.shape), (0, 0))
    return _posed(turned(photo, glanced.turns), glanced.turns, faces, networks)


def _posed(image: np.ndarray, turns: int, faces: Faces, networks: Networks) -> Portrait | None:
    if not len(faces):
        return None
    faces = faces[np.argsort(-faces.boxes_xywh[:, 2] * faces.scores)]
    pose = geometry.pose_of(faces.landmarks_xy[0])
    for _ in range(2):
        pose = networks.aligner([image], [pose]).pose
    return Portrait(image, turns, faces, pose)


def count_rivals(faces: Faces, width: int, height: int) -> int:
    """How many other faces the photo could as well be of as its first.

    A photo that was cropped around a face is of that face, and not of anyone whom the crop cuts through.
    """
    widths, in_picture = faces.boxes_xywh[:, 2], geometry.overlaps(faces.boxes_xywh, np.array([[0, 0, width, height]]))
    is_whole = in_picture[:, 0] > 0.999
    is_cropped_to_first = is_whole[0] and abs(geometry.centres(faces.boxes_xywh)[0, 0] - width / 2) < 0.2 * widths[0]
    is_shown = is_whole if is_cropped_to_first else in_picture[:, 0] > 0.85
    return int(((widths > LIKE_SIZE * widths[0]) & (faces.scores > 0.75) & is_shown)[1:].sum())


def _are_clear(faces: Faces) -> np.ndarray:
    return (faces.scores > CLEAR_SCORE) & (faces.boxes_xywh[:, 2] > CLEAR_PX)


def _faces_in(image: np.ndarray, detector: Detector) -> Faces:
    """Looks ever closer until it is sure of a face. The margin lets it find one that fills the picture."""
    best = Faces.join([])
    for side in (176, 448, CLOSEST_LOOK_SIDE):
        zoom, margin = side / max(image.shape), side // 8
        size = np.maximum(np.round(np.array(image.shape[1::-1]) * zoom), 1).astype(int).tolist()
        small = cv2.resize(image, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
        padded = cv2.copyMakeBorder(small, margin, margin, margin, margin, cv2.BORDER_CONSTANT)
        found = detector(padded, 0.6)
        is_clear = bool(_are_clear(found).any())
        if is_clear or found.scores.max(initial=0) > best.scores.max(initial=0):
            best = found.placed(zoom, (-margin / zoom, -margin / zoom))
        if is_clear or zoom > 2:
            break
    return best
