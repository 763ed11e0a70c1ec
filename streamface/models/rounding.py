"""Makes most of SFace's graph count in bytes as it loads, which a processor does far faster than in floats.

SFace is a chain of convolutions, each with a PRelu, and then one dense layer. Every channel of the chain gets a step of
its own, from its *reach*: the largest size that its numbers were measured to have. The steps are folded into the
weights, so that ONNX Runtime, which has one step for a whole tensor, sees a step of one.
"""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np

from streamface.models.rewrites import drop

if TYPE_CHECKING:  # slow to import, and the built-in models do not need it
    from onnx import ModelProto, NodeProto

FLOAT_LINKS = 6
"""So many of the first stay in floats. In bytes, they would draw contours on a smooth face."""
ZERO, MOST = np.uint8(128), 127
WHOLE = np.float32(1), ZERO
"""The step and the zero of every picture in the chain."""
MOST_WEIGHT = 63
"""Weights get seven bits, since processors without VNNI add pairs of products in sixteen."""
BYTE_MAX_OPSET = 12
"""The first version of ONNX whose Max takes bytes."""
RUNTIMES_OWN = "com.microsoft"


class Link(NamedTuple):
    """A convolution, its batch normalisation unless the file has folded that in, and its PRelu."""

    conv: "NodeProto"
    norm: "NodeProto | None"
    prelu: "NodeProto"


def links_of(model: "ModelProto") -> tuple[list[Link], list[Link]]:
    """Those that stay in floats, and the chain that does not."""
    makers, links = {node.output[0]: node for node in model.graph.node}, []
    for node in model.graph.node:
        if node.op_type == "PRelu":
            last = makers[node.input[0]]
            links.append(Link(last, None, node) if last.op_type == "Conv" else Link(makers[last.input[0]], last, node))
    return links[:FLOAT_LINKS], links[FLOAT_LINKS:]


class _Editor:
    """Takes a graph's nodes and weights out, and puts others in their place."""

    def __init__(self, model: "ModelProto") -> None:
        self._graph, self._taken = model.graph, set[str]()
        self._stored = {each.name: each for each in model.graph.initializer}
        self._casts = {
            node.output[0]: node.input[0]
            for node in model.graph.node
            if node.op_type == "Cast" and node.input[0] in self._stored
        }
        self._new: list[NodeProto] = []
        self._instead: dict[str, list[NodeProto]] = {}

    def take(self, name: str) -> np.ndarray:
        from onnx.numpy_helper import to_array

        stored = self._casts.get(name, name)
        self._taken |= {name, stored}
        return to_array(self._stored[stored]).astype(np.float32)

    def add(self, kind: str, *inputs: str | np.ndarray | np.generic, **attributes: Any) -> str:
        """The name of a new node's output. Inputs are names or constants."""
        from onnx.helper import make_node
        from onnx.numpy_helper import from_array

        names = [
            each if isinstance(each, str) else self.add("Constant", value=from_array(np.asarray(each)))
            for each in inputs
        ]
        output = f"bytes/{len(self._instead)}/{len(self._new)}"
        self._new.append(make_node(kind, names, [output], **attributes))
        return output

    def replace(self, nodes: list["NodeProto"]) -> None:
        """The nodes added since the last call now give what the last of these gave."""
        self._new[-1].output[0] = nodes[-1].output[0]
        self._instead |= {node.output[0]: [] for node in nodes} | {nodes[-1].output[0]: self._new}
        self._new = []

    def finish(self) -> None:
        kept = [node for node in self._graph.node if node.output[0] not in self._taken]
        nodes = [each for node in kept for each in self._instead.get(node.output[0], [node])]
        del self._graph.node[:], self._graph.value_info[:]
        self._graph.node.extend(nodes)
        drop(self._graph.initializer, self._taken)


def count_in_bytes(model: "ModelProto", reach: np.ndarray) -> None:
    """`reach` is that of each channel of the chain's input, and then of each PRelu's. No weight may be an input."""
    from onnx.helper import make_opsetid
    from onnx.version_converter import convert_version

    editor, (opset,) = _Editor(model), (each.version for each in model.opset_import if not each.domain)
    (floats, chain), width = links_of(model), model.graph.input[0].type.tensor_type.shape.dim[-1].dim_value
    _round_chain(editor, chain, reach / MOST, width / math.prod(map(_stride, floats)))
    (dense,) = (node for node in model.graph.node if node.op_type == "Gemm")
    _round_dense(editor, dense)
    editor.finish()
    model.opset_import.append(make_opsetid(RUNTIMES_OWN, 1))
    if opset < BYTE_MAX_OPSET:
        model.CopyFrom(convert_version(model, BYTE_MAX_OPSET))


def _round_chain(editor: _Editor, links: list[Link], all_steps: np.ndarray, width: float) -> None:
    """Between its two ends, pictures are (n, rows, columns, channels) bytes. `steps` is what one is worth in each."""
    all_slopes = [editor.take(link.prelu.input[1]).ravel() for link in links]
    steps, all_steps = np.split(all_steps, [-sum(map(len, all_slopes))])
    x = editor.add("Div", links[0].conv.input[0], steps[:, None, None])
    x = editor.add("Transpose", editor.add("QuantizeLinear", x, *WHOLE), perm=[0, 2, 3, 1])
    for link, slopes in zip(links, all_slopes, strict=True):
        (weights, bias), shape, width = _folded(editor, link), _attributes(link.conv), width / _stride(link)
        weights *= steps.reshape((-1, 1, 1, 1) if shape.get("group", 1) > 1 else (-1, 1, 1))
        steps, all_steps = np.split(all_steps, [len(weights)])
        # A PRelu is max(x, a·x) only up to a slope of one. A steeper one is a gentler one, turned half round.
        steepness = slopes.clip(1)
        steps, slopes = np.where(slopes > 1, -steps, steps), slopes / steepness**2
        x = _convolved(editor, x, weights / steps[:, None, None, None], bias / steps, shape)
        x, steps = _bent(editor, x, slopes, math.ceil(width)), steps * steepness
    x = editor.add("Mul", editor.add("DequantizeLinear", x, *WHOLE), steps)
    editor.add("Transpose", x, perm=[0, 3, 1, 2])
    editor.replace([node for link in links for node in link if node])


def _attributes(node: "NodeProto") -> dict[str, Any]:
    from onnx.helper import get_attribute_value

    return {each.name: get_attribute_value(each) for each in node.attribute}


def _stride(link: Link) -> int:
    return _attributes(link.conv).get("strides", [1, 1])[1]


def _folded(editor: _Editor, link: Link) -> tuple[np.ndarray, np.ndarray]:
    """The weights and bias of a convolution and its normalisation together."""
    weights, *given = map(editor.take, link.conv.input[1:])
    bias = given[0] if given else np.zeros(len(weights), np.float32)
    if not link.norm:
        return weights, bias
    gain, offset, mean, variance = map(editor.take, link.norm.input[1:])
    gain /= np.sqrt(variance + _attributes(link.norm).get("epsilon", 1e-5))
    return weights * gain[:, None, None, None], (bias - mean) * gain + offset


def _rounded(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each filter in bytes, and its step. It works in place, since this holds up every start."""
    filters = weights.reshape(len(weights), -1)
    steps = np.maximum(filters.max(1), -filters.min(1)).clip(1e-4) / MOST_WEIGHT
    filters /= steps[:, None]
    return np.rint(filters, out=filters).astype(np.int8).reshape(weights.shape), steps


def _convolved(editor: _Editor, x: str, weights: np.ndarray, bias: np.ndarray, shape: dict[str, Any]) -> str:
    filters, steps = _rounded(weights)
    inputs = x, *WHOLE, filters, steps, np.zeros(len(filters), np.int8), *WHOLE, np.rint(bias / steps).astype(np.int32)
    return editor.add("QLinearConv", *inputs, domain=RUNTIMES_OWN, channels_last=1, **shape)


def _bent(editor: _Editor, x: str, slopes: np.ndarray, width: int) -> str:
    """The slopes are written out for a whole row, since each repeat of them has a cost."""
    row = np.tile(np.rint(slopes * MOST + ZERO).astype(np.uint8), (width, 1))
    sloped = editor.add("QLinearMul", x, *WHOLE, row, np.float32(1 / MOST), ZERO, *WHOLE, domain=RUNTIMES_OWN)
    return editor.add("Max", x, sloped)


def _round_dense(editor: _Editor, dense: "NodeProto") -> None:
    weights, bias = map(editor.take, dense.input[1:])
    rows, steps = _rounded(weights)
    editor.add("DynamicQuantizeMatMul", dense.input[0], cv2.transpose(rows), steps, "", bias, domain=RUNTIMES_OWN)
    editor.replace([dense])
