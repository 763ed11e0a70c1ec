"""Step 5: round a trained network's weights and inner numbers to bytes, which makes it about three times as quick.

    python -m training.rounding WORK FLOATS.onnx OUT.onnx

The first layer stays in floats, since its few channels vary most. Weights get seven bits, since processors without
VNNI add pairs of products in sixteen.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnxruntime
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

BATCH = 16
"""Each tensor's range is the mean of its ranges in batches of so many faces, which leaves out the rarest numbers."""


class _Batches(CalibrationDataReader):
    def __init__(self, faces: np.ndarray) -> None:
        self._batches: Iterator[np.ndarray] = iter(np.array_split(faces.astype(np.float32), len(faces) // BATCH))

    def get_next(self) -> dict[str, np.ndarray] | None:
        batch = next(self._batches, None)
        return None if batch is None else {"data": batch}


def round_to_bytes(floats: Path, out: Path, faces: np.ndarray) -> None:
    """`faces` are (n, 3, side, side) RGB pictures like those that the network will see."""
    with TemporaryDirectory() as scratch:
        options, folded = onnxruntime.SessionOptions(), Path(scratch) / "folded.onnx"
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
        onnxruntime.InferenceSession(floats, options)
        nodes = onnx.load(folded).graph.node
        layers = [index for index, node in enumerate(nodes) if node.op_type in ("Conv", "Gemm")]
        quantize_static(
            folded,
            out,
            _Batches(faces),
            nodes_to_quantize=[node.name for node in nodes[layers[1] : layers[-1] + 1]],
            per_channel=True,
            reduce_range=True,
            activation_type=QuantType.QUInt8,
            extra_options={"CalibMovingAverage": True},
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("work", "floats", "out"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    round_to_bytes(args.floats, args.out, np.load(args.work / "samples.npy"))


if __name__ == "__main__":
    main()
