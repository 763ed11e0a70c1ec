import numpy as np
import pytest

from streamface import geometry
from streamface.ingest.frames import Frame
from streamface.matching.glimpses import registered_views
from streamface.tracking.windows import Window, cut_patch
from tests.footage import EILEEN, picture


@pytest.mark.parametrize(("widths_off", "is_kept"), [(0, True), (0.2, True), (0.55, False)])
def test_a_face_beside_the_box_is_not_taken_for_the_one_in_it(kit, widths_off, is_kept):
    frame, centre_xy = Frame.from_bgr(picture([(EILEEN, 90, 60, 40)])), np.array([90, 60])
    scale = 40 / geometry.FACE_WIDTH
    pose = geometry.similarity(scale, 0, centre_xy - scale * geometry.FACE_CENTRE_XY)
    patch = cut_patch(frame, np.array([70 + 40 * widths_off, 34, 40, 52]), pose, 40)
    assert bool(registered_views(Window(1, (patch,)), kit.networks.aligner)) == is_kept
