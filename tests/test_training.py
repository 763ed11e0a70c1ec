import cv2
import numpy as np
import pytest

from training.tracks import in_colours_of


@pytest.mark.parametrize(
    "camera",
    [lambda face: face, lambda face: face // 2 + 10, lambda face: face[..., [1, 1, 1]]],
    ids=["same", "dark", "grey"],
)
def test_the_restorers_target_has_the_cameras_colours_and_the_photos_detail(camera):
    rng = np.random.default_rng(0)
    shades = cv2.resize(rng.uniform(50, 200, (6, 6, 3)), (112, 112))
    sharp = (shades + rng.uniform(-30, 30, (112, 112, 1))).astype(np.uint8)
    filmed = cv2.GaussianBlur(camera(sharp), (0, 0), 1.5)
    assert abs(in_colours_of(filmed, sharp).astype(float) - camera(sharp)).mean() < 1.5
