"""Opens ONNX networks, in one way for the whole product."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import onnxruntime

from streamface.errors import UsageError

Rewrite = Callable[[Any], None]
"""Changes a loaded `onnx.ModelProto` in place."""


def uses_cuda(device: str) -> bool:
    """`device` is `auto`, `cpu` or `cuda`."""
    has_cuda = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    if device == "cuda" and not has_cuda:
        raise UsageError(
            "--device cuda needs ONNX Runtime's CUDA provider: install onnxruntime-gpu, or use --device cpu"
        )
    return has_cuda and device != "cpu"


def open_network(
    path: Path, *, device: str = "cpu", threads: int = 1, rewrites: Sequence[Rewrite] = ()
) -> onnxruntime.InferenceSession:
    """A session that several threads may run at once."""
    providers = ["CUDAExecutionProvider"] if uses_cuda(device) else []
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # a plan is kept for every input shape, and the detector sees thousands
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        model = _rewritten(path, rewrites) if rewrites else path
        return onnxruntime.InferenceSession(model, options, providers=[*providers, "CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise UsageError(f"{path} cannot be loaded as an ONNX network: {str(error).splitlines()[0]}") from error


def _rewritten(path: Path, rewrites: Sequence[Rewrite]) -> bytes:
    import onnx

    model = onnx.load(path, format="protobuf")
    for rewrite in rewrites:
        rewrite(model)
    return model.SerializeToString()
