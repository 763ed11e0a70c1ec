"""The options that several commands share.

Each defaults to None, so that a --pipeline file's value can show through.
"""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(
    text: str, *names: str, metavar: str | None = None, panel: str | None = None, default: str | None = None
) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, show_default=default or False)


MODELS, OUTPUTS, ALERTS, SCALE = "Models", "Outputs", "Live cameras and alerts", "Archives"

Pipeline = Annotated[Path | None, option("A TOML file of settings. Options override it.", metavar="TOML")]
MinFace = Annotated[float | None, option("Search for faces down to this width.", metavar="PX", default="8")]
AspectRatio = Annotated[
    str | None, option("The true shape of a picture that looks squeezed, such as 16:9.", metavar="W:H")
]
Rotate = Annotated[int | None, option("Turn the picture clockwise: 90, 180 or 270.", metavar="DEGREES")]
FrameRate = Annotated[
    float | None, option("The frames filmed each second, for a time-lapse or a raw stream.", metavar="FPS")
]
FromTime = Annotated[str | None, option("Start here: seconds, MM:SS or HH:MM:SS.", "--from", metavar="TIME")]
ToTime = Annotated[str | None, option("Stop here.", "--to", metavar="TIME")]
Models = Annotated[
    Path | None,
    option("A folder with YuNet and SFace, or builtin. By default they are fetched once.", metavar="DIR", panel=MODELS),
]
LinearModel = Annotated[Path | None, option("A model made by `streamface train`.", metavar="FILE", panel=MODELS)]
Embedder = Annotated[
    Path | None, option("Your own ONNX face embedder, in SFace's place.", metavar="FILE", panel=MODELS)
]
EmbedderRange = Annotated[
    str | None, option("Its input range: 0..255, 0..1 or -1..1.", metavar="RANGE", panel=MODELS, default="0..255")
]
Calibration = Annotated[Path | None, option("A file made by `streamface calibrate`.", metavar="FILE", panel=MODELS)]
Reconstructor = Annotated[
    str | None,
    option(
        "shift-add, bilinear, tikhonov, pixel-pocs, pca-pocs, ica-pocs, pca-map or ica-map.",
        metavar="NAME",
        panel=MODELS,
        default="shift-add",
    ),
]
Constraint = Annotated[
    str | None,
    option("For pca-pocs and ica-pocs: outliers or variance.", metavar="SET", panel=MODELS, default="outliers"),
]
Device = Annotated[
    str | None, option("Where the networks run: auto, cpu or cuda.", metavar="NAME", panel=MODELS, default="auto")
]
