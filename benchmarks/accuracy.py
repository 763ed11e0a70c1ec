"""Accuracy on the yardstick's scenes, with intervals, and the stated false-alarm rate against the measured one.

    python -m benchmarks.accuracy YARDSTICK far8 far12 corridor --options '--models DIR' --plot rates.png

`--talking FACES` adds a scene of real head motion at 12 px, from consecutive frames of each person in FACES.
"""

import argparse
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.figures import share, table
from streamface.matching.verdicts import RECORDED_SHARES

RATES = np.geomspace(1e-3, 0.3, 12)


def load_yardstick(folder):
    sys.path.insert(0, str(folder))
    return import_module("measure")


def talking_scene(yardstick, faces):
    """Every other person is enrolled by their first frame. All are filmed from their later ones."""
    folder = yardstick.CACHE / f"talking12-{faces.name}"
    if not (folder / "truth.json").exists():
        people = [(person.name, sorted(person.iterdir())) for person in sorted(faces.iterdir())]
        cast = [
            (name, photos[0] if index % 2 else None, photos[len(photos) // 2 :])
            for index, (name, photos) in enumerate(people)
        ]
        yardstick.scenes.passers(folder, cast, 12, 23)
    return [folder]


def row(yardstick, name, passes, stray, seconds):
    figures, enrolled = yardstick.score(passes), sum(one["enrolled"] for one in passes)
    shares = [share(round(figures[key] * enrolled / 100), enrolled) for key in ("rank1", "at1pct", "hits")]
    dismissed = sum(one["enrolled"] and {track["verdict"] for track in one["tracks"]} == {"unknown"} for one in passes)
    return [
        name,
        f"{figures['found']:.1f}",
        f"{figures['tracks']:.2f}",
        *shares,
        figures["wrong"],
        stray,
        dismissed,
        f"{seconds:.1f}",
    ]


def plot(chances, path):
    figure = Figure((5.2, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.loglog(RATES, RATES, "k--", label="the stated rate")
    for name, values in (chances | {"all": np.concatenate(list(chances.values()))}).items():
        measured = np.array([np.mean(values <= RECORDED_SHARES.final * rate) or np.nan for rate in RATES])
        axes.loglog(
            RATES,
            measured,
            marker=".",
            label=f"{name} ({len(values)} strangers)",
            **({"color": "k", "linewidth": 2} if name == "all" else {"alpha": 0.6}),
        )
    axes.set(xlabel="Stated false-alarm rate", ylabel="Share of strangers named")
    axes.grid(alpha=0.3)
    axes.legend(fontsize=8)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yardstick", type=Path)
    parser.add_argument("scenes", nargs="*")
    parser.add_argument("--command", default=f"{sys.executable} -m streamface")
    parser.add_argument("--options", default="")
    parser.add_argument("--talking", type=Path, metavar="FACES")
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    yardstick = load_yardstick(args.yardstick)
    scenes = {name: yardstick.build(name) for name in args.scenes} | (
        {"talking12": talking_scene(yardstick, args.talking)} if args.talking else {}
    )
    rows, chances = (
        [["Scene", "found", "tracks", "rank1", "at1pct", "hits", "wrong", "stray", "enrolled but unknown", "s"]],
        {},
    )
    for name, folders in scenes.items():
        runs, strays, seconds = zip(
            *(yardstick.watch(folder, args.command, args.options) for folder in folders), strict=True
        )
        passes = [one for run in runs for one in run]
        rows.append(row(yardstick, name, passes, sum(strays), sum(seconds)))
        if args.plot and name.startswith("far"):
            chances[name] = np.array(
                [
                    min((track["false_alarm_chance"] for track in one["tracks"]), default=1)
                    for one in passes
                    if not one["enrolled"]
                ]
            )
    table(rows)
    if chances:
        plot(chances, args.plot)


if __name__ == "__main__":
    main()
