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

    def likeness(pictures):
        return np.mean(
            [np.corrcoef(each[28:108, 20:92].ravel(), sharp[28:108, 20:92].ravel())[0, 1] for each in pictures]
        )

    assert likeness(map(large.restore, faces)) > likeness(faces)


def test_only_small_faces_are_restored(large):
    face = face_of(head(EILEEN)).astype(np.float32)
    assert large.of_filmed(face, 48) == pytest.approx(large(face[None])[0])
    assert large.of_filmed(face, 16) == pytest.approx(large(large.restore(face)[None])[0])


@pytest.mark.parametrize("grey", [0, 255])
def test_no_face_is_drawn_on_a_blank(large, grey):
    assert abs(large.restore(np.full((112, 112, 3), grey, np.float32)) - grey).mean() < 3
