"""Tells a camera's owner who from their watchlist passed by, from faces 8 to 40 pixels wide."""

import os
from typing import TYPE_CHECKING, Any

# Both libraries read these when first imported. Every process of ours, workers too, passes here first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

from streamface.errors import OutputError, SourceError, StreamfaceError, UsageError

if TYPE_CHECKING:
    from streamface.running.watch import watch

__version__ = "0.1.0"
__all__ = ["OutputError", "SourceError", "StreamfaceError", "UsageError", "watch"]


def __getattr__(name: str) -> Any:
    if name == "watch":  # on first use, so that `streamface --help` loads no numerical library
        from streamface.running.watch import watch

        return watch
    raise AttributeError(f"module 'streamface' has no attribute {name!r}")
