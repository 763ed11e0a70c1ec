import numpy as np
import pytest

from streamface.events import Place
from streamface.matching.evidence import SURELY_SAME_FACE
from streamface.matching.glimpses import Glimpse
from streamface.matching.passes import Pass, Passes, joining_cost
from streamface.tracking.tracker import NO_MATCH, Ending, Step
from streamface.tracking.windows import Patch, Window


def glimpse_at(time_s, width_px, vector):
    box, face = np.array([50, 50, width_px, 1.3 * width_px]), np.zeros((112, 112, 3), np.float32)
    return Glimpse(face, np.array(vector), 5, Patch(face, np.eye(2, 3), box, time_s, None))


def seen(time_s, width_px, vector):
    glimpse = glimpse_at(time_s, width_px, vector)
    place = Place(time_s, tuple(glimpse.patch.box_xywh))
    one = Pass(place, place)
    one.evidence.add(glimpse)
    return one


@pytest.mark.parametrize(
    ("width_px", "gap_s", "likeness", "is_joined"),
    [(8, 1, 0.5, False), (8, 1, 0.65, True), (8, 0.1, 0.5, True), (16, 1, 0.45, True), (16, 1, 0.35, False)],
)
def test_a_tiny_face_must_be_more_alike_to_go_on_after_a_gap(width_px, gap_s, likeness, is_joined):
    old, new = seen(0, width_px, [1, 0]), seen(gap_s, width_px, [likeness, (1 - likeness**2) ** 0.5])
    assert (joining_cost(old, new, least_likeness=SURELY_SAME_FACE) < NO_MATCH) == is_joined


@pytest.mark.parametrize(
    ("looks", "spans"),
    [
        ("aaabaa", [(0, 5)]),
        ("aaabcaa", [(0, 6)]),
        ("aaabbb", [(0, 2), (3, 5)]),
        ("aaabcd", [(0, 2), (4, 5)]),
        ("abbb", [(0, 3)]),
    ],
)
def test_a_track_is_split_where_it_stops_showing_its_person(looks, spans):
    """Each letter is a glimpse, a second after the last, and is wholly unlike any other letter."""
    passes = Passes()
    for time_s, letter in enumerate(looks):
        glimpse = glimpse_at(time_s, 10, np.eye(4)["abcd".index(letter)])
        passes.advance(Step(time_s, time_s, False, {1: glimpse.patch.box_xywh}, [], []))
        passes.add(Window(1, (glimpse.patch,)), glimpse)
    passes.end(Ending(1, Place(time_s, tuple(glimpse.patch.box_xywh)), True))
    assert [(one.first.time_s, one.last.time_s) for one in passes.over(np.inf)] == spans
