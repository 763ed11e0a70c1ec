import os
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from streamface.models import catalog
from streamface.models.yunet import Detector
from streamface.models.yunet_graph import layers_in_package
from tests.footage import EILEEN, GRACE, picture


def three_sizes():
    """One face for each of YuNet's levels, in a picture whose sides are no multiple of its strides."""
    return picture([(EILEEN, 50, 60, 20), (GRACE, 170, 200, 70), (EILEEN, 490, 250, 190)], size=(701, 467))


def rows_of(faces):
    rows = np.c_[faces.boxes_xywh, faces.landmarks_xy.reshape(-1, 10), faces.scores]
    return rows[rows[:, 0].argsort()]


def test_the_built_in_weights_give_what_their_package_does():
    theirs = [  # from `yuface.detect`, which cuts its numbers down to whole ones
        [41, 48, 18, 22, 47, 56, 56, 56, 51, 61, 47, 64, 54, 65, 81],
        [130, 156, 76, 87, 153, 187, 188, 185, 174, 204, 158, 221, 188, 219, 93],
        [392, 128, 193, 240, 442, 217, 535, 220, 485, 271, 442, 297, 532, 299, 95],
    ]
    ours = rows_of(Detector()(three_sizes(), 0.6))
    assert ours * [*[1] * 14, 100] - 0.5 == pytest.approx(np.array(theirs), abs=0.51)


def test_a_files_layers_are_read_in_the_order_of_its_nodes(tmp_path):
    layers = dict(enumerate(layers_in_package()))
    nodes = [helper.make_node("Conv", ["x", f"{index}.0", f"{index}.1"], ["y"]) for index in layers]
    stored = [numpy_helper.from_array(layers[at][part], f"{at}.{part}") for part in (1, 0) for at in reversed(layers)]
    onnx.save(helper.make_model(helper.make_graph(nodes, "yunet", [], [], stored)), tmp_path / "a.onnx")
    from_file, built_in = (rows_of(Detector(path)(three_sizes(), 0.6)) for path in (tmp_path / "a.onnx", None))
    assert from_file == pytest.approx(built_in)


def test_the_makers_file_gives_what_opencv_makes_of_it():
    path = catalog.YUNET.in_folder(Path(os.environ.get("STREAMFACE_TEST_MODELS", "")))
    if not path:
        pytest.skip("STREAMFACE_TEST_MODELS names no folder with YuNet")
    theirs = cv2.FaceDetectorYN.create(str(path), "", (701, 467), 0.6).detect(three_sizes())[1]
    assert rows_of(Detector(path)(three_sizes(), 0.6)) == pytest.approx(theirs[theirs[:, 0].argsort()], abs=0.01)


def test_a_blank_picture_shows_no_face():
    assert len(Detector()(np.full((50, 70, 3), 90, np.uint8), 0.5)) == 0
