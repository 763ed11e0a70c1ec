import cv2
import numpy as np
import pytest

from streamface import geometry
from streamface.registration.blocks import match_blocks
from streamface.registration.warps import register
from tests.footage import EILEEN, GRACE, head


def seen(name, width_px, move, rng, noise=2):
    """Filmed on a grid eight times as fine, so that the frames alias as a camera's do."""
    side = round(1.5 * width_px)
    to_head = geometry.similarity(
        geometry.FACE_WIDTH / width_px, 0, (88 - (side - 1) / 2, 100 - (side - 1) / 2), about_xy=((side - 1) / 2,) * 2
    )
    fine = geometry.sample(
        head(name)[..., 1].astype(np.float32),
        geometry.compose(geometry.compose(to_head, geometry.invert(move)), geometry.grid(8 * side, side)),
        8 * side,
    )
    return (
        cv2.resize(cv2.GaussianBlur(fine, (0, 0), 3), (side, side), interpolation=cv2.INTER_AREA)
        + rng.normal(0, noise, (side, side))
    ).astype(np.float32)


@pytest.mark.parametrize(("width_px", "reach", "limit"), [(40, 7, 0.05), (24, 3.5, 0.05), (12, 1.5, 0.1), (8, 1, 0.15)])
def test_known_shifts_are_recovered_to_a_small_fraction_of_a_pixel(width_px, reach, limit):
    rng = np.random.default_rng(0)
    shifts = rng.uniform(-reach, reach, (20, 2))
    frames = np.array([seen(EILEEN, width_px, geometry.similarity(shift_xy=shift), rng) for shift in shifts])
    warps = register(seen(EILEEN, width_px, np.eye(2, 3), rng), frames, face_px=width_px)
    centre = np.array(frames.shape[1:]) / 2
    assert all(warp.registered for warp in warps)
    assert (
        np.linalg.norm([geometry.apply(warp.matrix, centre) - centre for warp in warps] - shifts, axis=1).mean() < limit
    )


def test_blocks_are_matched_only_for_frames_that_steps_alone_do_not_find(monkeypatch):
    rng, counts = np.random.default_rng(4), []
    monkeypatch.setattr(
        "streamface.registration.warps.match_blocks",
        lambda reference, frames: counts.append(len(frames)) or match_blocks(reference, frames),
    )
    shifts = np.array([(0.4, -0.6), (4, -3), (-0.7, 0.2)])
    reference, *frames = (seen(GRACE, 20, geometry.similarity(shift_xy=shift), rng) for shift in [(0, 0), *shifts])
    warps, centre = register(reference, np.array(frames), face_px=20), np.full(2, 14.5)
    assert [geometry.apply(warp.matrix, centre) - centre for warp in warps] == pytest.approx(shifts, abs=0.15)
    assert counts == [1]


def test_turn_and_growth_are_recovered():
    rng, move = np.random.default_rng(1), geometry.similarity(1.04, 0.05, (0.6, -1.3), about_xy=(17.5, 17.5))
    (warp,) = register(seen(GRACE, 24, np.eye(2, 3), rng), seen(GRACE, 24, move, rng)[None], face_px=24)
    corners = np.array([[8, 8], [28, 28]])
    assert geometry.apply(warp.matrix, corners) == pytest.approx(geometry.apply(move, corners), abs=0.12)


def test_blocks_give_each_half_of_a_picture_its_own_vector():
    texture = cv2.GaussianBlur(np.random.default_rng(2).uniform(0, 1000, (48, 64)).astype(np.float32), (0, 0), 1.5)
    halves = [
        cv2.warpAffine(texture, geometry.similarity(shift_xy=shift), (64, 48), flags=cv2.INTER_CUBIC)
        for shift in ((2.4, 0), (-1, 1.3))
    ]
    vectors = match_blocks(texture, np.hstack([halves[0][:, :32], halves[1][:, 32:]])[None]).xy[0]
    assert np.median(vectors[10:38, 8:22], axis=(0, 1)) == pytest.approx((2.4, 0), abs=0.1)
    assert np.median(vectors[10:38, 42:56], axis=(0, 1)) == pytest.approx((-1, 1.3), abs=0.1)


def test_frames_and_pixels_that_do_not_register_are_marked():
    rng = np.random.default_rng(3)
    reference, covered, other = (seen(name, 24, np.eye(2, 3), rng) for name in (EILEEN, EILEEN, GRACE))
    covered[22:26, 14:19] -= 70
    partly, stranger, blank = register(reference, np.array([covered, other, np.zeros_like(other)]), face_px=24)
    assert (partly.registered, stranger.registered, blank.registered) == (True, False, False)
    assert not partly.fits[22:26, 14:19].any()
    assert partly.fits[:18].all()


def test_every_blocks_texture_is_a_true_structure_tensor_even_at_the_edges():
    rows, columns = np.indices((24, 24))
    stripes = (100 + 80 * np.sin((rows - columns) / 2)).astype(np.float32)
    xx, xy, yy = np.moveaxis(match_blocks(stripes, np.array([stripes] * 2)).texture, -1, 0)
    assert (xx * yy >= 0.999 * xy**2).all()
