import numpy as np
import pytest

from streamface.ingest.fields import is_combed, one_field
from tests.footage import BOTH, EILEEN, GRACE, film, named, picture, watch, write


def woven(first, second):
    both = first.copy()
    both[1::2] = second[1::2]
    return both


def test_one_field_fills_the_odd_rows_from_their_neighbours():
    assert one_field(np.array([[10], [99], [20], [99], [40]], np.uint8)).ravel().tolist() == [10, 15, 20, 30, 40]


@pytest.mark.parametrize("width_px", [8, 16, 48])
@pytest.mark.parametrize("noise", [0, 3, 30])
def test_a_face_that_holds_still_is_not_combed_however_noisy(width_px, noise):
    assert not is_combed(picture([(EILEEN, 96, 64, width_px)], noise=noise)[..., 1])


@pytest.mark.parametrize("rows", [1, 2, 8])
def test_a_flat_or_thin_region_is_not_combed(rows):
    assert not is_combed(np.full((rows, 8), 90, np.uint8))


def test_people_who_walk_through_undeclared_interlacing_are_named(tmp_path):
    fields = film(lambda t: [(EILEEN, 40 + 3 * t, 50, 26), (GRACE, 260 - 3 * t, 110, 26)], 24, size=(320, 160))
    frames = map(woven, fields[::2], fields[1::2], strict=True)
    assert named(watch(write(tmp_path / "a.mp4", frames, rate=25))) == BOTH
