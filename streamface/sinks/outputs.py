"""Opens every output that the settings ask for, before any video is read."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path

from streamface.errors import UsageError
from streamface.ingest.recordings import Recording
from streamface.sinks.overwriting import check_outputs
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
    outputs = {name: path for name in SINKS if isinstance(path := getattr(settings, name), Path)}
    check_outputs(outputs, [source.feed.path for source in run.sources if isinstance(source.feed, Recording)], settings)
    for name in ("mot", "annotate"):
        if getattr(settings, name) and (len(run.sources) > 1 or run.is_live):
            example = "" if run.is_live else f", such as {run.sources[0].name}"
            raise UsageError(f"--{name} is for one recording at a time{example}")
