"""The models that users get from their makers: where they are, and fetching them once."""

import logging
import os
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from streamface.errors import StreamfaceError, UsageError
from streamface.events import Observer
from streamface.files import cache_folder, check_reachable, sha256

WEIGHTS = Path(__file__).parent / "weights"
HUB_ANSWER_S = 4.0
RETRY_AFTER_S = 3600


@dataclass(frozen=True)
class HubModel:
    name: str
    job: str
    licence: str
    repository: str
    file_names: tuple[str, ...]
    size: int
    sha256: str

    def in_folder(self, folder: Path) -> Path | None:
        return next((folder / name for name in self.file_names if (folder / name).is_file()), None)


YUNET = HubModel(
    "yunet", "detect", "MIT", "opencv/face_detection_yunet", ("face_detection_yunet_2023mar.onnx",),
    232_589, "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)  # fmt: skip
SFACE = HubModel(
    "sface",
    "recognise",
    "Apache-2.0",
    "opencv/face_recognition_sface",
    ("face_recognition_sface_2021dec.onnx", "sface.onnx"),
    38_696_353,
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
)
HUB_MODELS = (YUNET, SFACE)


def downloads() -> Path:
    return cache_folder() / "models"


def chosen_folder(models: Path | None) -> Path | None:
    """The folder that the user chose, by option or by environment, which may be `builtin`."""
    folder = models or (Path(os.environ["STREAMFACE_MODELS"]) if os.environ.get("STREAMFACE_MODELS") else None)
    if folder and str(folder) != "builtin" and not folder.is_dir():
        check_reachable(folder)
        hint = " (for a file made by `streamface train`, use --linear-model)" if folder.is_file() else ""
        raise UsageError(f"--models needs a folder or `builtin`, and {folder} is neither{hint}")
    return folder


def locate(models: Path | None, observer: Observer, *, fetch: bool = True) -> dict[str, Path]:
    """The makers' models to use, by name. With no folder chosen, missing ones are fetched if that is possible."""
    folder = chosen_folder(models)
    if str(folder) == "builtin":
        return {}
    if folder is None and fetch and os.environ.get("STREAMFACE_OFFLINE", "0") in ("", "0"):
        _fetch_missing(observer)
    found = {model.name: path for model in HUB_MODELS if (path := model.in_folder(folder or downloads()))}
    if folder and not found and fetch:
        names = " nor ".join(model.file_names[0] for model in HUB_MODELS)
        raise UsageError(f"{folder} holds neither {names}; `streamface models get --models {folder}` fetches them")
    return found


def _fetch_missing(observer: Observer) -> None:
    failed = downloads() / ".last-failure"
    missing = [model for model in HUB_MODELS if not model.in_folder(downloads())]
    try:
        if missing and failed.exists() and time.time() - failed.stat().st_mtime < RETRY_AFTER_S:
            observer.warn("the model hub could not be used within the last hour; `streamface models get` tries again")
            return
        for model in missing:
            download(model, downloads())
    except StreamfaceError as error:
        observer.warn(f"{error}; using the built-in models instead")
        with suppress(OSError):
            failed.touch()


def download(model: HubModel, folder: Path) -> Path:
    """Fetches one model into a folder, where it appears only once its hash is right."""
    import huggingface_hub
    from huggingface_hub import constants

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    # The environment's value overrides any that is passed, and one over 24 days overflows in httpcore2 2.19.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)
    name = model.file_names[0]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _ask_hub(huggingface_hub.hf_hub_url(model.repository, name))
        with TemporaryDirectory(prefix=".fetching", dir=folder) as scratch:
            path = Path(huggingface_hub.hf_hub_download(model.repository, name, local_dir=scratch, token=False))
            if sha256(path) != model.sha256:
                raise ValueError("what came has the wrong hash")
            return path.replace(folder / name)
    except Exception as error:  # the client's errors come from several libraries, and change between its versions
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"it answered {status}" if status else (str(error).splitlines() or [type(error).__name__])[0]
        raise StreamfaceError(f"cannot fetch {model.name} from the model hub ({cause})") from None


def _ask_hub(url: str) -> None:
    """Raises unless the hub offers the file within seconds. The client alone would retry for minutes."""
    import huggingface_hub

    answer: Future[object] = Future()

    def ask() -> None:
        try:
            answer.set_result(huggingface_hub.get_hf_file_metadata(url, token=False, timeout=HUB_ANSWER_S))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    try:
        answer.result(HUB_ANSWER_S)
    except TimeoutError:
        raise TimeoutError(f"no answer in {HUB_ANSWER_S:g} s") from None
