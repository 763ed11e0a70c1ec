import cv2
import numpy as np
import pytest

from streamface.learning.people import face_of
from streamface.learning.probes import filmed_probes
from streamface.matching.exposure import LEAST_CONTRAST, MOST_GAIN, USUAL_GREY, with_contrast
from streamface.models.embedder import unit
from tests.footage import EILEEN, head


def stripes(mean, contrast):
    return np.tile(np.float32([[mean - contrast], [mean + contrast]]), (56, 112, 3, 1)).reshape(112, 112, 3)


@pytest.mark.parametrize(("mean", "contrast"), [(125, 40), (70, 60), (200, 45)])
def test_a_face_with_enough_contrast_is_left_alone_however_dark_or_pale(mean, contrast):
    assert (with_contrast(stripes(mean, contrast).astype(np.uint8)) == stripes(mean, contrast)).all()


@pytest.mark.parametrize(
    ("before", "after"), [((25, 10), (100, 40)), ((225, 20), (175, 40)), ((5, 1), (110, MOST_GAIN))]
)
def test_known_stretches(before, after):
    assert with_contrast(stripes(*before)) == pytest.approx(stripes(*after))


def test_a_blank_stays_blank():
    assert with_contrast(stripes(USUAL_GREY, 0)) == pytest.approx(USUAL_GREY)


@pytest.mark.parametrize(("gain", "offset"), [(0.3, 0), (0.3, 150)])
def test_faces_are_stretched_whether_filmed_or_enrolled(kit, gain, offset):
    poor = cv2.convertScaleAbs(head(EILEEN), alpha=gain, beta=offset)
    probes = [each[""] for each in filmed_probes([poor] * 6, 24, kit.networks, {"": kit.reconstructor}) if each]
    assert np.median([probe.face[28:108, 20:92].std() for probe in probes]) == pytest.approx(LEAST_CONTRAST, abs=2)
    enrolled = kit.comparer.template(face_of(poor))["small"][0]
    stretched, as_taken = (
        unit(kit.networks.small(np.array([face, face[:, ::-1]])).sum(0))
        for face in (with_contrast(face_of(poor)), face_of(poor))
    )
    assert enrolled == pytest.approx(stretched, abs=1e-3)
    assert enrolled != pytest.approx(as_taken, abs=1e-3)
