"""Builds YuNet's graph for pictures of any size, around the weights in its authors' ONNX file or in their package."""

import itertools
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

BACKBONE_UNITS = (1, 4, 2, 2, 2)
"""Between each two poolings. A unit is a pointwise layer and a depthwise one."""
LEVELS = 3
HEADS = ("class", "box", "object", "landmarks")
JOINED_HEADS = ("class", "object", "box", "landmarks")
BACKBONE_LAYERS = 1 + 2 * sum(BACKBONE_UNITS)
TRUNK_LAYERS = BACKBONE_LAYERS + 2 * LEVELS


class Layer(NamedTuple):
    """A convolution, with (outputs, inputs, rows, columns) filters."""

    filters: np.ndarray
    bias: np.ndarray


def layers_in_file(path: Path) -> list[Layer]:
    """The backbone, the neck from coarse to fine, and then each of `HEADS` at each level from fine to coarse."""
    graph = onnx.load(path, format="protobuf").graph
    stored = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    return [Layer(stored[node.input[1]], stored[node.input[2]]) for node in graph.node if node.op_type == "Conv"]


def layers_in_package() -> list[Layer]:
    """The same layers, to three digits, from the table that `hatch_build.py` takes out of `yuface`."""
    with (resources.files("streamface_yunet") / "layers.npz").open("rb") as file, np.load(file) as table:
        first, *rest = (Layer(*pair) for pair in itertools.batched(table.values(), 2, strict=True))
    # It holds the first layer as one over 3x3 colour pixels laid end to end, and the neck from fine to coarse.
    layers = [Layer(first.filters[:, :27].reshape(-1, 3, 3, 3).transpose(0, 3, 1, 2), first.bias), *rest]
    neck = [layer for unit in reversed(_units(layers[BACKBONE_LAYERS:TRUNK_LAYERS])) for layer in unit]
    return [*layers[:BACKBONE_LAYERS], *neck, *layers[TRUNK_LAYERS:]]


def _units(layers: list[Layer]) -> list[tuple[Layer, Layer]]:
    return list(zip(layers[::2], layers[1::2], strict=True))


class _Builder:
    """Each method adds nodes, and gives the name of their result."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []

    def add(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [
            each if isinstance(each, str) else self.add("Constant", value=numpy_helper.from_array(each))
            for each in inputs
        ]
        self.nodes.append(helper.make_node(kind, names, [result := str(len(self.nodes))], **attributes))
        return result

    def unit(self, x: str, pointwise: Layer, depthwise: Layer) -> str:
        return self.add("Conv", self.add("Conv", x, *pointwise), *depthwise, group=len(depthwise.bias), pads=[1] * 4)


def graph_of(layers: list[Layer]) -> onnx.ModelProto:
    """From a (1, 3, rows, columns) BGR `input` to each level's (1, 16, rows, columns) `JOINED_HEADS`, finest first.

    One wide head takes about as long as each of the four narrow ones would.
    """
    builder, trunk, stages = _Builder(), iter(_units(layers[1:TRUNK_LAYERS])), list[str]()
    x = builder.add("Relu", builder.add("Conv", "input", *layers[0], strides=[2, 2], pads=[1] * 4))
    for count in BACKBONE_UNITS:
        x = builder.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]) if stages else x
        for _ in range(count):
            x = builder.add("Relu", builder.unit(x, *next(trunk)))
        stages.append(x)
    heads, outputs = _units(layers[TRUNK_LAYERS:]), list[onnx.ValueInfoProto]()
    for level in reversed(range(LEVELS)):
        if outputs:
            scales, modes = np.array([1, 1, 2, 2], np.float32), {"mode": "nearest", "nearest_mode": "floor"}
            doubled = builder.add("Resize", x, "", scales, coordinate_transformation_mode="asymmetric", **modes)
            x = builder.add("Add", stages[level - LEVELS], doubled)
        x = builder.add("Relu", builder.unit(x, *next(trunk)))
        apart = [heads[HEADS.index(name) * LEVELS + level] for name in JOINED_HEADS]
        outputs.insert(0, onnx.ValueInfoProto(name=builder.unit(x, *map(_side_by_side, zip(*apart, strict=True)))))
    picture = helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, (1, 3, "rows", "columns"))
    graph = helper.make_graph(builder.nodes, "yunet", [picture], outputs)
    return helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)])


def _side_by_side(layers: tuple[Layer, ...]) -> Layer:
    return Layer(*map(np.concatenate, zip(*layers, strict=True)))
