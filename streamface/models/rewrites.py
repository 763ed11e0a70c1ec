"""Changes to other makers' ONNX graphs, made as they load, that make them quicker or take any size."""

from collections.abc import MutableSequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:  # slow to import, and the built-in models do not need it
    from onnx import ModelProto


def free_the_input_size(model: "ModelProto") -> None:
    """YuNet works at any size, but ONNX Runtime holds it to the one that its file declares."""
    for axis, name in ((2, "rows"), (3, "columns")):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = name
    del model.graph.value_info[:]


def join_the_heads(model: "ModelProto") -> None:
    """Makes YuNet's four narrow heads at each stride one, which takes about as long as each of them did.

    Each output is then (1, 16, rows, columns): two logits of a face, its box and its landmarks.
    """
    from onnx import ValueInfoProto
    from onnx.helper import make_node
    from onnx.numpy_helper import from_array, to_array

    graph, weights = model.graph, {each.name: each for each in model.graph.initializer}
    takers = {name: node for node in graph.node for name in node.input}
    del graph.node[[*graph.node].index(takers["bbox_head.multi_level_cls.0.conv1.weight"]) :], graph.output[:]
    for level in range(3):
        x = takers[f"bbox_head.multi_level_cls.{level}.conv1.weight"].input[0]
        for layer, shape in (("conv1", {}), ("conv2", {"group": 16, "pads": [1] * 4})):
            names = [f"{level}.{layer}.{part}" for part in ("weight", "bias")]
            for name in names:
                heads = [weights[f"bbox_head.multi_level_{head}.{name}"] for head in ("cls", "obj", "bbox", "kps")]
                graph.initializer.append(from_array(np.concatenate([*map(to_array, heads)]), name))
            graph.node.append(make_node("Conv", [x, *names], [f"{level}.{layer}"], **shape))  # type: ignore[arg-type]
            x = f"{level}.{layer}"
        graph.output.append(ValueInfoProto(name=x))


def unlist_the_weights(model: "ModelProto") -> None:
    """Some exporters list the weights as inputs too, and ONNX Runtime then will not fold or rearrange them."""
    if model.ir_version >= 4:  # before that they had to be listed, and are known to be constant
        drop(model.graph.input, {each.name for each in model.graph.initializer})


def drop(listed: MutableSequence[Any], names: set[str]) -> None:
    """In place, since putting the rest back would copy them."""
    for index in reversed([index for index, each in enumerate(listed) if each.name in names]):
        del listed[index]


def spell_out_prelu(model: "ModelProto") -> None:
    """Writes each PRelu as `a·x + (1 − a)·relu(x)`. ONNX Runtime's own can be slower than all the convolutions."""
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
