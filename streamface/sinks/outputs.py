"""Opens every output that the settings ask for, before any video is read."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path

from streamface.errors import UsageError
from streamface.ingest.photos import SUFFIXES
from streamface.ingest.recordings import Recording
from streamface.sinks.sink import Run, Sink

SINKS = {
    "store": "store.sink:StoreSink",  # first, so that whatever another output reports is already safe
    "jsonl": "lines:JsonLinesSink",
    "csv": "lines:CsvSink",
    "mot": "mot:MotSink",
    "report": "report:ReportSink",
    "annotate": "video:VideoSink",
    "mqtt": "mqtt:MqttSink",
    "webhook": "webhook:WebhookSink",
}
"""The setting that asks for each. They are imported only then, since several bring libraries of their own."""


@contextmanager
def open_sinks(run: Run) -> Iterator[dict[str, Sink]]:
    _check_paths(run)
    sinks = {}
    with ExitStack() as stack:
        for setting, place in SINKS.items():
            if getattr(run.settings, setting):
                module, name = place.split(":")
                sinks[setting] = getattr(import_module(f"streamface.sinks.{module}"), name)(run)
                stack.callback(sinks[setting].close)
        yield sinks


def _check_paths(run: Run) -> None:
    settings = run.settings
    inputs = [source.feed.path for source in run.sources if isinstance(source.feed, Recording)]
    inputs += [getattr(settings, name) for name in ("embedder", "calibration", "linear_model", "ca_file")] + [
        run.pipeline
    ]
    taken: dict[object, str] = {_identity(path): "an input" for path in inputs if path}
    for name in ("jsonl", "csv", "mot", "report", "annotate", "store"):
        if path := getattr(settings, name):
            if _identity(path) in taken:
                raise UsageError(f"--{name} {path} is also {taken[_identity(path)]}")
            taken[_identity(path)] = f"the output of --{name}"
            if (
                settings.watchlist
                and path.resolve().is_relative_to(settings.watchlist.resolve())
                and path.suffix.lower() in SUFFIXES
            ):
                raise UsageError(f"--{name} {path} is also an input: it would be a photo in the watchlist")
            if (
                name != "store"
                and settings.store
                and path.resolve().parent == settings.store.resolve()
                and ".sqlite" in path.name
            ):
                raise UsageError(f"--{name} {path} is part of the store")
    for name in ("mot", "annotate"):
        if getattr(settings, name) and (len(run.sources) > 1 or run.is_live):
            example = "" if run.is_live else f", such as {run.sources[0].name}"
            raise UsageError(f"--{name} is for one recording at a time{example}")


def _identity(path: Path) -> object:
    """Equal for two names of one file."""
    try:
        status = path.stat()
    except OSError:
        return path.resolve()
    return status.st_dev, status.st_ino
