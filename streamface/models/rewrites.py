"""Changes to other makers' embedders, made as they load, that make them quicker."""

import cv2
import numpy as np
from onnx import ModelProto, NodeProto
from onnx.helper import get_attribute_value, make_node
from onnx.numpy_helper import from_array, to_array

WORTH_BYTES = 200_000
"""A layer with fewer weights loses more time in changing to bytes and back than it gains."""


def unlist_the_weights(model: ModelProto) -> None:
    """Some exporters list the weights as inputs too, and ONNX Runtime then will not fold or rearrange them."""
    if model.ir_version >= 4:  # before that they had to be listed
        weights = {each.name for each in model.graph.initializer}
        inputs = [each for each in model.graph.input if each.name not in weights]
        model.graph.ClearField("input")
        model.graph.input.extend(inputs)


def spell_out_prelu(model: ModelProto) -> None:
    """Writes each PRelu as `a·x + (1 − a)·relu(x)`. ONNX Runtime's own is slower than all SFace's convolutions."""
    weights, nodes = {each.name: each for each in model.graph.initializer}, []
    for node in model.graph.node:
        if node.op_type != "PRelu" or node.input[1] not in weights:
            nodes.append(node)
            continue
        (x, name), (y,) = node.input, node.output
        slope = to_array(weights[name])
        nodes += [
            make_node("Constant", [], [f"{y}/a"], value=from_array(slope)),
            make_node("Constant", [], [f"{y}/1-a"], value=from_array((1 - slope).astype(slope.dtype))),
            make_node("Relu", [x], [f"{y}/relu"]),
            make_node("Mul", [f"{y}/relu", f"{y}/1-a"], [f"{y}/bend"]),
            make_node("Mul", [x, f"{y}/a"], [f"{y}/line"]),
            make_node("Add", [f"{y}/bend", f"{y}/line"], [y]),
        ]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)


def multiply_in_bytes(model: ModelProto) -> None:
    """Rounds the large dense and 1x1 layers, weights and inputs, to bytes, which a processor multiplies far faster."""
    stored = {each.name: each for each in model.graph.initializer}
    stored |= {
        node.output[0]: stored[node.input[0]]
        for node in model.graph.node
        if node.op_type == "Cast" and node.input[0] in stored
    }
    nodes: list[NodeProto] = []
    for node in model.graph.node:
        is_large = _is_matrix_product(node) and np.prod(getattr(stored.get(node.input[1]), "dims", 0)) >= WORTH_BYTES
        nodes += _in_bytes(node, to_array(stored[node.input[1]])) if is_large else [node]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)


def _is_matrix_product(node: NodeProto) -> bool:
    given = {each.name: get_attribute_value(each) for each in node.attribute}
    plain = {"alpha": 1, "beta": 1, "transA": 0, "transB": 1, "group": 1, "pads": [0] * 4, "auto_pad": b"NOTSET"}
    plain |= {name: [1, 1] for name in ("kernel_shape", "strides", "dilations")}
    needed = {"Conv": "kernel_shape", "Gemm": "transB"}.get(node.op_type)
    return needed in given and all(plain.get(name) == value for name, value in given.items())


def _in_bytes(node: NodeProto, weights: np.ndarray) -> list[NodeProto]:
    """Weights get seven bits, since processors without VNNI add pairs of products in sixteen."""
    (x, _, *bias), (y,), matrix = node.input, node.output, weights.reshape(len(weights), -1).astype(np.float32)
    steps = np.maximum(matrix.max(1), -matrix.min(1)) / 63 + np.float32(1e-20)
    matrix /= steps[:, None]  # in place, and turned by OpenCV, since this holds up every start
    constants = {f"{y}/bytes": cv2.transpose(np.rint(matrix, out=matrix).astype(np.int8)), f"{y}/steps": steps}
    nodes = [make_node("Constant", [], [name], value=from_array(values)) for name, values in constants.items()]

    def product(rows: str, result: str) -> NodeProto:
        return make_node("DynamicQuantizeMatMul", [rows, *constants, "", *bias], [result], domain="com.microsoft")

    if node.op_type == "Gemm":
        return [*nodes, product(x, y)]
    return [
        *nodes,
        make_node("Transpose", [x], [f"{y}/pixels"], perm=[0, 2, 3, 1]),
        product(f"{y}/pixels", f"{y}/product"),
        make_node("Transpose", [f"{y}/product"], [y], perm=[0, 3, 1, 2]),
    ]
