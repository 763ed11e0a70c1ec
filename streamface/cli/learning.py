"""The commands that learn, measure and show the methods."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamface.cli import options as o
from streamface.cli.options import option

if TYPE_CHECKING:
    from streamface.cli.terminal import Terminal
    from streamface.pipeline import Kit

Faces = Annotated[Path, typer.Argument(help="A folder with a subfolder of photos for each person.", metavar="FACES")]


@contextmanager
def _working(**options: Any) -> Iterator[tuple[Kit, Terminal]]:
    from streamface.cli.terminal import Terminal
    from streamface.pipeline import Kit
    from streamface.settings import load_settings
    from streamface.threads import one_thread_each

    with Terminal() as terminal, one_thread_each():
        kit = Kit.load(load_settings(**options), terminal)
        terminal.note(f"Models: {', '.join(kit.model_names)}")
        yield kit, terminal


def enhance(
    source: Annotated[str, typer.Argument(help="A recording, a still or a folder of them.", metavar="SOURCE")],
    out: Annotated[Path, option("The folder for the pictures.", metavar="DIR")],
    min_face: o.MinFace = None,
    aspect: o.AspectRatio = None,
    rotate: o.Rotate = None,
    frame_rate: o.FrameRate = None,
    from_s: o.FromTime = None,
    to_s: o.ToTime = None,
    pipeline: o.Pipeline = None,
    models: o.Models = None,
    linear_model: o.LinearModel = None,
    constraint: o.Constraint = None,
) -> None:
    """Save each track's own pixels beside every reconstructor's result."""
    given = {name: value for name, value in locals().items() if name not in ("source", "out")}

    from streamface.learning.enhancing import save_sheets
    from streamface.sinks.wording import searched_for

    with _working(**given) as (kit, terminal):
        saved = 0
        for path in save_sheets(source, out, kit, terminal):
            terminal.result(str(path))
            saved += 1
        if not saved:
            terminal.result(f"No faces found. {searched_for(kit.settings.min_face)}")


def calibrate(
    sources: Annotated[
        list[str],
        typer.Argument(
            help="Footage of people who are not on the list, or a folder of people's photos.", metavar="FOOTAGE|FACES"
        ),
    ],
    out: Annotated[Path, option("The calibration to write.", metavar="FILE")],
    watchlist: Annotated[
        Path | None, option("With footage: also measure its strangers against this list.", metavar="DIR")
    ] = None,
    without: Annotated[
        list[str] | None,
        option("A listed person who passes in the footage. Repeat it for each.", metavar="NAME"),
    ] = None,
    false_alarm_rate: Annotated[
        float | None, option("The rate that it must support.", metavar="RATE", default="0.001")
    ] = None,
    min_face: o.MinFace = None,
    aspect: o.AspectRatio = None,
    rotate: o.Rotate = None,
    frame_rate: o.FrameRate = None,
    pipeline: o.Pipeline = None,
    models: o.Models = None,
    reconstructor: o.Reconstructor = None,
    constraint: o.Constraint = None,
    calibration: o.Calibration = None,
    embedder: o.Embedder = None,
    embedder_range: o.EmbedderRange = None,
    linear_model: o.LinearModel = None,
    device: o.Device = None,
) -> None:
    """Fit the false-alarm rate to your camera, or to your own models."""
    given = {name: value for name, value in locals().items() if name not in ("sources", "out", "without")}

    from streamface.learning.jobs import write_calibration

    with _working(**given) as (kit, terminal):
        terminal.result(write_calibration(sources, out, kit, terminal, without or ()))
        terminal.result(f"Use it with: streamface watch ... --calibration {out}")


def train(
    faces: Faces,
    out: Annotated[Path, option("The model file to write.", metavar="MODEL")],
    features: Annotated[
        str, option("fisherfaces, eigenfaces or cfa.", metavar="KIND", default="fisherfaces")
    ] = "fisherfaces",
    seed: Annotated[int, typer.Option(help="Decides which people teach what.", min=0)] = 0,
    models: o.Models = None,
    embedder: o.Embedder = None,
    embedder_range: o.EmbedderRange = None,
) -> None:
    """Learn the subspaces, features and weights from your own faces, and calibrate them."""
    from streamface.learning.jobs import write_model

    with _working(models=models, embedder=embedder, embedder_range=embedder_range) as (kit, terminal):
        terminal.result(write_model(faces, out, kit, terminal, features=features, seed=seed))
        terminal.result(f"Use it with: streamface watch ... --linear-model {out}")


def evaluate(
    faces: Faces,
    pipeline: Annotated[
        Path, option("A TOML file with an [evaluate] table, such as those in pipelines/.", metavar="TOML")
    ],
    out: Annotated[
        Path, option("The folder for the table, plots and JSON.", metavar="DIR", default="evaluation")
    ] = Path("evaluation"),
    models: o.Models = None,
) -> None:
    """Run one paper's experiment on a folder of faces."""
    from streamface.learning.evaluation import run_experiment

    with _working(pipeline=pipeline, models=models) as (kit, terminal):
        for line in run_experiment(faces, out, kit, terminal).splitlines():
            terminal.result(line)
