import cv2
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from streamface.learning.people import face_of
from streamface.matching.sharpness import COARSE_PERIODS, FINE_PERIODS, Sharpness
from tests.footage import EILEEN, GRACE, head


def fall_of(face):
    return Sharpness.of(face).fall


def sharp_width_px(face, face_px):
    return Sharpness.of(face).width_px(face_px)


def noise(seed):
    return np.random.default_rng(seed).normal(128, 30, (112, 112, 1)).repeat(3, 2)


@pytest.mark.parametrize("sigma", [1, 2])
def test_blur_makes_the_power_fall_as_a_gaussians_spectrum_does(sigma):
    fine, coarse = (np.mean(np.power(periods, -2.0)) for periods in (FINE_PERIODS, COARSE_PERIODS))
    falls = [fall_of(gaussian_filter(noise(seed), (sigma, sigma, 0))) - fall_of(noise(seed)) for seed in range(20)]
    assert np.mean(falls) == pytest.approx(4 * np.pi**2 * sigma**2 * (fine - coarse), rel=0.1)


@pytest.mark.parametrize("name", [EILEEN, GRACE])
def test_a_face_counts_as_narrower_the_more_it_is_blurred_but_never_as_wider(name):
    face = face_of(head(name)).astype(np.float32)
    widths = [sharp_width_px(cv2.GaussianBlur(face, (0, 0), sigma), 80) for sigma in (0.1, 1, 2, 3, 4, 6)]
    assert widths == sorted(widths, reverse=True)
    assert (widths[0], widths[-1]) == (80, 18)
    assert sharp_width_px(face, 10) == sharp_width_px(cv2.GaussianBlur(face, (0, 0), 6), 10) == 10


def test_exposure_is_not_taken_for_blur():
    face = face_of(head(EILEEN)).astype(np.float32)
    assert fall_of(0.2 * face + 90) == pytest.approx(fall_of(face), abs=0.01)
    assert sharp_width_px(np.full_like(face, 90), 40) == 40


@pytest.mark.parametrize("name", [EILEEN, GRACE])
@pytest.mark.parametrize(("box", "expected"), [((1, 1), False), ((7, 7), False), ((15, 1), True), ((1, 15), True)])
def test_only_blur_in_one_direction_is_a_smear(name, box, expected):
    assert Sharpness.of(cv2.blur(face_of(head(name)), box)).is_smeared() == expected
