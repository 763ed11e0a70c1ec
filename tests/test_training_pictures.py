"""The recipes' own picture arithmetic, against OpenCV's. These need the `train` extra."""

import cv2
import numpy as np
import pytest

from streamface import geometry

torch = pytest.importorskip("torch")

from training import camera, hindrances, pictures  # noqa: E402
from training.faces import MARGIN, SIDE  # noqa: E402


@pytest.fixture
def head():
    torch.manual_seed(0)
    shades = np.random.default_rng(0).uniform(60, 200, (12, 12, 3)).astype("f4")
    return cv2.resize(shades, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def batch_of(picture, count=1):
    return torch.tensor(picture, device=pictures.DEVICE).permute(2, 0, 1).repeat(count, 1, 1, 1)


def first_of(batch):
    return batch[0].permute(1, 2, 0).cpu().numpy()


def test_a_blur_has_each_axis_own_deviation(head):
    found = first_of(pictures.blur(batch_of(head), torch.tensor([[2.0, 5.0]], device=pictures.DEVICE)))
    assert abs(found - cv2.GaussianBlur(head, (0, 0), 2, sigmaY=5))[24:-24, 24:-24].max() < 0.05


def test_enlarging_is_opencvs(head):
    small = head[::4, ::4].copy()
    expected = cv2.resize(small, (112, 112), interpolation=cv2.INTER_CUBIC)
    assert abs(first_of(pictures.enlarge(batch_of(small), 112)) - expected).max() < 0.01


def test_a_pose_turns_about_the_faces_centre_as_in_a_watch(head):
    pose = pictures.similarity(*(torch.tensor([each], device=pictures.DEVICE) for each in (1.05, 0.1, (3.0, -2.0))))
    same = geometry.similarity(1.05, 0.1, (3 + MARGIN, MARGIN - 2), about_xy=geometry.FACE_CENTRE_XY)
    assert abs(first_of(camera.sharp(batch_of(head), pose)) - geometry.sample(head, same, 112)).max() < 0.5
    assert np.allclose((pictures.inverse(pose) @ pose).cpu(), np.eye(3), atol=1e-6)


def test_filmed_frames_register_onto_their_own_face(head):
    heads = batch_of(head, 2 * camera.COLUMNS)
    heads[1::3] = heads[1::3].flip(1, 3)
    poses = camera.misalignment(len(heads), 12)
    seen = camera.Footage(np.random.default_rng(0), heads, 32, 5).registered_mean(poses)
    sharp = camera.sharp(heads, poses)
    shifted = [sharp.roll(shift, (2, 3)) for shift in [(0, 0), (2, 0), (-2, 0), (0, 2), (0, -2)]]
    errors = torch.stack([(seen - each).abs().mean((1, 2, 3)) for each in [*shifted, sharp.flip(1, 3)]])
    assert (errors.argmin(0) == 0).all()
    assert (errors[0] < errors[-1] / 3).all()


@pytest.mark.parametrize(
    ("paint", "hidden_xy", "shown_xy"),
    [
        (hindrances.mask, (56, 96), (56, 45)),
        (hindrances.sunglasses, (38, 52), (56, 92)),
        (hindrances.cap, (56, 12), (56, 96)),
        (hindrances.hood, (8, 70), (56, 70)),
    ],
)
def test_a_covering_hides_its_own_part_of_the_face(head, paint, hidden_xy, shown_xy):
    dark, light = (batch_of(np.full_like(head, shade), 64) for shade in (50, 150))
    with torch.random.fork_rng():
        painted_dark = paint(dark)
    let_through = ((paint(light) - painted_dark) / 100)[:, 0, MARGIN:, MARGIN:].mean(0).T
    assert let_through[hidden_xy] < 0.3
    assert let_through[shown_xy] > 0.85


def test_hindrances_leave_most_heads_as_they_were(head):
    heads = pictures.as_bytes(batch_of(head, 300))
    are_same = (hindrances.hindered(np.random.default_rng(0), heads) == heads).flatten(1).all(1)
    assert 0.5 < are_same.float().mean() < 0.7
