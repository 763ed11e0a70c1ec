import numpy as np
import pytest

from streamface.events import Place
from streamface.matching.evidence import SURELY_SAME_FACE
from streamface.matching.glimpses import Glimpse
from streamface.matching.passes import Pass, joining_cost
from streamface.tracking.tracker import NO_MATCH
from streamface.tracking.windows import Patch


def seen(time_s, width_px, vector):
    box, face = (50, 50, width_px, 1.3 * width_px), np.zeros((112, 112, 3), np.float32)
    one = Pass(Place(time_s, box), Place(time_s, box))
    one.evidence.add(Glimpse(face, np.array(vector), 5, Patch(face, np.eye(2, 3), np.array(box), time_s, None)))
    return one


@pytest.mark.parametrize(
    ("width_px", "gap_s", "likeness", "is_joined"),
    [(8, 1, 0.5, False), (8, 1, 0.65, True), (8, 0.1, 0.5, True), (16, 1, 0.45, True), (16, 1, 0.35, False)],
)
def test_a_tiny_face_must_be_more_alike_to_go_on_after_a_gap(width_px, gap_s, likeness, is_joined):
    old, new = seen(0, width_px, [1, 0]), seen(gap_s, width_px, [likeness, (1 - likeness**2) ** 0.5])
    assert (joining_cost(old, new, least_likeness=SURELY_SAME_FACE) < NO_MATCH) == is_joined
