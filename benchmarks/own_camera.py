"""What fitting a camera from its strangers costs the people on a list, and what it does to false alarms.

    python -m benchmarks.own_camera PEOPLE --models DIR|builtin

Each person with two photos is enrolled by their first and filmed by their last.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.coverings import distorted
from benchmarks.false_alarms import Bench
from benchmarks.figures import table
from streamface.events import Observer
from streamface.learning.camera import Seen, adapt_to_camera, strangers_among
from streamface.learning.people import photos_by_person
from streamface.matching.scoring import Matcher
from streamface.matching.templates import chosen, stacked
from streamface.matching.verdicts import RECORDED_SHARES, decide
from streamface.pipeline import Kit
from streamface.settings import Settings
from streamface.threads import one_thread_each

WIDTH_PX, RECORDED, LISTED_PASSING, MOST_LISTS, SPARE = 16, 50, 5, 60, 9
RATES = (0.001, 0.01, 0.1)
LISTS = {
    "Ten": (np.asarray, 10, 0),
    "One": (np.asarray, 1, 0),
    "One, distorted": (distorted, 1, 0),
    "Three distorted, among nine": (distorted, 3, SPARE),
}


def outcomes(matcher, listed, strangers, rate):
    """Whether each listed person is named, and each stranger's chance."""
    scores = zip(matcher.watchlist.names[: len(listed)], map(matcher.score_probe, listed), strict=True)
    allowed = RECORDED_SHARES.final * rate
    named = [decide(each, allowed)[0] == "match" and each.candidates[0].person == name for name, each in scores]
    return named, [matcher.score_probe(probe).chance for probe in strangers]


def trials(bench, people, change, length, others):
    """Outcomes by calibration, for lists of `length` people seen as the passers-by are, and `others` who are not."""
    kit, method, rate = bench.kit, bench.kit.settings.reconstructor, bench.kit.settings.false_alarm_rate
    ordinary, people = bench.templates([heads[0] for heads in people[:SPARE]]), people[SPARE:]
    filmed = bench.probes([change(heads[1]) for heads in people], WIDTH_PX)
    templates = bench.templates([change(heads[0]) for heads, probe in zip(people, filmed, strict=True) if probe])
    probes, found = list(filter(None, filmed)), defaultdict(list)
    for first in range(0, len(probes) - length + 1, length)[:MOST_LISTS]:
        rows = np.s_[first : first + length]
        shipped = bench.matcher(stacked([chosen(templates, rows), chosen(ordinary, np.s_[:others])]))
        strangers = probes[rows.stop :] + probes[:first]
        recordings, matchers = {"Fitted": strangers[:RECORDED]}, {"Shipped": shipped}
        if length > LISTED_PASSING:
            mixed, names = strangers[:RECORDED] + probes[rows][:LISTED_PASSING], shipped.watchlist.names
            seen = [Seen(probe, "") for probe in mixed]
            sifted = strangers_among(seen, shipped, names[:LISTED_PASSING], rate, Observer())
            recordings |= {"Listed people pass too": mixed, "The same, `--without`": sifted}
        for name, recorded in recordings.items():
            calibration = adapt_to_camera(bench.calibration, recorded, kit.comparer, method, shipped)
            matchers[name] = Matcher(kit.comparer, calibration, method, shipped.watchlist)
        for name, matcher in matchers.items():
            found[name].append(outcomes(matcher, probes[rows], strangers[RECORDED:], rate))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("people", type=Path)
    parser.add_argument("--models", type=Path, required=True)
    args = parser.parse_args()
    bench = Bench(Kit.load(Settings(models=args.models), Observer()))
    photos = {name: [paths[0], paths[-1]] for name, paths in photos_by_person(args.people).items() if len(paths) > 1}
    people = [heads for heads in bench.heads(photos).values() if len(heads) > 1]
    rows = [["List", "Calibration", "Named %", "Strangers' passes", *(f"% under {rate}" for rate in RATES)]]
    for kind, recipe in LISTS.items():
        for name, results in trials(bench, people, *recipe).items():
            named, chances = map(np.concatenate, zip(*results, strict=True))
            alarms = (f"{100 * np.mean(chances < rate):.2f}" for rate in RATES)
            rows.append([kind, name, f"{100 * named.mean():.1f}", len(chances), *alarms])
    table(rows)


if __name__ == "__main__":
    with one_thread_each():
        main()
