import itertools

import numpy as np
import onnx
from onnx import helper, numpy_helper

from streamface.models.runtime import open_network
from training.rounding import round_to_bytes


def test_a_network_rounded_to_bytes_is_smaller_and_gives_nearly_the_same_numbers(tmp_path):
    rng, widths = np.random.default_rng(0), [3, 32, 64, 64]
    nodes, weights = [], []
    for index, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
        weights += [numpy_helper.from_array(rng.normal(0, 0.1, (outputs, inputs, 3, 3)).astype("f4"), f"w{index}")]
        given = f"y{index - 1}" if index else "data"
        nodes += [helper.make_node("Conv", [given, f"w{index}"], [f"y{index}"], f"layer{index}", strides=[2, 2])]
    ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * 4)] for name in ("data", "y2")]
    graph, paths = helper.make_graph(nodes, "net", *ends, weights), [tmp_path / "floats.onnx", tmp_path / "bytes.onnx"]
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), paths[0])
    faces = rng.integers(0, 256, (40, 3, 32, 32), np.uint8)
    round_to_bytes(*paths, faces[:32])
    blob = faces[32:].astype("f4")
    exact, found = (open_network(path).run(None, {"data": blob})[0] for path in paths)
    assert np.linalg.norm(found - exact) < 0.05 * np.linalg.norm(exact)
    assert paths[1].stat().st_size < 0.4 * paths[0].stat().st_size
