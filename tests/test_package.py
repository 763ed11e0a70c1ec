import ast
import os
import subprocess
import sys

from tests.footage import GALLERY, ROOT, SAMPLE

LAYERS = [
    "__main__",
    "cli",
    "web",
    "learning",
    "running",
    "pipeline",
    "sinks",
    "matching",
    "reconstruction",
    "registration",
    "tracking",
    "ingest",
    "models",
    "settings",
    "passwords",
    "threads",
    "files",
    "geometry",
    "events",
    "errors",
]


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True, check=True
    ).stdout


def test_imports_run_one_way():
    for path in (ROOT / "streamface").rglob("*.py"):
        own = path.relative_to(ROOT / "streamface").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if own != "__init__" and isinstance(node, ast.ImportFrom) and node.module.startswith("streamface"):
                for layer in node.module.split(".")[1:2] or [name.name for name in node.names if name.name in LAYERS]:
                    assert LAYERS.index(layer) >= LAYERS.index(own), f"{path} imports {layer}"


def test_help_imports_no_numerical_library():
    code = (
        "import sys, atexit; atexit.register(lambda: print(*sys.modules)); from streamface.cli import main; "
        "sys.argv = ['s', 'watch', '--help']; main()"
    )
    words = set(python(code).split())
    assert "--watchlist" in words
    assert not words & {"numpy", "scipy", "cv2", "av", "onnxruntime", "numba", "sklearn", "PIL", "matplotlib"}


def test_telemetry_is_off_before_its_libraries_load_and_a_watch_opens_no_connection():
    code = f"""
import os, sys
def audit(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print("ort", os.environ["ORT_DISABLE_TELEMETRY"])
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("network")
sys.addaudithook(audit)
import streamface
list(streamface.watch({str(SAMPLE)!r}, watchlist={str(GALLERY)!r}, to_s=1))
from huggingface_hub import constants
print("hub", constants.HF_HUB_DISABLE_TELEMETRY, "openvino" in sys.modules)
"""
    assert python(code, ORT_DISABLE_TELEMETRY="0", HF_HUB_DISABLE_TELEMETRY="0").splitlines() == [
        "ort 1",
        "hub True False",
    ]


def test_telemetry_is_off_before_any_training_recipe_runs():
    code = "import os, sys, training; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    assert python(code, ORT_DISABLE_TELEMETRY="0").split() == ["1", "False"]
