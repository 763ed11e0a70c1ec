import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamface import geometry


@settings(derandomize=True, database=None, deadline=None)
@given(st.floats(0.05, 20), st.floats(-3, 3), st.floats(-500, 500), st.floats(-500, 500))
def test_a_pose_is_recovered_from_its_landmarks(scale, angle, x, y):
    pose = geometry.similarity(scale, angle, (x, y))
    assert geometry.pose_of(geometry.apply(pose, geometry.TEMPLATE_XY)) == pytest.approx(pose, abs=1e-6)
    assert geometry.compose(geometry.invert(pose), pose) == pytest.approx(np.eye(2, 3), abs=1e-6)
    assert geometry.scale_of(pose) == pytest.approx(scale)


def test_sampling_on_a_coarser_grid_takes_block_means():
    image = np.random.default_rng(0).uniform(0, 255, (112, 112)).astype(np.float32)
    assert geometry.sample(image, geometry.grid(28), 28) == pytest.approx(
        image.reshape(28, 4, 28, 4).mean((1, 3)), abs=0.01
    )
