from dataclasses import replace

import cv2
import numpy as np
import pytest

from streamface.learning.people import face_of
from streamface.models.catalog import WEIGHTS
from streamface.models.embedder import unit
from streamface.models.exposure import USUAL_GREY, with_contrast
from streamface.models.restorer import RestoringEmbedder
from tests.footage import EILEEN, head


def stripes(mean, contrast):
    return np.tile(np.float32([[mean - contrast], [mean + contrast]]), (56, 112, 3, 1)).reshape(112, 112, 3)


@pytest.mark.parametrize(("mean", "contrast"), [(125, 32), (70, 60), (200, 45)])
def test_a_face_with_enough_contrast_is_left_alone_however_dark_or_pale(mean, contrast):
    assert (with_contrast(stripes(mean, contrast).astype(np.uint8)) == stripes(mean, contrast)).all()


@pytest.mark.parametrize(("before", "after"), [((25, 8), (100, 32)), ((225, 16), (175, 32)), ((5, 1), (105, 6))])
def test_known_stretches(before, after):
    assert with_contrast(stripes(*before)) == pytest.approx(stripes(*after))


def test_a_blank_stays_blank():
    assert with_contrast(stripes(USUAL_GREY, 0)) == pytest.approx(USUAL_GREY)


@pytest.mark.parametrize("black", [0, 150])
def test_the_large_embedder_sees_a_faint_face_stretched_whether_filmed_or_enrolled(kit, black):
    large = RestoringEmbedder(WEIGHTS / "smallface.onnx", WEIGHTS / "restorer.onnx")
    faint = cv2.convertScaleAbs(face_of(head(EILEEN)), alpha=0.2, beta=black)
    as_taken, stretched = unit(large(np.array([faint, with_contrast(faint)])))
    enrolled = replace(kit.comparer, networks=replace(kit.networks, large=large)).template(faint)["large"][0]
    for found in (enrolled, unit(large.of_filmed(faint, 48))):
        assert found == pytest.approx(stretched, abs=1e-3)
        assert found != pytest.approx(as_taken, abs=1e-3)
