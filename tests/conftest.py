import os
import shutil

import pytest

from streamface.events import Observer
from streamface.pipeline import Kit
from streamface.settings import Settings
from tests import footage


@pytest.fixture(scope="session", autouse=True)
def _apart_from_the_user(tmp_path_factory):
    """Tests use the built-in models alone, and neither the network nor the user's cache."""
    os.environ.update(STREAMFACE_CACHE=str(tmp_path_factory.mktemp("cache")), STREAMFACE_OFFLINE="1", COLUMNS="200")
    os.environ.pop("STREAMFACE_MODELS", None)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMFACE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def kit(_apart_from_the_user):
    return Kit.load(Settings(), Observer())


@pytest.fixture
def gallery(tmp_path):
    """A copy of the sample watchlist, free to change."""
    return shutil.copytree(footage.GALLERY, tmp_path / "gallery")


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Two seconds in which Eileen Collins and Grace Hopper are both in view."""
    return footage.write(tmp_path_factory.mktemp("clip") / "clip.mp4", footage.both())
