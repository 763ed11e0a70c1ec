import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from streamface.models.rewrites import multiply_in_bytes, spell_out_prelu, unlist_the_weights
from streamface.models.runtime import open_network


def info(name, values):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(values.dtype), values.shape)


@pytest.mark.parametrize("shape", [(4, 1, 1), (1,), ()])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("lists_weights", [False, True])
def test_a_spelt_out_prelu_gives_the_same_numbers(tmp_path, shape, dtype, lists_weights):
    rng = np.random.default_rng(0)
    slope, x = np.asarray(rng.uniform(-1, 2, shape), dtype), rng.normal(size=(2, 4, 3, 3)).astype(dtype)

    nodes = [helper.make_node("PRelu", ["x", "a"], ["h"]), helper.make_node("PRelu", ["h", "a"], ["y"])]
    inputs = [info("x", x)] + [info("a", slope)] * lists_weights
    graph = helper.make_graph(nodes, "twice", inputs, [info("y", x)], [numpy_helper.from_array(slope, "a")])
    model = helper.make_model(graph, ir_version=6, opset_imports=[helper.make_opsetid("", 11)])
    onnx.save(model, tmp_path / "a.onnx")
    once = np.where(x > 0, x, slope * x)
    network = open_network(tmp_path / "a.onnx", rewrites=[unlist_the_weights, spell_out_prelu])
    (found,) = network.run(None, {"x": x})
    assert found == pytest.approx(np.where(once > 0, once, slope * once), abs=20 * float(np.finfo(dtype).eps))
    unlist_the_weights(model)
    assert [each.name for each in model.graph.input] == ["x"]
    spell_out_prelu(model)
    assert "PRelu" not in {node.op_type for node in model.graph.node}


@pytest.mark.parametrize("kept_as", ["weights", "inputs", "halves"])
@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize(
    ("kind", "shape", "attributes", "is_rounded"),
    [
        ("Conv", (400, 512, 1, 1), {"kernel_shape": [1, 1], "pads": [0] * 4, "group": 1}, True),
        ("Gemm", (400, 512), {"transB": 1, "alpha": 1.0}, True),
        ("Conv", (40, 512, 1, 1), {"kernel_shape": [1, 1]}, False),
        ("Conv", (400, 512, 1, 1), {"kernel_shape": [1, 1], "strides": [2, 2]}, False),
        ("Conv", (50, 512, 3, 3), {}, False),
        ("Gemm", (512, 512), {}, False),
        ("Gemm", (400, 512), {"transB": 1, "alpha": 2.0}, False),
    ],
)
def test_only_large_plain_products_are_rounded_and_only_a_little(
    tmp_path, kind, shape, attributes, is_rounded, has_bias, kept_as
):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1, 512, 3, 4) if kind == "Conv" else (1, 512)).astype(np.float32)
    weights = (rng.normal(size=shape).T * np.linspace(0, 1, shape[0])).T  # some filters are faint, and one is dead
    stored = {"w": weights.astype(np.float16 if kept_as == "halves" else np.float32)}
    stored |= {"b": rng.normal(0, 9, shape[0]).astype(np.float32)} if has_bias else {}
    casts = [helper.make_node("Cast", ["w"], ["floats"], to=onnx.TensorProto.FLOAT)] * (kept_as == "halves")
    node = helper.make_node(kind, ["x", "floats" if casts else "w", *["b"] * has_bias], ["y"], **attributes)
    inputs = [info("x", x), *(info(*each) for each in stored.items() if kept_as == "inputs")]
    arrays = [numpy_helper.from_array(values, name) for name, values in stored.items()]
    graph = helper.make_graph([*casts, node], "layer", inputs, [onnx.ValueInfoProto(name="y")], arrays)
    onnx.save(helper.make_model(graph, ir_version=6, opset_imports=[helper.make_opsetid("", 11)]), tmp_path / "a.onnx")
    exact, found = (
        open_network(tmp_path / "a.onnx", rewrites=each).run(None, {"x": x})[0] for each in ([], [multiply_in_bytes])
    )
    error = np.linalg.norm(found - exact) / np.linalg.norm(exact)
    assert 0 < error < 0.03 if is_rounded else error == 0
