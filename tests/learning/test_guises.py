import numpy as np
import pytest

from streamface import geometry
from streamface.learning.guises import (
    GUISES,
    axes_of,
    cap,
    disguise,
    hood,
    in_guises,
    infrared,
    mask,
    side_light,
    smear,
    spectacles,
    sunglasses,
)
from streamface.learning.people import HEAD_MARGIN, HEAD_SIDE

COLUMNS, ROWS = (geometry.TEMPLATE_XY + HEAD_MARGIN).round().astype(int).T


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("guise", "hidden"), [(sunglasses, [0, 1]), (mask, [2, 3, 4]), (hood, []), (spectacles, [])])
def test_a_guise_hides_its_own_landmarks_and_no_others(guise, hidden, seed):
    head = np.full((HEAD_SIDE, HEAD_SIDE, 3), (255, 0, 255), np.uint8)
    worn = guise(head, np.random.default_rng(seed))
    assert np.flatnonzero((worn != head).any(2)[ROWS + 1, COLUMNS]).tolist() == hidden


@pytest.mark.parametrize("seed", range(5))
def test_side_light_darkens_one_cheek(seed):
    lit = side_light(np.full((HEAD_SIDE, HEAD_SIDE, 3), 200, np.uint8), np.random.default_rng(seed))
    dark, bright = sorted(lit[100, [56, 120], 1].tolist())
    assert dark < 0.5 * bright


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("guise", "covered"), [(hood, [1, 1, 0]), (cap, [1, 0, 0]), (disguise, [1, None, 1])])
def test_what_is_worn_covers_the_hair_an_ear_or_the_mouth(guise, covered, seed):
    worn = guise(np.full((HEAD_SIDE, HEAD_SIDE, 3), (255, 0, 255), np.uint8), np.random.default_rng(seed))
    for (x, y), expected in zip([(56, 8), (8, 72), (56, 92)], covered, strict=True):
        assert expected is None or (worn[HEAD_MARGIN + y, HEAD_MARGIN + x, 1] > 0) == expected


def test_infrared_is_grey_and_fades_behind_the_face():
    lit = infrared(np.full((HEAD_SIDE, HEAD_SIDE, 3), (90, 120, 170), np.uint8), np.random.default_rng(0))
    assert (lit == lit[..., :1]).all()
    assert lit[0, 0, 0] < 0.65 * lit[ROWS[2], COLUMNS[2], 0]


def test_a_smear_spreads_a_point_across():
    head = np.zeros((HEAD_SIDE, HEAD_SIDE, 3), np.uint8)
    head[80, 80] = 255
    rows, columns = np.nonzero(smear(head, np.random.default_rng(0))[..., 0])
    assert np.ptp(columns) > 2 * np.ptp(rows)


def test_guises_are_seeded_and_leave_the_photos_alone():
    heads = np.full((len(GUISES), HEAD_SIDE, HEAD_SIDE, 3), 128, np.uint8)
    assert np.array_equal(in_guises(list(heads)), in_guises(list(heads)))
    assert (heads == 128).all()


@pytest.mark.parametrize("count", [5, 40])
def test_the_axes_span_each_guises_shift_and_nothing_else(count):
    rng, kinds = np.random.default_rng(0), list(dict.fromkeys(GUISES))
    usual, shifts = rng.standard_normal(30), rng.standard_normal((len(kinds), 30))
    worn = [kinds.index(GUISES[row % len(GUISES)]) for row in range(count)]
    axes = axes_of(usual + shifts[worn], usual)
    assert axes.shape == (30, len(set(worn)))
    assert shifts[worn] @ axes @ axes.T == pytest.approx(shifts[worn])
