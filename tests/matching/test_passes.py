import numpy as np
import pytest

from streamface.events import Place
from streamface.matching.evidence import SURELY_SAME_FACE
from streamface.matching.glimpses import Glimpse
from streamface.matching.passes import Pass, Passes, joining_cost
from streamface.running.archive import join_at_cut
from streamface.tracking.tracker import NO_MATCH, Ending, Step
from streamface.tracking.windows import Patch, Window

A, B, C, D = np.eye(4)
LIKE_A = 0.3 * A + 0.954 * B
LOOKS = {"a": A, "b": B, "c": C, "d": D, "?": 0.3 * A}


def glimpse_at(time_s, width_px, vector):
    box, face = np.array([50, 50, width_px, 1.3 * width_px]), np.zeros((112, 112, 3), np.float32)
    return Glimpse(face, np.array(vector), 5, Patch(face, np.eye(2, 3), box, time_s, None))


def seen(time_s, width_px, vector):
    glimpse = glimpse_at(time_s, width_px, vector)
    place = Place(time_s, tuple(glimpse.patch.box_xywh))
    one = Pass(place, place)
    one.evidence.add(glimpse)
    return one


def passes_of(vectors, breaks_s=()):
    """Of one track with a frame each second, and a glimpse in each that has a vector."""
    passes, box, since_s = Passes(keep_paths=True), np.array([50, 50, 10, 13]), 0
    for time_s, vector in enumerate(vectors):
        since_s = time_s if time_s in breaks_s else since_s
        passes.advance(Step(time_s, time_s, False, {1: box}, [], []))
        if vector is not None:
            glimpse = glimpse_at(time_s, 10, vector)
            passes.add(Window(1, (glimpse.patch,), followed_since_s=since_s), glimpse)
    passes.end(Ending(1, Place(time_s, tuple(box)), True, since_s))
    return passes.over(np.inf)


def spans_of(vectors, breaks_s=()):
    return [(one.first.time_s, one.last.time_s) for one in passes_of(vectors, breaks_s)]


@pytest.mark.parametrize(
    ("width_px", "gap_s", "likeness", "is_joined"),
    [(8, 1, 0.5, False), (8, 1, 0.65, True), (8, 0.1, 0.5, True), (16, 1, 0.45, True), (16, 1, 0.35, False)],
)
def test_a_tiny_face_must_be_more_alike_to_go_on_after_a_gap(width_px, gap_s, likeness, is_joined):
    old, new = seen(0, width_px, [1, 0]), seen(gap_s, width_px, [likeness, (1 - likeness**2) ** 0.5])
    assert (joining_cost(old, new, least_likeness=SURELY_SAME_FACE) < NO_MATCH) == is_joined


@pytest.mark.parametrize(
    ("seen_for_s", "moved_px", "gap_s", "is_joined"),
    [(60, 0, 5, True), (60, 0, 7, False), (60, 40, 5, False), (3, 0, 5, False)],
)
def test_a_face_that_has_long_stayed_in_one_place_is_waited_for_longer(seen_for_s, moved_px, gap_s, is_joined):
    old, new = seen(seen_for_s, 24, [1, 0]), seen(seen_for_s + gap_s, 24, [1, 0])
    old.first = Place(0, (50 - moved_px, *old.last.box[1:]))
    assert (joining_cost(old, new, least_likeness=SURELY_SAME_FACE) < NO_MATCH) == is_joined


@pytest.mark.parametrize(("gap_s", "likeness", "count"), [(0.07, 0.3, 1), (1, 0.3, 2), (1, 0.5, 1)])
def test_a_cut_between_workers_joins_no_one_whom_a_break_would_part(gap_s, likeness, count):
    old, new = seen(5 - gap_s, 24, [1, 0]), seen(5, 24, [likeness, (1 - likeness**2) ** 0.5])
    assert len(join_at_cut([old], [new])) == count


@pytest.mark.parametrize(("stayed_s", "gap_s", "count"), [(0, 2, 1), (0, 5, 2), (20, 5, 1), (20, 7, 2)])
def test_a_cut_between_workers_waits_as_long_for_a_hidden_face_as_one_process_does(stayed_s, gap_s, count):
    old = seen(0, 24, A)
    old.go_on_as(seen(stayed_s, 24, A))
    assert len(join_at_cut([old], [seen(stayed_s + gap_s, 24, A)])) == count


@pytest.mark.parametrize(
    ("looks", "spans"),
    [
        ("aaabaa", [(0, 5)]),
        ("aaabcaa", [(0, 6)]),
        ("aaabbb", [(0, 2), (3, 5)]),
        ("aaabcd", [(0, 2), (4, 5)]),
        ("abbb", [(0, 0), (1, 3)]),
        ("?bbb", [(0, 3)]),
    ],
)
def test_a_track_is_split_where_it_stops_showing_its_person(looks, spans):
    """Each letter is a glimpse, a second after the last, and is wholly unlike any other letter. ? is unclear."""
    assert spans_of([LOOKS[letter] for letter in looks]) == spans


@pytest.mark.parametrize(
    ("vectors", "breaks_s", "spans"),
    [
        ([A, A, LIKE_A, LIKE_A], (), [(0, 3)]),
        ([A, A, LIKE_A, LIKE_A], (2,), [(0, 1), (2, 3)]),
        ([A, A, A, A], (1, 2, 3), [(0, 3)]),
        ([A, B, C], (1, 2), [(0, 0), (1, 1), (2, 2)]),
        ([A, A, 0.3 * B, A], (2,), [(0, 3)]),
        ([0.3 * B, A, A], (1,), [(0, 2)]),
    ],
)
def test_after_a_break_one_clear_glimpse_of_someone_else_starts_a_pass(vectors, breaks_s, spans):
    assert spans_of(vectors, breaks_s) == spans


@pytest.mark.parametrize(("breaks_s", "last_s"), [((), 3), ((2,), 1)])
def test_a_pass_does_not_reach_past_a_break_after_which_no_one_was_recognised(breaks_s, last_s):
    (one,) = passes_of([A, A, None, None], breaks_s)
    assert one.last.time_s == one.path[-1][1] == last_s
