import hashlib
import os
import socket
import subprocess
import sys

import numpy as np
import onnx.parser
import pytest

from streamface import UsageError
from streamface.events import Observer
from streamface.models import catalog, networks
from streamface.models.embedder import Embedder
from streamface.settings import Settings
from tests.servers import Web

FILES = {model.file_names[0]: model.name.encode() * 1000 for model in catalog.HUB_MODELS}
LOCATE = f"""
import dataclasses
from streamface.models import catalog
from streamface.events import Observer
hashes = {[hashlib.sha256(body).hexdigest() for body in FILES.values()]}
catalog.HUB_MODELS = [dataclasses.replace(model, sha256=each) for model, each in zip(catalog.HUB_MODELS, hashes)]
catalog.HUB_ANSWER_S, Observer.warn = 2, staticmethod(print)
print(sorted(catalog.locate(None, Observer())))
"""


def locate(hub, **more):
    environment = (
        os.environ | {"HF_ENDPOINT": hub, "STREAMFACE_OFFLINE": "", "HF_HUB_OFFLINE": "", "HF_TOKEN": "private"} | more
    )
    return subprocess.run(
        [sys.executable, "-c", LOCATE], env=environment, capture_output=True, text=True, check=True
    ).stdout.splitlines()


def test_a_first_run_fetches_both_models_once_and_sends_no_token(own_cache):
    with Web(FILES) as hub:
        assert locate(hub.url, STREAMFACE_OFFLINE="1") == ["[]"]
        assert not hub.requests
        assert locate(hub.url) == ["['sface', 'yunet']"]
        assert all("/resolve/" in request.path and "Authorization" not in request.headers for request in hub.requests)
        hub.requests.clear()
        assert locate(hub.url) == ["['sface', 'yunet']"]
        assert not hub.requests
    assert catalog.locate(catalog.Path("builtin"), Observer()) == {}


@pytest.mark.parametrize(("files", "said"), [({}, "404"), (dict.fromkeys(FILES, b"tampered"), "wrong hash")])
def test_a_refusal_or_a_wrong_hash_is_one_line_and_leaves_no_model(own_cache, files, said):
    with Web(files) as hub:
        warning, found = locate(hub.url)
    assert said in warning
    assert "built-in" in warning
    assert found == "[]"
    assert not list(own_cache.rglob("*.onnx"))


def test_a_timeout_set_to_all_but_forever_does_not_stop_the_fetch(own_cache):
    with Web(FILES) as hub:
        assert locate(hub.url, HF_HUB_ETAG_TIMEOUT="2000000000") == ["['sface', 'yunet']"]


def test_a_hub_that_never_answers_is_given_up_on(own_cache):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        warning, found = locate(f"http://127.0.0.1:{silent.getsockname()[1]}")
    assert ("built-in" in warning, found) == (True, "[]")


@pytest.mark.parametrize("name", catalog.SFACE.file_names)
def test_a_folder_is_found_by_environment_with_either_name_for_sface(tmp_path, monkeypatch, name):
    (tmp_path / name).touch()
    monkeypatch.setenv("STREAMFACE_MODELS", str(tmp_path))
    assert catalog.locate(None, Observer()) == {"sface": tmp_path / name}


def network(path, text):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}'), path)
    return path


@pytest.mark.parametrize(("input_range", "expected"), [("0..255", (255, 0)), ("0..1", (1, 0)), ("-1..1", (1, -1))])
def test_an_embedder_with_a_fixed_batch_gets_rgb_in_its_range(tmp_path, input_range, expected):
    path = network(
        tmp_path / "a.onnx",
        "g (float[1,3,112,112] data) => (float[1,3,2,2] y) { y = AveragePool<kernel_shape=[56,56], "
        "strides=[56,56]>(data) }",
    )
    vectors = Embedder(path, input_range=input_range)(np.full((3, 112, 112, 3), (0, 0, 255), np.uint8))
    assert vectors[:, [0, -1]] == pytest.approx(np.tile(expected, (3, 1)), abs=1e-3)


def test_a_file_that_is_no_embedder_is_refused(tmp_path):
    (tmp_path / "text.onnx").write_text("hello")
    with pytest.raises(UsageError, match="cannot be loaded"):
        Embedder(tmp_path / "text.onnx")
    with pytest.raises(UsageError, match="not a face embedder"):
        Embedder(
            network(tmp_path / "a.onnx", "g (float[1,3,224,224] x) => (float[1,3,1,1] y) { y = GlobalAveragePool(x) }")
        )


def test_cuda_is_refused_where_it_is_not_installed(monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(UsageError, match="onnxruntime-gpu"):
        networks.Networks.load(Settings(device="cuda"), Observer())
