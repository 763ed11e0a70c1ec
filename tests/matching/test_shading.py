import numpy as np
import pytest

from streamface.learning.people import HEAD_MARGIN, HEAD_SIDE, face_of
from streamface.matching.shading import GREY_FACTOR, MOST_FACTOR, greyness, light_factor, shading_of
from streamface.matching.templates import shrunk
from tests.footage import EILEEN, GRACE, head
from training.shadows import in_light


def seen(name, light=None, width_px=40, *, is_grey=False):
    face = shrunk(face_of(in_light(head(name), light, ambient=0.15) if light else head(name)), width_px)
    return face[..., [1, 1, 1]] if is_grey else face


def factor(photo, face):
    return light_factor(shading_of(photo), greyness(photo), face)


@pytest.mark.parametrize("light", [(75, 35), (-75, 0), (40, -35)])
def test_only_a_harsh_light_that_both_share_raises_the_chance(light):
    photo = seen(GRACE, light)
    assert factor(photo, seen(EILEEN, light, 14)) > 30
    assert factor(photo, seen(EILEEN, (-light[0], light[1]), 14)) == 1
    assert factor(seen(GRACE), seen(EILEEN, None, 14)) == 1


@pytest.mark.parametrize("gain", [1, 0.15])
def test_only_greyness_that_both_share_raises_the_chance(gain):
    grey, colour = (gain * seen(EILEEN, None, 14, is_grey=is_grey) for is_grey in (True, False))
    assert factor(seen(GRACE, is_grey=True), grey * (1.01, 1, 0.99)) == GREY_FACTOR
    assert factor(seen(GRACE, is_grey=True), colour) == factor(seen(GRACE), grey) == 1


def test_exposure_is_no_shading_and_a_black_face_has_a_finite_one():
    face = face_of(head(EILEEN)).astype(np.float32)
    assert shading_of(face / 4) == pytest.approx(shading_of(face), abs=1e-4)
    assert np.isfinite([*shading_of(0 * face), greyness(0 * face)]).all()


@pytest.mark.parametrize(("product", "expected"), [(-9, 1), (1.8**2, 1), (2.8**2, 30), (81, MOST_FACTOR)])
def test_the_factor_grows_with_what_is_shared_up_to_a_limit(product, expected):
    own = shading_of(face := seen(EILEEN))
    assert light_factor(product * own / (own @ own), 0, face) == pytest.approx(expected, rel=1e-4)


def test_a_lamp_above_shades_the_eyes_and_the_lip_under_the_nose():
    lit = in_light(np.full((HEAD_SIDE, HEAD_SIDE, 3), 100, np.uint8), (0, 70), ambient=0.2)[..., 0]
    forehead, eye, lip = (lit[HEAD_MARGIN + y, HEAD_MARGIN + x] for x, y in [(56, 25), (38, 49), (56, 80)])
    assert max(eye, lip) < forehead / 2
