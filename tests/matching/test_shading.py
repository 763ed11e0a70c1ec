import numpy as np
import pytest

from streamface.learning.people import HEAD_MARGIN, HEAD_SIDE, face_of
from streamface.matching.shading import MOST_FACTOR, shading_factor, shading_of
from streamface.matching.templates import shrunk
from tests.footage import EILEEN, GRACE, head
from training.shadows import in_light


def shading(name, light=None, width_px=40):
    return shading_of(shrunk(face_of(in_light(head(name), light, ambient=0.15) if light else head(name)), width_px))


@pytest.mark.parametrize("light", [(75, 35), (-75, 0), (40, -35)])
def test_only_a_harsh_light_that_both_share_raises_the_chance(light):
    photo = shading(GRACE, light)
    assert shading_factor(photo, shading(EILEEN, light, 14)) > 30
    assert shading_factor(photo, shading(EILEEN, (-light[0], light[1]), 14)) == 1
    assert shading_factor(shading(GRACE), shading(EILEEN, None, 14)) == 1


def test_exposure_is_no_shading_and_a_black_face_has_a_finite_one():
    face = face_of(head(EILEEN)).astype(np.float32)
    assert shading_of(face / 4) == pytest.approx(shading_of(face), abs=1e-4)
    assert np.isfinite(shading_of(0 * face)).all()


@pytest.mark.parametrize(("photo", "factor"), [(-9, 1), (1.8**2, 1), (2.8**2, 30), (81, MOST_FACTOR)])
def test_the_factor_grows_with_what_is_shared_up_to_a_limit(photo, factor):
    assert shading_factor(np.array([photo]), np.ones(1)) == pytest.approx(factor)


def test_a_lamp_above_shades_the_eyes_and_the_lip_under_the_nose():
    lit = in_light(np.full((HEAD_SIDE, HEAD_SIDE, 3), 100, np.uint8), (0, 70), ambient=0.2)[..., 0]
    forehead, eye, lip = (lit[HEAD_MARGIN + y, HEAD_MARGIN + x] for x, y in [(56, 25), (38, 49), (56, 80)])
    assert max(eye, lip) < forehead / 2
