from functools import partial

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from streamface.models.embedder import unit
from streamface.models.rewrites import unlist_the_weights
from streamface.models.rounding import count_in_bytes
from streamface.models.runtime import open_network
from training.reach import measure_reach

SIDE = 20
CHAIN = [(12, 3, 3, 2), (16, 12, 3, 1), (16, 1, 3, 2), (24, 16, 1, 1), (24, 1, 3, 2), (32, 24, 1, 1)]
"""Each convolution's filters, the channels that one sees, its side and its stride."""


def like_sface(rng, *, as_its_makers):
    """The makers' file lists its weights as inputs, has normalisations and a dropout, and is of an old opset.

    The copy has folded the normalisations in, and keeps some weights as halves.
    """
    nodes, stored, sizes = [], {}, np.ones(3)

    def store(values, dtype=np.float32):
        stored[name := f"weights{len(stored)}"] = np.asarray(values, dtype)
        return name

    def add(kind, *inputs, **attributes):
        nodes.append(helper.make_node(kind, inputs, [name := f"node{len(nodes)}"], **attributes))
        return name

    x = add("Mul", add("Sub", "data", store([127.5])), store([1 / 128]))
    for filters, channels, side, stride in CHAIN:
        shape = {"kernel_shape": [side] * 2, "pads": [side // 2] * 4, "strides": [stride] * 2}
        shape["group"] = len(sizes) // channels
        weights = rng.normal(size=(filters, channels, side, side)) / side / channels**0.5
        weights /= sizes.reshape((-1, 1, 1, 1) if channels == 1 else (-1, 1, 1))
        weights[0] = 0  # a dead filter
        sizes = rng.permutation(np.geomspace(0.1, 10, filters))  # one step for all channels would lose the faint ones
        bias, variance = sizes * rng.normal(0, 0.2, filters), rng.uniform(0.001, 0.1, filters)
        if as_its_makers:
            norm = sizes * (variance + 0.01) ** 0.5, bias, rng.normal(0, 0.2, filters), variance
            x = add("BatchNormalization", add("Conv", x, store(weights), **shape), *map(store, norm), epsilon=0.01)
        else:
            halves = store(weights * sizes[:, None, None, None], np.float16)
            x = add("Conv", x, add("Cast", halves, to=onnx.TensorProto.FLOAT), store(bias), **shape)
        x = add("PRelu", x, store(rng.uniform(-0.9, 1.8, (filters, 1, 1))))
    x = add("Mul", x, store(1 / sizes[:, None, None]))  # as SFace's last normalisation does
    x = add("Flatten", add("Dropout", x, ratio=0.4) if as_its_makers else x)
    x = add("Gemm", x, store(rng.normal(size=(64, 32 * 9))), store(rng.normal(size=64)), transB=1)
    listed = {"data": (1, 3, SIDE, SIDE)} | {name: each.shape for name, each in stored.items() if as_its_makers}
    inputs = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in listed.items()]
    output = helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, (1, 64))
    graph = helper.make_graph(nodes, "chain", inputs, [output], [numpy_helper.from_array(stored[n], n) for n in stored])
    return helper.make_model(graph, ir_version=6, opset_imports=[helper.make_opsetid("", 11 if as_its_makers else 21)])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("as_its_makers", [False, True])
def test_a_network_in_bytes_gives_nearly_the_vectors_that_it_did_in_floats(tmp_path, monkeypatch, as_its_makers, seed):
    monkeypatch.setattr("streamface.models.rounding.FLOAT_LINKS", 1)
    rng, path = np.random.default_rng(seed), tmp_path / "a.onnx"
    onnx.save(model := like_sface(rng, as_its_makers=as_its_makers), path)
    pictures = rng.uniform(0, 255, (32, 3, SIDE, SIDE)).astype(np.float32)
    rewrites = [unlist_the_weights, partial(count_in_bytes, reach=measure_reach(path, pictures))]
    exact, found = (
        np.concatenate([network.run(None, {"data": picture[None]})[0] for picture in pictures])
        for network in (open_network(path), open_network(path, rewrites=rewrites))
    )
    assert np.linalg.norm(found - exact) < 0.05 * np.linalg.norm(exact)
    assert (unit(found - exact.mean(0)) * unit(exact - exact.mean(0))).sum(1).mean() > 0.99
    for rewrite in rewrites:
        rewrite(model)
    assert [node.op_type for node in model.graph.node if node.op_type in ("Conv", "Gemm")] == ["Conv"]
    assert {each.name for each in model.graph.initializer} <= {name for node in model.graph.node for name in node.input}
    assert [each.name for each in model.graph.input] == ["data"]
