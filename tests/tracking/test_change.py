import numpy as np
import pytest

from streamface.tracking.change import changes, relit


def noisy_pair(deviation, seed):
    return (60 + deviation * np.random.default_rng(seed).standard_normal((2, 270, 480))).round().astype(np.uint8)


@pytest.mark.parametrize("deviation", [0, 1, 1.5, 2, 3])
def test_noise_alone_is_hardly_ever_a_change(deviation):
    assert sum(changes(*noisy_pair(deviation, seed)).sum() for seed in range(5)) < 20


@pytest.mark.parametrize(("deviation", "contrast"), [(0, 6), (1, 9), (2, 16), (4, 32)])
@pytest.mark.parametrize("is_busy", [False, True])
def test_the_smallest_face_stands_out_from_noise_even_beside_a_moving_lorry(deviation, contrast, is_busy):
    small, before = noisy_pair(deviation, 0)
    small[100:103, 200:202] += contrast
    small[:, :50] += 100 * is_busy
    assert changes(small, before)[100:103, 200:202].any()


def test_one_pixel_is_a_change_if_it_is_sharp():
    small, before = noisy_pair(0, 0)
    small[10, 10], small[20, 20] = 66, 68
    assert np.argwhere(changes(small, before)).tolist() == [[20, 20]]


SHADES = np.random.default_rng(0).uniform(0.1, 0.75, (270, 480))


def exposed(gain=1.0, gamma=1.0):
    return (255 * gain * SHADES**gamma).round().astype(np.uint8)


@pytest.mark.parametrize(("gain", "gamma"), [(0.75, 1), (1.06, 1), (1.3, 1), (1, 0.8), (1, 1.2)])
def test_a_change_of_exposure_neither_counts_nor_hides_a_faint_face(gain, gamma):
    small = exposed(gain, gamma)
    small[100:103, 200:202] += 9
    small[:, :20] = 250
    changed = changes(small, relit(exposed(), small))
    assert changed[100:103, 200:202].all()
    assert changed[:, 20:].sum() == 6


def test_noise_a_lamp_and_another_scene_are_no_change_of_exposure():
    assert relit(*noisy_pair(10, 0)) is None
    assert relit(exposed(0.3), exposed()) is None
    assert relit(exposed(), exposed(1.2)[::-1]) is None
