"""Times the command and the Python call on a short and a long clip: each stage, and then each output.

    python -m benchmarks.stages [VIDEO WATCHLIST] [--models DIR]

The long clip is the short one ten times over. Stages are timed on one thread, so that they add up.
"""

import argparse
import os
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import streamface
from benchmarks import clips
from benchmarks.figures import table, watch
from streamface import pipeline
from streamface.ingest.decoding import Decoder
from streamface.matching import glimpses
from streamface.matching.evidence import Aspect
from streamface.matching.verdicts import Judge
from streamface.running.matchers import Matchers
from streamface.tracking.search import Search
from streamface.tracking.tracker import Tracker
from tests.footage import GALLERY, SAMPLE

STAGES = {
    "Load the models": [(pipeline.Kit, "load")],
    "Load the watchlist": [(Matchers, "__init__")],
    "Decode": [(Decoder, "decode")],
    "Search": [(Search, "__call__"), (Search, "around")],
    "Track": [(Tracker, "update")],
    "Register": [(glimpses, "register")],
    "Align": [(pipeline, "registered_views")],
    "Reconstruct, and our network": [(pipeline, "glimpse")],
    "The large embedder": [(Aspect, "embed"), (Aspect, "embed_mirrored")],
    "Score and decide": [(Judge, "prepare"), (Judge, "consider")],
}


def time_stages(video, **options):
    """Seconds in each stage, less those in any stage that it calls."""
    spent = Counter()

    def timed(stage, function):
        def call(*arguments, **keywords):
            started, inside = time.perf_counter(), spent.total()
            result = function(*arguments, **keywords)
            result = list(result) if stage == "Decode" else result
            spent[stage] += time.perf_counter() - started - (spent.total() - inside)
            return result

        return call

    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, STREAMFACE_THREADS="1"))
        for stage, places in STAGES.items():
            for owner, name in places:
                stack.enter_context(patch.object(owner, name, timed(stage, getattr(owner, name))))
        list(streamface.watch(video, **options))
    return {stage: spent[stage] for stage in STAGES}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, nargs="?", default=SAMPLE)
    parser.add_argument("watchlist", type=Path, nargs="?", default=GALLERY)
    parser.add_argument("--models", default="builtin")
    parser.add_argument("--no-outputs", action="store_true", help="leave out the timing of each output")
    args = parser.parse_args()
    options, job, columns = (
        {"watchlist": args.watchlist, "models": args.models},
        ["--watchlist", args.watchlist, "--models", args.models],
        [],
    )
    list(streamface.watch(args.video, **options, to_s=0.1))
    for video in (args.video, clips.repeated(args.video, 10)):
        column, started = time_stages(video, **options), time.perf_counter()
        list(streamface.watch(video, **options))
        column["**The Python call**, on all cores"] = time.perf_counter() - started
        usage = watch(video, *job)
        column |= {"**The command**, on all cores": usage.seconds, "Its peak memory, MB": usage.peak_mb}
        for output in () if args.no_outputs else ("jsonl", "csv", "mot", "report", "store", "annotate"):
            with tempfile.TemporaryDirectory() as scratch:
                column[f"The command with `--{output}`"] = watch(
                    video, *job, f"--{output}", Path(scratch) / "out.mp4"
                ).seconds
        columns.append(column)
    table(
        [
            ["Seconds", "Short", "Ten times as long"],
            *([name, *(f"{column[name]:.{0 if 'MB' in name else 2}f}" for column in columns)] for name in columns[0]),
        ]
    )


if __name__ == "__main__":
    main()
