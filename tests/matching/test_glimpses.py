import cv2
import numpy as np
import pytest

from streamface import geometry
from streamface.ingest.frames import Frame
from streamface.matching.glimpses import registered_views
from streamface.tracking.track import rough_pose
from streamface.tracking.windows import Window, cut_patch
from tests.footage import EILEEN, picture


@pytest.mark.parametrize(("widths_off", "is_kept"), [(0, True), (0.2, True), (0.55, False)])
def test_a_face_beside_the_box_is_not_taken_for_the_one_in_it(kit, widths_off, is_kept):
    frame, centre_xy = Frame.from_bgr(picture([(EILEEN, 90, 60, 40)])), np.array([90, 60])
    scale = 40 / geometry.FACE_WIDTH
    pose = geometry.similarity(scale, 0, centre_xy - scale * geometry.FACE_CENTRE_XY)
    patch = cut_patch(frame, np.array([70 + 40 * widths_off, 34, 40, 52]), pose, 40)
    assert bool(registered_views(Window(1, (patch,)), kit.networks.aligner)) == is_kept


@pytest.mark.parametrize("degrees", [-45, 45])
def test_a_small_tilted_head_is_brought_level(kit, degrees):
    box, upright = np.array([83, 51, 14, 18]), picture([(EILEEN, 90, 60, 14)])
    tilted = cv2.warpAffine(upright, cv2.getRotationMatrix2D((90, 60), degrees, 1), upright.shape[1::-1])

    def turn_deg(image):
        patch = cut_patch(Frame.from_bgr(image), box, rough_pose(box, None), 14)
        pose = registered_views(Window(1, (patch,)), kit.networks.aligner)[0].pose
        return np.degrees(np.arctan2(pose[0, 1], pose[0, 0]))

    assert turn_deg(tilted) - turn_deg(upright) == pytest.approx(degrees, abs=8)
