"""`streamface watch`."""

import threading
from pathlib import Path
from typing import Annotated

import typer

from streamface.cli import options as o
from streamface.cli.options import ALERTS, OUTPUTS, SCALE, option
from streamface.cli.stopping import stopping_gently


def watch(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            help="Videos, stills, folders, rtsp(s):// or http(s):// URLs, or webcam:0.",
            metavar="SOURCE...",
            show_default=False,
        ),
    ] = None,
    watchlist: Annotated[
        Path | None, option("A folder with Name.jpg, or Name/ and several photos, for each person.", metavar="DIR")
    ] = None,
    false_alarm_rate: Annotated[
        float | None, option("The chance that one stranger's pass is named as anyone.", metavar="RATE", default="0.001")
    ] = None,
    min_face: o.MinFace = None,
    aspect: o.AspectRatio = None,
    rotate: o.Rotate = None,
    frame_rate: o.FrameRate = None,
    from_s: o.FromTime = None,
    to_s: o.ToTime = None,
    start_time: Annotated[
        str | None, option("When the recording began; local time unless it has an offset.", metavar="ISO8601")
    ] = None,
    pipeline: o.Pipeline = None,
    jsonl: Annotated[
        Path | None, option("Every event as a JSON line; - for standard output.", metavar="FILE", panel=OUTPUTS)
    ] = None,
    csv: Annotated[
        Path | None, option("A row for each track, for a spreadsheet.", metavar="FILE", panel=OUTPUTS)
    ] = None,
    mot: Annotated[Path | None, option("Every box, in the MOTChallenge format.", metavar="FILE", panel=OUTPUTS)] = None,
    report: Annotated[
        Path | None, option("One HTML file with the evidence, fit to print.", metavar="FILE", panel=OUTPUTS)
    ] = None,
    annotate: Annotated[
        Path | None, option("An MP4 with boxes, names and verdicts.", metavar="FILE", panel=OUTPUTS)
    ] = None,
    blur: Annotated[
        bool | None,
        option("Blur the faces in it that are not matched.", "--blur/--no-blur", panel=OUTPUTS, default="blur"),
    ] = None,
    store: Annotated[
        Path | None, option("Keep events and evidence, for `streamface review`.", metavar="DIR", panel=OUTPUTS)
    ] = None,
    keep: Annotated[
        str | None,
        option(
            "Whose pictures to keep: matches, inconclusive or all.", metavar="WHOSE", panel=OUTPUTS, default="matches"
        ),
    ] = None,
    keep_days: Annotated[
        float | None,
        option("When the store deletes what is not confirmed.", metavar="DAYS", panel=OUTPUTS, default="30"),
    ] = None,
    models: o.Models = None,
    reconstructor: o.Reconstructor = None,
    constraint: o.Constraint = None,
    calibration: o.Calibration = None,
    embedder: o.Embedder = None,
    embedder_range: o.EmbedderRange = None,
    linear_model: o.LinearModel = None,
    device: o.Device = None,
    mqtt: Annotated[str | None, option("A broker: mqtt(s)://user:password@host.", metavar="URL", panel=ALERTS)] = None,
    webhook: Annotated[str | None, option("POST each alert and retraction here.", metavar="URL", panel=ALERTS)] = None,
    alert_picture: Annotated[
        bool | None, option("Send the face's picture with each alert.", "--alert-picture", panel=ALERTS)
    ] = None,
    cooldown: Annotated[
        str | None,
        option(
            "The least time between alerts for one person and camera.",
            metavar="TIME",
            panel=ALERTS,
            default="60 when live",
        ),
    ] = None,
    timeout: Annotated[
        float | None, option("How long to wait for a silent camera.", metavar="SECONDS", panel=ALERTS, default="10")
    ] = None,
    ca_file: Annotated[
        Path | None, option("Trust this certificate, such as a camera's own.", metavar="FILE", panel=ALERTS)
    ] = None,
    workers: Annotated[
        int | None, option("Share recordings among so many processes.", metavar="N", panel=SCALE, default="1")
    ] = None,
    scheduler: Annotated[
        str | None, option("Share them among a Dask cluster's workers.", metavar="ADDRESS", panel=SCALE)
    ] = None,
) -> None:
    """Say who from the watchlist passed by, in recordings or on live cameras."""
    given = {name: value for name, value in locals().items() if name != "sources"}

    from streamface.cli.terminal import Terminal
    from streamface.errors import SourceError
    from streamface.running.watch import plan, results

    stop = threading.Event()
    run = plan(sources or [], **given)
    run.observer = terminal = Terminal(
        quiet_results=any(
            str(path) in ("-", "/dev/stdout") for path in (run.settings.jsonl, run.settings.csv, run.settings.mot)
        )
    )
    terminal.names_sources = len(run.sources) > 1
    smallest = min(source.camera.min_face or run.settings.min_face for source in run.sources)
    try:
        with terminal, stopping_gently(stop, lambda: run.watchlist is not None):
            for event in results(run, stop):
                terminal.show(event)
    except SourceError:
        terminal.summarise(smallest)
        raise
    terminal.summarise(smallest)
    if stop.is_set():
        raise typer.Exit(130)
