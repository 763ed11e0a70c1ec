"""Every setting of a watch, whether it comes from the command line, from Python or from a TOML file."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo

from streamface.errors import UsageError
from streamface.passwords import hide

MAX_SETTINGS_BYTES = 1_000_000

ReconstructorName = Literal[
    "shift-add", "bilinear", "tikhonov", "pixel-pocs", "pca-pocs", "ica-pocs", "pca-map", "ica-map"
]


def _from_home(path: Path | str) -> Path:
    """As a shell does, and `Path.expanduser` does not, this leaves `~name` alone where there is no such user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _beside_settings(path: Path, info: ValidationInfo) -> Path:
    """A path in a TOML file starts from that file's folder."""
    if str(path) == "-" or (str(path) == "builtin" and info.field_name == "models"):
        return path
    return (info.context or Path()) / _from_home(path)


def _seconds(value: Any) -> Any:
    if not isinstance(value, str | time):
        return value
    if not re.fullmatch(r"(\d+:){0,2}\d+(\.\d+)?", str(value).strip()):
        raise ValueError("give seconds, MM:SS or HH:MM:SS")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(str(value).split(":"))))


def _ratio(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(?:[:/xX×]\s*(\d+(?:\.\d+)?)\s*)?", value)
    if not found or not float(found[2] or 1):
        raise ValueError("give the picture's width and height, such as 16:9")
    return float(found[1]) / float(found[2] or 1)


def _quarter_turns(degrees: int) -> int:
    if degrees % 90:
        raise ValueError("give 90, 180 or 270 degrees")
    return degrees % 360


def _moment(value: Any) -> Any:
    try:
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError("give an ISO 8601 time, such as 2026-03-14T09:26:53+01:00") from None
    return moment.astimezone() if isinstance(moment, datetime) and moment.tzinfo is None else moment


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give a number")
    return value


def _region(corners: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    left, top, right, bottom = corners
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise ValueError("give [left, top, right, bottom] as shares of the frame, from 0 to 1")
    return corners


File = Annotated[Path, AfterValidator(_beside_settings)]
Number = Annotated[float, BeforeValidator(_not_a_flag)]
Seconds = Annotated[Number, BeforeValidator(_seconds), Field(ge=0)]
FaceWidth = Annotated[Number, Field(ge=4, le=1000)]
AspectRatio = Annotated[Number, BeforeValidator(_ratio), Field(ge=0.2, le=5)]
Rotation = Annotated[int, BeforeValidator(_not_a_flag), AfterValidator(_quarter_turns)]
Region = Annotated[tuple[float, float, float, float], AfterValidator(_region)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_by_name=True, defer_build=True)


class Camera(Table):
    """One source, with whatever sets it apart from the others."""

    url: str = Field(repr=False)
    name: str | None = None
    min_face: FaceWidth | None = None
    aspect: AspectRatio | None = None
    rotate: Rotation | None = None
    search: tuple[Region, ...] = ()
    ignore: tuple[Region, ...] = ()
    calibration: File | None = None
    ca_file: File | None = None
    transport: Literal["tcp", "udp"] = "tcp"


class Mqtt(Table):
    url: str = Field(repr=False)
    topic: str = Field(default="streamface", pattern=r"^[^#+]+$")
    ca_file: File | None = None
    discovery_prefix: str = Field(default="homeassistant", pattern=r"^[^#+]*$")


class Webhook(Table):
    url: str = Field(repr=False)
    ca_file: File | None = None
    timeout: Number = Field(default=5, gt=0)


class Tls(Table):
    ca_file: File
    cert_file: File
    key_file: File | None = None


class Experiment(Table):
    """The `[evaluate]` table: one paper's protocol."""

    paper: Literal["hennings-yeomans", "sezer"]
    aligned: bool = False
    splits: int = Field(default=5, ge=2, le=100)
    seed: int = Field(default=0, ge=0)
    train_share: float = Field(default=0.4, gt=0, lt=1)
    tune_share: float = Field(default=0.2, gt=0, lt=1)
    photos: re.Pattern[str] | None = None
    gallery_photo: str | None = None
    features: tuple[Literal["fisherfaces", "eigenfaces", "cfa"], ...] = Field(default=("fisherfaces",), min_length=1)
    base_side: int = Field(default=24, ge=8, le=48)
    probe_sides: tuple[Annotated[int, Field(ge=3)], ...] = Field(default=(12, 6), min_length=1)
    components: int = Field(default=100, ge=2, le=500)
    blur_variances: tuple[Annotated[float, Field(gt=0)], ...] = Field(default=(1, 10, 20, 30, 40, 50), min_length=1)
    noise: float = Field(default=0, ge=0)


class Settings(Table):
    watchlist: File | None = None
    cameras: tuple[Camera, ...] = ()
    false_alarm_rate: Number = Field(default=0.001, ge=1e-9, le=0.5)
    min_face: FaceWidth = 8
    aspect: AspectRatio | None = None
    rotate: Rotation = 0
    frame_rate: Annotated[Number, Field(ge=0.001, le=1000)] | None = None
    reconstructor: ReconstructorName = "shift-add"
    constraint: Literal["outliers", "variance"] = "outliers"
    models: File | None = None
    linear_model: File | None = None
    embedder: File | None = None
    embedder_range: Literal["0..255", "0..1", "-1..1"] = "0..255"
    calibration: File | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    from_s: Seconds | None = Field(default=None, alias="from")
    to_s: Seconds | None = Field(default=None, alias="to")
    start_time: Annotated[datetime, BeforeValidator(_moment)] | None = None
    timeout: Number = Field(default=10, gt=0, le=3600)
    ca_file: File | None = None
    cooldown: Seconds | None = None
    jsonl: File | None = None
    csv: File | None = None
    mot: File | None = None
    annotate: File | None = None
    blur: bool = True
    report: File | None = None
    store: File | None = None
    keep: Literal["matches", "inconclusive", "all"] = "matches"
    keep_days: Annotated[Number, Field(gt=0)] | None = None
    alert_picture: bool = False
    mqtt: Mqtt | None = None
    webhook: Webhook | None = None
    workers: int = Field(default=1, ge=1, le=256)
    scheduler: str | None = None
    tls: Tls | None = None
    evaluate: Experiment | None = None
    _pipeline: Path | None = None

    @property
    def files_read(self) -> list[Path]:
        """The settings file itself, and the models, calibrations and certificates that are named."""
        names = "embedder", "linear_model", "calibration", "ca_file", "cert_file", "key_file"
        tables = self, *self.cameras, self.mqtt, self.webhook, self.tls
        named = [getattr(table, name, None) for table in tables for name in names]
        return [path for path in (self._pipeline, *named) if path]

    def keeps_pictures_of(self, verdict: str) -> bool:
        return verdict == "match" or self.keep in ("all", verdict)


def load_settings(pipeline: Path | str | None = None, **options: Any) -> Settings:
    """A TOML file's settings, overridden by each of `options` that is not None."""
    options = {name: value for name, value in options.items() if value is not None}
    urls = {name: options.pop(name) for name in ("mqtt", "webhook") if isinstance(options.get(name), str)}
    saved = _read(Path(pipeline)) if pipeline else Settings()
    for name, url in urls.items():
        options[name] = {**dict(getattr(saved, name) or {}), "url": url}
    given = _validated(Settings, options, None)
    settings = saved.model_copy(update={name: getattr(given, name) for name in given.model_fields_set})
    if settings.to_s is not None and settings.to_s <= (settings.from_s or 0):
        raise UsageError("--to must come after --from")
    return settings


def _read(path: Path) -> Settings:
    try:
        if path.stat().st_size > MAX_SETTINGS_BYTES:
            raise UsageError(f"{path} is too large for a settings file: the limit is 1 MB")
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read the settings {hide(str(path))}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text, as TOML must be: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        hint = "; put a Windows path in 'single quotes'" if re.search("escape|hex", str(error), re.I) else ""
        raise UsageError(f"{path} is not valid TOML: {error}{hint}") from None
    settings = _validated(Settings, values, path)
    settings._pipeline = path
    cameras = [camera.model_copy(update={"url": _place(camera.url, path.parent)}) for camera in settings.cameras]
    return settings.model_copy(update={"cameras": tuple(cameras)})


def _place(url: str, folder: Path) -> str:
    """A colon marks a camera, unless there is a file of that name, such as `door 12:30.mp4`."""
    beside = folder / _from_home(url)
    return str(beside) if ":" not in url or beside.exists() else url


def _validated[T: Table](table: type[T], values: dict[str, Any], path: Path | None) -> T:
    try:
        return table.model_validate(values, context=path.parent if path else None)
    except ValidationError as error:
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise UsageError(_explain(table, dict(problems[0]), path)) from None


def _explain(table: type[Table], problem: dict[str, Any], path: Path | None) -> str:
    keys = [str(key + 1) if isinstance(key, int) else key for key in problem["loc"]]
    name = f"{path}: {'.'.join(keys)}" if path else "--" + keys[0].removesuffix("_s").replace("_", "-")
    if problem["type"] == "extra_forbidden":
        for key in keys[:-1]:
            table = table if key.isdigit() else next(_tables_in(table.model_fields[key].annotation))
        known = [field.alias or key for key, field in table.model_fields.items()]
        if table is not Settings and keys[-1] in Settings.model_fields:
            return f"{name} is not a setting of that table: move {keys[-1]} above the first [table]"
        return f"{name} is not a setting; the nearest is {_nearest(keys[-1], known)}"
    if problem["type"] == "missing":
        return f"{name} is missing"
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if problem["type"] == "literal_error":
        choices = re.findall("'(.*?)'", problem["msg"])
        reason += f"; the nearest is {_nearest(str(problem['input']), choices)}"
    if problem["type"] == "tuple_type":
        reason = "it should be a list" + (", so head each one [[cameras]]" if keys == ["cameras"] else "")
    is_plain = isinstance(problem["input"], str | int | float) and "url" not in keys
    return f"{name} cannot be {hide(str(problem['input']))!r}: {reason}" if is_plain else f"{name} is wrong: {reason}"


def _tables_in(annotation: Any) -> Iterator[type[Table]]:
    if isinstance(annotation, type) and issubclass(annotation, Table):
        yield annotation
    for part in get_args(annotation):
        yield from _tables_in(part)


def _nearest(word: str, known: list[str]) -> str:
    return difflib.get_close_matches(word.lower(), known, 1, 0)[0]
