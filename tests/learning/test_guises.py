import numpy as np
import pytest

from streamface import geometry
from streamface.learning.guises import in_guises, mask, side_light, sunglasses
from streamface.learning.people import HEAD_MARGIN, HEAD_SIDE

COLUMNS, ROWS = (geometry.TEMPLATE_XY + HEAD_MARGIN).round().astype(int).T


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("guise", "hidden"), [(sunglasses, [0, 1]), (mask, [2, 3, 4])])
def test_a_guise_hides_its_own_landmarks_and_no_others(guise, hidden, seed):
    head = np.full((HEAD_SIDE, HEAD_SIDE, 3), (255, 0, 255), np.uint8)
    worn = guise(head, np.random.default_rng(seed))
    assert np.flatnonzero((worn != head).any(2)[ROWS + 1, COLUMNS]).tolist() == hidden


@pytest.mark.parametrize("seed", range(5))
def test_side_light_darkens_one_cheek(seed):
    lit = side_light(np.full((HEAD_SIDE, HEAD_SIDE, 3), 200, np.uint8), np.random.default_rng(seed))
    dark, bright = sorted(lit[100, [56, 120], 1].tolist())
    assert dark < 0.5 * bright


def test_guises_are_seeded_and_leave_the_photos_alone():
    heads = np.full((4, HEAD_SIDE, HEAD_SIDE, 3), 128, np.uint8)
    assert np.array_equal(in_guises(list(heads)), in_guises(list(heads)))
    assert (heads == 128).all()
