"""What the aligner is tuned towards. These need the `train` extra."""

import numpy as np
import pytest

from streamface import geometry
from streamface.learning.people import HEAD_MARGIN
from streamface.models.catalog import WEIGHTS
from tests import footage

torch = pytest.importorskip("torch")

from training import aligner, fit, pictures  # noqa: E402
from training.faces import MARGIN, SIDE, Heads  # noqa: E402


@pytest.fixture
def teacher():
    network = aligner.build()
    fit.start_from(network, WEIGHTS / "aligner.onnx", pictures.uniform(0, 255, 8, 3, aligner.SIDE, aligner.SIDE))
    return network.eval()


def head_off_by(shift_xy):
    """An RGB training head, whose face is so far from where it should be."""
    to_head = geometry.similarity(shift_xy=HEAD_MARGIN - MARGIN - np.array(shift_xy))
    return geometry.sample(footage.head(footage.EILEEN), to_head, SIDE)[..., ::-1].transpose(2, 0, 1).copy()


def test_a_teacher_settles_on_the_face_wherever_the_landmarks_left_it(teacher):
    shifts_xy = np.array([(0, 0), (7, 0), (-4, 6)])
    heads = torch.tensor(np.array([head_off_by(each) for each in shifts_xy]), device=pictures.DEVICE)
    assert aligner.settled_poses(teacher, heads)[:, :2, 2].cpu().numpy() == pytest.approx(shifts_xy, abs=1.5)


def test_tuning_asks_for_the_corrections_that_lead_to_the_teachers_pose(teacher):
    """The landmarks are a whole unit of shift off, to one side or the other as a head is mirrored."""
    torch.manual_seed(0)
    heads = Heads(head_off_by((8, 0))[None], geometry.TEMPLATE_XY[None])
    views, targets = aligner.group(np.random.default_rng(0), [heads], [1.0], 24, teacher)
    with torch.no_grad():
        errors = (teacher(views) - targets)[targets[:, 5] > 0, :4]
    assert errors.abs().median(0).values.max() < 0.3
