import cv2
import numpy as np
import pytest

from streamface.ingest.fields import between_even_rows, rewoven, uncombed, with_odd_rows
from tests.footage import BOTH, EILEEN, GRACE, film, leaves, named, picture, watch, woven, write


def face_patch(width_px, shift_xy=(0, 0), **options):
    side = max(24, round(1.1 * width_px) * 2)
    x, y = np.add(shift_xy, side / 2)
    return picture([(EILEEN, x, y, width_px)], size=(side, side), **options)[..., 1]


def error(plane, truth):
    third = len(truth) // 3
    return cv2.absdiff(plane, truth)[third:-third, third:-third].mean()


@pytest.mark.parametrize(
    ("width_px", "shift_xy"), [(10, (1.5, 0)), (12, (-2.3, 0)), (24, (3.6, 0)), (24, (-1.4, 2)), (60, (9.5, -4))]
)
def test_a_moving_face_gets_back_the_rows_of_its_second_field(width_px, shift_xy):
    truth = face_patch(width_px, noise=0)
    combed = woven(truth, face_patch(width_px, shift_xy, noise=0))
    one_field = with_odd_rows(truth, between_even_rows(truth))
    assert error(rewoven(combed), truth) < 0.5 * error(one_field, truth)


@pytest.mark.parametrize("width_px", [8, 16, 48])
@pytest.mark.parametrize("noise", [0, 3, 8, 30])
def test_a_face_that_holds_still_keeps_its_pixels(width_px, noise):
    for seed in range(10):
        plane = face_patch(width_px, noise=noise, seed=seed)
        assert error(rewoven(plane), plane) == 0


def test_one_field_fills_the_odd_rows_from_their_neighbours():
    plane = np.array([[10], [99], [20], [99], [40]], np.uint8)
    assert with_odd_rows(plane, between_even_rows(plane)).ravel().tolist() == [10, 15, 20, 30, 40]


@pytest.mark.parametrize("rows", [1, 2, 8])
def test_a_flat_or_thin_region_is_not_combed(rows):
    plane = np.full((rows, 8), 90, np.uint8)
    assert uncombed(plane) is plane


def test_a_comb_gives_way_to_the_even_rows_and_what_lies_far_from_it_stays():
    plane = leaves(0, (96, 64))[..., 1]
    plane[20:40:2, 20:40], plane[21:39:2, 20:40] = 30, 220
    mended = uncombed(plane)
    assert (mended[20:39, 20:40] == 30).all()
    assert np.array_equal(mended[:, 56:], plane[:, 56:])


def test_regions_of_any_shape_keep_it_and_their_even_rows():
    rng = np.random.default_rng(0)
    for rows, columns in rng.integers(1, 40, (300, 2)):
        plane = woven(*rng.integers(0, rng.integers(1, 256, (2, 1, 1)), (2, rows, columns)).astype(np.uint8))
        plane.flags.writeable = False
        for mended in uncombed(plane), rewoven(plane):
            assert mended.shape == plane.shape
            assert np.array_equal(mended[::2], plane[::2])


@pytest.mark.parametrize("options", [{}, {"x264-params": "tff=1"}], ids=["undeclared", "declared"])
def test_small_faces_that_walk_through_interlacing_are_named(tmp_path, options):
    fields = film(lambda t: [(EILEEN, 40 + 3 * t, 50, 16), (GRACE, 260 - 3 * t, 110, 16)], 40, size=(320, 160))
    frames = map(woven, fields[::2], fields[1::2], strict=True)
    assert named(watch(write(tmp_path / "a.mp4", frames, rate=25, options=options))) == BOTH
