from functools import partial

import numpy as np
import pytest

from streamface.ingest.frames import Frame
from streamface.models.yunet import Detector
from streamface.sinks.blurring import MARGIN, blurred, region, with_unnamed_faces
from streamface.tracking.search import Search
from tests.footage import EILEEN, GRACE, film, picture

NO_ONE = np.zeros((0, 4))
SIZE, Y = (400, 96), 48


def boxes_in(images, fps=30, named_at=lambda _: NO_ONE):
    frames = [Frame.from_bgr(image, index, index / fps) for index, image in enumerate(images)]
    found = list(with_unnamed_faces(frames, named_at, partial(Search, Detector()), 8))
    assert [frame.index for frame, _ in found] == list(range(len(frames)))
    return [boxes for _, boxes in found]


def hidden_share(boxes, x, width_px):
    cover = np.zeros(SIZE[::-1], bool)
    for box in boxes:
        cover[region(box, MARGIN)] = True
    return cover[region((x - width_px / 2, Y - width_px / 2, width_px, width_px), -0.1)].mean()


@pytest.mark.parametrize(("fps", "width_px", "widths_per_s"), [(30, 12, 12), (60, 20, 12), (25, 40, 9), (2, 16, 2)])
def test_a_face_that_hurries_by_is_hidden_in_every_frame(fps, width_px, widths_per_s):
    xs = 40 + np.arange(20) * width_px * widths_per_s / fps
    found = boxes_in(film(lambda t: [(GRACE, xs[t], Y, width_px)], len(xs), size=SIZE), fps)
    assert [hidden_share(boxes, x, width_px) for boxes, x in zip(found, xs, strict=True)] == [1] * len(xs)


@pytest.mark.parametrize(("fps", "widths_per_s", "first_x"), [(15, 28, -30), (30, 28, -25), (30, 40, -50)])
def test_a_small_runner_is_hidden_from_one_edge_of_the_picture_to_the_other(fps, widths_per_s, first_x):
    xs = np.arange(first_x, SIZE[0] + 60, 14 * widths_per_s / fps)
    found = boxes_in(film(lambda t: [(GRACE, xs[t], Y, 14)], len(xs), size=SIZE), fps)
    assert min(hidden_share(boxes, x, 14) for boxes, x in zip(found, xs, strict=True) if 7 <= x <= SIZE[0] - 7) > 0.9


def test_a_face_is_hidden_from_before_it_is_found_and_for_as_long_as_it_holds_still():
    images = [picture([], size=SIZE)] * 31 + [picture([(GRACE, 90, Y, 14)], size=SIZE)] * 60
    shares = [hidden_share(boxes, 90, 14) for boxes in boxes_in(images)]
    assert shares[:10] == [0] * 10
    assert shares[20:] == [1] * 71


def test_a_named_face_leaves_no_trail_and_its_neighbour_is_hidden():
    images = film(lambda t: [(EILEEN, 40 + 6 * t, Y, 20), (GRACE, 340, Y, 20)], 30, size=SIZE)
    for boxes in boxes_in(images, named_at=lambda time_s: np.array([[30 + 180 * time_s, Y - 13, 20, 26]])):
        assert hidden_share(boxes, 340, 20) == 1
        assert min(box[0] for box in boxes) > 300


def test_a_small_box_inside_a_blurred_head_brings_no_detail_back():
    image = np.full((120, 120, 3), 100, np.uint8)
    image[54:66, 54:60] = 255
    head, spot = np.array([25, 25, 70, 70]), np.array([54, 54, 12, 12])
    assert blurred(image, [head, spot], NO_ONE).max() < 115
