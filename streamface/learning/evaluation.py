"""`streamface evaluate`: one paper's protocol, over seeded splits into disjoint people."""

import json
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from streamface.errors import UsageError
from streamface.events import Observer
from streamface.files import Draft, writing
from streamface.learning import hennings_yeomans, sezer
from streamface.learning.people import photos_by_person, read_all, split
from streamface.learning.results import Results
from streamface.pipeline import Kit
from streamface.settings import Experiment
from streamface.threads import in_parallel

PAPERS: dict[str, Any] = {"hennings-yeomans": hennings_yeomans, "sezer": sezer}
MIN_GROUP = 3
FILES = ("table.md", "results.json", "cmc.png", "roc.png", "rank1.png")


def run_experiment(folder: Path, out: Path, kit: Kit, observer: Observer) -> str:
    """Writes `FILES` into `out`, and returns the rank-1 table."""
    experiment = kit.settings.evaluate
    if experiment is None:
        raise UsageError("the --pipeline file has no [evaluate] table: see those in pipelines/")
    paper, shares = PAPERS[experiment.paper], [experiment.train_share, experiment.tune_share]
    if sum(shares) >= 1 or max(experiment.probe_sides) >= experiment.base_side:
        raise UsageError(
            "in [evaluate], train_share and tune_share must leave people to test, and probe_sides must be "
            "under base_side"
        )
    photos = _enough(_chosen(photos_by_person(folder), experiment), experiment, folder)
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        drafts = {name: stack.enter_context(Draft(out / name)) for name in FILES}
        people = list(
            _enough(
                read_all(photos, partial(paper.read, experiment=experiment, networks=kit.networks), observer),
                experiment,
                folder,
            ).values()
        )
        seeds, results = range(experiment.seed, experiment.seed + experiment.splits), Results()
        observer.step("Running the splits", 0, len(seeds))
        runs = in_parallel(
            lambda seed: list(paper.trials(*split(people, shares, seed), experiment, np.random.default_rng(seed))),
            seeds,
        )
        for done, trials in enumerate(runs, 1):
            for trial in trials:
                results.add(trial)
            observer.step("Running the splits", done, len(seeds))
        counts = dict(zip(("training", "tuning", "testing"), map(len, split(people, shares, 0)), strict=True))
        heading = (
            f"{len(seeds)} splits into {', '.join(f'{count} {role}' for role, count in counts.items())} people; "
            "means with 95% intervals.\n\n"
        )
        table = heading + results.markdown("rank1", "Rank-1 %")
        with writing(out):
            drafts["table.md"].write_text(
                f"{table}\n{results.markdown('equal_error_rate', 'Equal error rate %')}", "utf-8"
            )
            drafts["results.json"].write_text(
                json.dumps(
                    {
                        "version": 1,
                        "experiment": experiment.model_dump(mode="json"),
                        "people": counts,
                        "results": results.rows(),
                    }
                )
            )
            for kind in ("cmc", "roc", "rank1"):
                results.plot(kind, drafts[f"{kind}.png"])
    return f"{table}\nWrote {', '.join(FILES)} to {out}"


def _chosen(photos: dict[str, list[Path]], experiment: Experiment) -> dict[str, list[Path]]:
    """The photos that the experiment asks for, each person's gallery photo first."""
    kept = {
        name: [path for path in paths if not experiment.photos or experiment.photos.search(path.stem)]
        for name, paths in photos.items()
    }
    return {name: sorted(paths, key=lambda path: path.stem != experiment.gallery_photo) for name, paths in kept.items()}


def _enough(people: dict[str, list[Any]], experiment: Experiment, folder: Path) -> dict[str, list[Any]]:
    least = PAPERS[experiment.paper].MIN_PHOTOS
    kept = {name: photos for name, photos in people.items() if len(photos) >= least}
    needed = int(
        np.ceil(
            MIN_GROUP
            / min(experiment.train_share, experiment.tune_share, 1 - experiment.train_share - experiment.tune_share)
        )
    )
    if len(kept) < needed:
        raise UsageError(
            f"too few people or photos: this experiment needs {needed} people with {least} or more usable "
            f"photos each, and {folder} has {len(kept)}"
        )
    return kept
