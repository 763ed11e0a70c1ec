"""Opens ONNX networks, in one way for the whole product."""

from collections.abc import Callable, Sequence
from pathlib import Path

import onnx
import onnxruntime

from streamface.errors import UsageError

Rewrite = Callable[[onnx.ModelProto], None]
"""Changes a loaded graph in place."""


def uses_cuda(device: str) -> bool:
    """`device` is `auto`, `cpu` or `cuda`."""
    has_cuda = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    if device == "cuda" and not has_cuda:
        raise UsageError(
            "--device cuda needs ONNX Runtime's CUDA provider: install onnxruntime-gpu, or use --device cpu"
        )
    return has_cuda and device != "cpu"


def open_network(path: Path, *, device: str = "cpu", rewrites: Sequence[Rewrite] = ()) -> onnxruntime.InferenceSession:
    """A session that several threads may run at once."""
    providers = _providers(device)
    try:
        model = _rewritten(path, rewrites) if rewrites else path
        return onnxruntime.InferenceSession(model, _options(), providers)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise UsageError(f"{path} cannot be loaded as an ONNX network: {str(error).splitlines()[0]}") from error


def open_graph(model: onnx.ModelProto, *, device: str = "cpu") -> onnxruntime.InferenceSession:
    """The same, for a graph that we built."""
    return onnxruntime.InferenceSession(model.SerializeToString(), _options(), _providers(device))


def _providers(device: str) -> list[str]:
    return ["CUDAExecutionProvider"] * uses_cuda(device) + ["CPUExecutionProvider"]


def _options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # a plan is kept for every input shape, and the detector sees thousands
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def _rewritten(path: Path, rewrites: Sequence[Rewrite]) -> bytes:
    model = onnx.load(path, format="protobuf")
    for rewrite in rewrites:
        rewrite(model)
    return model.SerializeToString()
