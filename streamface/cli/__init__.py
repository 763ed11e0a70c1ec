"""The command line: it parses and prints. Each command imports its work only when it runs, so help comes at once."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from streamface import __version__
from streamface.cli import keeping, learning, watching
from streamface.errors import StreamfaceError
from streamface.passwords import hide

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    watching.watch,
    keeping.watchlist,
    keeping.review,
    keeping.forget,
    learning.enhance,
    learning.calibrate,
    learning.train,
    learning.evaluate,
):
    app.command()(command)
app.add_typer(keeping.models, name="models")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"streamface {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Tells you who from your watchlist passed by a camera, even from faces 8 to 40 pixels wide."""


def main() -> None:
    atexit.register(gc.freeze)  # Python's last collection would take a tenth of a short run
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        sys.exit(app(standalone_mode=False))
    except StreamfaceError as error:
        _fail(hide(str(error)), error.exit_status)
    except typer.TyperException as error:  # its message may repeat a URL that was typed in the wrong place
        _fail(error.format_message() and f"{hide(error.format_message())} (see --help)", 2)
    except KeyboardInterrupt, typer.Abort:
        sys.exit(130)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str, status: int) -> None:
    if message:
        print(f"error: {message}", file=sys.stderr)
    sys.exit(status)
