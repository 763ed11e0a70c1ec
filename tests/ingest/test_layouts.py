from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamface.ingest.frames import Frame
from streamface.ingest.layouts import Layout

WIDTH, HEIGHT = 96, 64
TURNS = st.integers(0, 3)
SMOOTH = cv2.resize(
    np.random.default_rng(0).integers(40, 215, (8, 12, 3), np.uint8), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC
)


@st.composite
def rectangles(draw):
    left, top = (2 * draw(st.integers(0, side // 2 - 6)) for side in (WIDTH, HEIGHT))
    return left, top, draw(st.integers(left + 12, WIDTH)), draw(st.integers(top + 12, HEIGHT))


def stored(image, turns, size=(WIDTH, HEIGHT)):
    frame = Frame.from_bgr(np.rot90(cv2.resize(image, size, interpolation=cv2.INTER_AREA), -turns).copy())
    return replace(frame, layout=Layout(frame.size, (WIDTH, HEIGHT), turns))


@given(TURNS, st.integers(-30, WIDTH + 5), st.integers(-30, HEIGHT + 5), st.integers(1, 40), st.integers(1, 40))
def test_turning_changes_no_pixel_even_past_the_edge(turns, left, top, width, height):
    image = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
    expected = Frame.from_bgr(image).grey(left, top, width, height)
    assert np.array_equal(stored(image, turns).grey(left, top, width, height), expected)


@given(TURNS, rectangles(), st.sampled_from([(48, 64), (96, 32), (70, 64)]), st.sampled_from([0.5, 1, 2]))
def test_a_region_of_a_squeezed_picture_lies_where_it_does_in_the_true_one(turns, rectangle, size, zoom):
    seen, expected = (
        frame.bgr(*rectangle, zoom=zoom) for frame in (stored(SMOOTH, turns, size), Frame.from_bgr(SMOOTH))
    )
    assert abs(seen.astype(int) - expected).mean() < 2  # a pixel to one side would give about 5


@given(TURNS, st.sampled_from([2, 4, 8]))
def test_a_thumbnail_is_of_the_true_picture(turns, shrink):
    expected = cv2.resize(Frame.from_bgr(SMOOTH).luma, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    for frame in (Frame.from_bgr(SMOOTH), stored(SMOOTH, turns, (48, 64))):
        assert abs(frame.thumbnail(shrink).astype(int) - expected).mean() < 1


@pytest.mark.parametrize("turns", range(4))
def test_combing_is_judged_on_the_rows_as_they_were_stored(turns):
    frame = stored(np.full((HEIGHT, WIDTH, 3), 100, np.uint8), turns, (96, 32))
    frame.luma[1::2] = 200
    assert np.median(frame.bgr()) == 100
