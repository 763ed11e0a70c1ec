import cv2
import numpy as np
import pytest

from streamface.learning.people import face_of
from streamface.learning.probes import filmed_probes
from streamface.models.catalog import WEIGHTS
from streamface.models.restorer import RestoringEmbedder
from tests.footage import BOTH, EILEEN, head


@pytest.fixture(scope="module")
def large():
    return RestoringEmbedder(WEIGHTS / "smallface.onnx", WEIGHTS / "restorer.onnx")


@pytest.mark.parametrize("name", sorted(BOTH))
def test_a_restored_face_is_nearer_to_the_sharp_one(kit, large, name):
    filmed = filmed_probes([head(name)] * 12, 12, kit.networks, {"": kit.reconstructor})
    faces, sharp = np.array([probes[""].face for probes in filmed if probes]), face_of(head(name))

    def likeness_and_place(pictures):
        """Each is registered to the sharp face first, since a pixel's shift would hide the detail gained."""
        inner, found = sharp[28:108, 20:92, 1].astype(np.float32), []
        for each in pictures:
            likeness, warp = cv2.findTransformECC(inner, each[..., 1].copy(), np.float32([[1, 0, 20], [0, 1, 28]]))
            found.append([likeness, *warp @ (36, 40, 1)])
        return np.mean(found, axis=0)

    gain, *shift_xy = likeness_and_place(map(large.restore, faces)) - likeness_and_place(faces)
    assert gain > 0.005
    assert np.hypot(*shift_xy) < 1.5  # a quarter of the camera's pixel


def test_only_small_faces_are_restored(large):
    face = face_of(head(EILEEN)).astype(np.float32)
    assert large.of_filmed(face, 48) == pytest.approx(large(face[None])[0])
    assert large.of_filmed(face, 16) == pytest.approx(large(large.restore(face)[None])[0])


@pytest.mark.parametrize("grey", [0, 255])
def test_no_face_is_drawn_on_a_blank(large, grey):
    assert abs(large.restore(np.full((112, 112, 3), grey, np.float32)) - grey).mean() < 3
