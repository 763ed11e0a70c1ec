"""Changes to other makers' ONNX graphs, made as they load, that leave what they compute as it is."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # slow to import, and the built-in models do not need it
    from onnx import ModelProto


def free_the_input_size(model: "ModelProto") -> None:
    """YuNet works at any size, but ONNX Runtime holds it to the one that its file declares."""
    for axis, name in ((2, "rows"), (3, "columns")):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = name
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    del model.graph.value_info[:]


def spell_out_prelu(model: "ModelProto") -> None:
    """Writes each PRelu as `a·x + (1 − a)·relu(x)`. ONNX Runtime's own is slower than all SFace's convolutions."""
    from onnx.helper import make_node
    from onnx.numpy_helper import from_array, to_array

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
