"""What fitting a camera from its strangers costs the people on a list, and what it does to false alarms.

    python -m benchmarks.own_camera PEOPLE --models DIR|builtin

Each person with two photos is enrolled by their first and filmed by their last.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.false_alarms import Bench
from benchmarks.figures import table
from streamface.events import Observer
from streamface.learning.camera import Seen, adapt_to_camera, strangers_among
from streamface.learning.people import photos_by_person
from streamface.matching.scoring import Matcher
from streamface.matching.templates import chosen
from streamface.matching.verdicts import RECORDED_SHARES, decide
from streamface.pipeline import Kit
from streamface.settings import Settings
from streamface.threads import one_thread_each

WIDTH_PX, LIST_LENGTH, RECORDED, LISTED_PASSING = 16, 10, 50, 5


def outcomes(matcher, listed, strangers, rate):
    """Whether each listed person is named, and each stranger's chance."""
    scores = zip(matcher.watchlist.names, map(matcher.score_probe, listed), strict=True)
    allowed = RECORDED_SHARES.final * rate
    named = [decide(each, allowed)[0] == "match" and each.candidates[0].person == name for name, each in scores]
    return named, [matcher.score_probe(probe).chance for probe in strangers]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("people", type=Path)
    parser.add_argument("--models", type=Path, required=True)
    args = parser.parse_args()
    kit = Kit.load(Settings(models=args.models), Observer())
    bench, method, rate = Bench(kit), kit.settings.reconstructor, kit.settings.false_alarm_rate
    photos = {name: [paths[0], paths[-1]] for name, paths in photos_by_person(args.people).items() if len(paths) > 1}
    people = [heads for heads in bench.heads(photos).values() if len(heads) > 1]
    filmed = bench.probes([heads[1] for heads in people], WIDTH_PX)
    templates = bench.templates([heads[0] for heads, probe in zip(people, filmed, strict=True) if probe])
    probes, found = list(filter(None, filmed)), defaultdict(list)
    for first in range(0, len(probes) - LIST_LENGTH + 1, LIST_LENGTH):
        rows = np.s_[first : first + LIST_LENGTH]
        others, shipped = probes[rows.stop :] + probes[:first], bench.matcher(chosen(templates, rows))
        mixed, passing = others[:RECORDED] + probes[rows][:LISTED_PASSING], shipped.watchlist.names[:LISTED_PASSING]
        sifted = strangers_among([Seen(probe, "") for probe in mixed], shipped, passing, rate, Observer())
        recordings = {"Fitted": others[:RECORDED], "Listed people pass too": mixed, "The same, `--without`": sifted}
        matchers = {"Shipped": shipped}
        for name, recorded in recordings.items():
            calibration = adapt_to_camera(bench.calibration, recorded, kit.comparer, method, shipped)
            matchers[name] = Matcher(kit.comparer, calibration, method, shipped.watchlist)
        for name, matcher in matchers.items():
            found[name].append(outcomes(matcher, probes[rows], others[RECORDED:], rate))
    rows = [["Calibration", "Named %", "Strangers' passes", "% with a chance under 0.01", "Under 0.1"]]
    for name, results in found.items():
        named, chances = map(np.concatenate, zip(*results, strict=True))
        alarms = (f"{100 * np.mean(chances < rate):.2f}" for rate in (0.01, 0.1))
        rows.append([name, f"{100 * named.mean():.1f}", len(chances), *alarms])
    table(rows)


if __name__ == "__main__":
    with one_thread_each():
        main()
