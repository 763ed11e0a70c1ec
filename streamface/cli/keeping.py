"""The commands that look after the watchlist, the store and the models."""

import difflib
import re
from pathlib import Path
from typing import Annotated

import typer

from streamface.cli import options as o
from streamface.cli.options import option
from streamface.errors import UsageError


def watchlist(
    folder: Annotated[Path, typer.Argument(help="The watchlist.", metavar="DIR")],
    pipeline: o.Pipeline = None,
    models: o.Models = None,
    embedder: o.Embedder = None,
    embedder_range: o.EmbedderRange = None,
    linear_model: o.LinearModel = None,
    calibration: o.Calibration = None,
) -> None:
    """Check the photos: who is enrolled, and what was refused and why."""
    given = {name: value for name, value in locals().items() if name != "folder"}

    from collections import Counter

    from streamface.cli.terminal import Terminal
    from streamface.ingest.sources import readable
    from streamface.pipeline import Kit
    from streamface.running.matchers import enrol_for_checking
    from streamface.settings import load_settings
    from streamface.sinks.wording import counted

    with Terminal() as terminal:
        kit = Kit.load(load_settings(**given), terminal)
        terminal.note(f"Models: {', '.join(kit.model_names)}")
        found = enrol_for_checking(folder, kit, terminal)
    photos = Counter(photo.person for photo in found.photos if photo.face)
    for name, count in sorted(photos.items()):
        terminal.result(f"enrolled {name}: {counted(count, 'photo')}")
    for photo in found.photos:
        if photo.face and photo.problem:
            terminal.result(f"weak {readable(str(photo.path))}: {photo.problem}")
    for problem in found.problems():
        terminal.result(problem)
    if not photos:
        raise UsageError(f"the watchlist {folder} has no usable photo")
    terminal.result(
        f"{counted(len(photos), 'person', 'people')} enrolled, "
        f"{counted(len(found.photos) - photos.total(), 'photo')} refused."
    )


def review(
    store: Annotated[Path, typer.Argument(help="The folder given to `watch --store`.", metavar="STORE")],
    watchlist: Annotated[Path | None, option("Show this watchlist, and let the page edit it.", metavar="DIR")] = None,
    port: Annotated[
        int | None, typer.Option(help="The port on 127.0.0.1. By default 8470, or any that is free.", min=0, max=65535)
    ] = None,
    pipeline: o.Pipeline = None,
    models: o.Models = None,
) -> None:
    """Serve the page on which a person checks each match."""
    from streamface.cli.terminal import Terminal
    from streamface.settings import load_settings
    from streamface.web.server import serve

    terminal = Terminal()
    serve(
        store,
        load_settings(pipeline, watchlist=watchlist, models=models),
        port,
        terminal,
        lambda url: terminal.result(f"Review at {url}"),
    )


def forget(
    name: Annotated[str, typer.Argument(help="The person, as named on the watchlist.", metavar="NAME")],
    store: Annotated[Path | None, option("The store to remove them from.", metavar="DIR")] = None,
) -> None:
    """Remove a person's events, pictures and cached templates."""
    from contextlib import closing

    from streamface.cli.terminal import Terminal
    from streamface.ingest.sources import readable
    from streamface.matching.enrolment_cache import cached_names, forget_templates
    from streamface.sinks.store import forgetting
    from streamface.sinks.store.database import Database
    from streamface.sinks.wording import counted

    name, terminal, sightings, others = readable(name).strip(), Terminal(), 0, []
    if store:
        with closing(Database(store)) as database:
            sightings, others = forgetting.forget(database, name), forgetting.names_in(database)
    templates = forget_templates(name)
    if not sightings and not templates and (meant := _meant_by(name, {*others, *cached_names()})):
        raise UsageError(f"nothing is kept under the name {name}; did you mean {meant}?")
    terminal.result(f"Forgot {name}: {counted(sightings, 'sighting')} and {counted(templates, 'cached template')}.")
    terminal.note(
        "Photos in a watchlist and files that were exported are not touched"
        + ("" if store else ", nor is any store without --store")
    )


def _meant_by(typed: str, names: set[str]) -> str | None:
    """The name that was typed in part, in another case, or with a slip."""
    folded, words = {name.casefold(): name for name in sorted(names)}, set(re.findall(r"\w+", typed.casefold()))
    fuller = [each for each in folded if words and words <= set(re.findall(r"\w+", each))]
    near = fuller or difflib.get_close_matches(typed.casefold(), folded, 1)
    return folded[near[0]] if near else None


models = typer.Typer()


@models.callback(invoke_without_command=True)
def list_models(context: typer.Context, models: o.Models = None) -> None:
    """List the models, or get one from its makers."""
    if context.invoked_subcommand:
        return
    from streamface.events import Observer
    from streamface.models import catalog

    found = catalog.locate(models, Observer(), fetch=False)
    rows = [
        ("yuface", "detect", "BSD-3-Clause", "built in"),
        ("aligner", "align", "MIT", "built in"),
        ("restorer", "restore", "MIT", "built in"),
        ("smallface", "recognise", "MIT", "built in"),
        ("linear", "S²R², face prior", "MIT", "built in"),
        *(
            (
                model.name,
                model.job,
                model.licence,
                str(found.get(model.name, f"not here: `streamface models get {model.name}`")),
            )
            for model in catalog.HUB_MODELS
        ),
    ]
    for row in [("MODEL", "JOB", "LICENCE", "WHERE"), *rows]:
        print("{:<11}{:<18}{:<14}{}".format(*row))


@models.command()
def get(
    names: Annotated[
        list[str] | None, typer.Argument(help="yunet or sface; by default both.", show_default=False)
    ] = None,
    models: Annotated[Path | None, option("Put them here, not in the cache.", metavar="DIR")] = None,
) -> None:
    """Fetch models from their makers, and check their hashes."""
    from streamface.models import catalog

    known = {model.name: model for model in catalog.HUB_MODELS}
    if unknown := set(names or ()) - set(known):
        raise UsageError(f"there is no model called {min(unknown)}: choose {' or '.join(known)}")
    for name in names or known:
        print(f"{name}: {catalog.download(known[name], models or catalog.downloads())}")
