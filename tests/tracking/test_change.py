import numpy as np
import pytest

from streamface.tracking.change import changes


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
