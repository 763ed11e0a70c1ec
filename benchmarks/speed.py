"""Each speed and memory target as a ratio of two whole processes, run one after the other on the same cores.

    python -m benchmarks.speed DATA [ROW...]

DATA holds yardstick/, models/ and faces/.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks import clips
from benchmarks.accuracy import load_yardstick
from benchmarks.figures import measure, table, watch
from tests.footage import GALLERY

DECODE = """
import sys, av
with av.open(sys.argv[1]) as video:
    video.streams.video[0].codec_context.thread_type = "AUTO"
    for frame in video.decode(video=0): pass
"""


def seconds(usage):
    return f"{usage.seconds:.1f} s"


def median(runs):
    return sorted(runs, key=lambda usage: usage.seconds)[len(runs) // 2]


def baseline(data, *job):
    return measure(sys.executable, data / "yardstick/baseline.py", "watch", *job)


def faster(title, theirs, ours):
    return [title, seconds(theirs), seconds(ours), f"{theirs.seconds / ours.seconds:.1f} times as fast"]


def against_baseline(scene, data, scratch):
    folder = load_yardstick(data / "yardstick").build(scene)[0]
    job = [folder / "camera.mp4", "--watchlist", folder / "gallery", "--jsonl", scratch / "a.jsonl"]
    theirs = baseline(data, *job)
    ours = {
        title: median(
            [watch(*job, "--models", models, STREAMFACE_CACHE=tempfile.mkdtemp(dir=scratch)) for _ in range(3)]
        )
        for title, models in (
            (f"`{scene}`, enrolment included: the baseline, then ours", data / "models"),
            ("The same, with only our built-in models", "builtin"),
        )
    }
    return [faster(title, theirs, usage) for title, usage in ours.items()]


def windy(data, scratch):
    job = [clips.windy_1080p(), "--watchlist", GALLERY, "--jsonl", scratch / "a.jsonl"]
    theirs, job = baseline(data, *job), [*job, "--models", data / "models"]
    return [
        faster("32 s of 1080p, nearly all of it moving leaves: the baseline, then ours", theirs, watch(*job)),
        faster("The same, with `--min-face 16`", theirs, watch(*job, "--min-face", 16)),
    ]


def quiet(data, scratch):
    video = clips.quiet_1080p()
    decoding, ours = (
        measure(sys.executable, "-c", DECODE, video),
        watch(video, "--watchlist", GALLERY, "--models", data / "models", "--jsonl", scratch / "a.jsonl"),
    )
    events = map(json.loads, (scratch / "a.jsonl").read_text().splitlines())
    found = {int(event["start_s"] // 60) for event in events if event["event"] == "track" and event["person"]}
    title = f"Ten minutes of 1080p ({video.stat().st_size * 8 / 600e6:.1f} Mbit/s): decoding alone, then ours"
    return [
        [
            title,
            seconds(decoding),
            seconds(ours),
            f"{ours.seconds / decoding.seconds:.2f} times the time; {len(found)} of {clips.PASSES} passes "
            f"named; {ours.peak_mb:.0f} MB",
        ]
    ]


def long_list(data, scratch):
    video, many = (
        load_yardstick(data / "yardstick").build("corridor")[0] / "camera.mp4",
        clips.blended_list(data / "faces/lfw_train", 10_000),
    )
    few = scratch / "few"
    few.mkdir()
    models = data / "models"
    for number in range(10):
        shutil.copy(many / f"blend{number}.jpg", few)
    for folder in (few, many):
        watch(video, "--watchlist", folder, "--models", models, "--to", 0.1)
    # One pair's noise is as large as the difference.
    pairs = [[watch(video, "--watchlist", folder, "--models", models) for folder in (few, many)] for _ in range(5)]
    short, long = map(median, zip(*pairs, strict=True))
    return [
        [
            "`corridor` with 10 people enrolled, then 10,000 blended faces: the median of five runs",
            seconds(short),
            seconds(long),
            f"{long.seconds / short.seconds:.2f} times the time",
        ]
    ]


def scaling(data, scratch):
    folder = load_yardstick(data / "yardstick").build("corridor")[0]
    job, video = (
        ["--watchlist", folder / "gallery", "--models", data / "models"],
        clips.repeated(folder / "camera.mp4", 10),
    )
    watch(folder / "camera.mp4", *job, "--to", 0.1)
    short, long = watch(folder / "camera.mp4", *job), watch(video, *job)
    one, two = watch(video, *job, STREAMFACE_THREADS="1"), watch(video, *job, "--workers", 2, STREAMFACE_THREADS="2")
    return [
        [
            "`corridor` once, then ten times over",
            seconds(short),
            seconds(long),
            f"{long.seconds / short.seconds:.1f} times the time",
        ],
        [
            "The same, peak memory",
            f"{short.peak_mb:.0f} MB",
            f"{long.peak_mb:.0f} MB",
            f"{long.peak_mb / short.peak_mb:.2f} times the memory",
        ],
        [
            "`corridor` ten times over: one core, then two one-core workers",
            seconds(one),
            seconds(two),
            f"{one.seconds / two.seconds:.2f} times as fast",
        ],
    ]


ROWS = {
    "corridor": lambda *places: against_baseline("corridor", *places),
    "far12": lambda *places: against_baseline("far12", *places),
    "windy": windy,
    "quiet": quiet,
    "list": long_list,
    "scaling": scaling,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        table(
            [
                ["Work", "First", "Second", "Ratio"],
                *(row for name in args.rows or ROWS for row in ROWS[name](args.data, Path(scratch))),
            ]
        )


if __name__ == "__main__":
    main()
