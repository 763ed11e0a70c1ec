import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from streamface.models.rewrites import spell_out_prelu
from streamface.models.runtime import open_network


@pytest.mark.parametrize("shape", [(4, 1, 1), (1,), ()])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("lists_weights", [False, True])
def test_a_spelt_out_prelu_gives_the_same_numbers(tmp_path, shape, dtype, lists_weights):
    rng = np.random.default_rng(0)
    slope, x = np.asarray(rng.uniform(-1, 2, shape), dtype), rng.normal(size=(2, 4, 3, 3)).astype(dtype)

    def info(name, values):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(values.dtype), values.shape)

    nodes = [helper.make_node("PRelu", ["x", "a"], ["h"]), helper.make_node("PRelu", ["h", "a"], ["y"])]
    inputs = [info("x", x)] + [info("a", slope)] * lists_weights
    graph = helper.make_graph(nodes, "twice", inputs, [info("y", x)], [numpy_helper.from_array(slope, "a")])
    model = helper.make_model(graph, ir_version=6, opset_imports=[helper.make_opsetid("", 11)])
    onnx.save(model, tmp_path / "a.onnx")
    once = np.where(x > 0, x, slope * x)
    (found,) = open_network(tmp_path / "a.onnx", rewrite=spell_out_prelu).run(None, {"x": x})
    assert found == pytest.approx(np.where(once > 0, once, slope * once), abs=20 * float(np.finfo(dtype).eps))
    spell_out_prelu(model)
    assert "PRelu" not in {node.op_type for node in model.graph.node}
