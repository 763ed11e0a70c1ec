"""After `--tune`: take a network part of the way back to the weights that it started from.

    python -m training.averaging START.onnx TUNED.onnx OUT.onnx

A short run learns new things at some cost to the old. The mean keeps most of both (Wortsman et al., 2022).
"""

import argparse
from pathlib import Path

import onnx

from training.fit import layer_names, values_in


def average(start: Path, tuned: Path, out: Path, share: float) -> None:
    """`start` may be rounded, but not `tuned`, which gets this `share`."""
    model = onnx.load(tuned)
    stored = {each.name.removesuffix(".half"): each for each in model.graph.initializer}
    for name, before in zip(layer_names(tuned), values_in(start, layer_names(start)).values(), strict=True):
        after = onnx.numpy_helper.to_array(stored[name])
        mean = (1 - share) * before.cpu().numpy() + share * after.astype("f4")
        stored[name].CopyFrom(onnx.numpy_helper.from_array(mean.astype(after.dtype), stored[name].name))
    onnx.save(model, out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("start", "tuned", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--share", type=float, default=0.5, help="that of the tuned weights")
    args = parser.parse_args()
    average(args.start, args.tuned, args.out, args.share)


if __name__ == "__main__":
    main()
