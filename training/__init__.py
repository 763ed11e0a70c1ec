import streamface  # noqa: F401  It turns off telemetry before any recipe imports ONNX Runtime.
