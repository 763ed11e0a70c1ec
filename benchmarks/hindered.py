"""What a covering or a poor picture costs the people who are on the list, whether it is on the pass or on the photo.

    python -m benchmarks.hindered PEOPLE --models DIR|builtin

Everyone in PEOPLE who has two photos is enrolled by the first and filmed by the second.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.coverings import LIKEWISE
from benchmarks.false_alarms import CONDITIONS, Bench
from benchmarks.figures import table
from streamface.events import Observer
from streamface.learning.people import photos_by_person
from streamface.matching.templates import chosen, shrunk
from streamface.matching.verdicts import RECORDED_SHARES, decide
from streamface.pipeline import Kit
from streamface.settings import Settings
from streamface.threads import one_thread_each

WIDTH_PX, LIST_LENGTH = 28, 10
"""The shorter a list, the more readily it is ruled out."""
CHANGES = {
    "Mask": CONDITIONS["Masked, 24 px"][1],
    "Sunglasses": CONDITIONS["Sunglasses, 24 px"][1],
    **{name: LIKEWISE[name] for name in ("Hood", "Cap", "Heavy frames", "Infrared", "Smeared")},
}


def outcomes(bench, probes, templates):
    """The percentages of people who are named, or called unknown, by their own list, and called unknown by another."""
    allowed, found = RECORDED_SHARES.final * bench.kit.settings.false_alarm_rate, []
    strangers, dismissed = probes[LIST_LENGTH:] + probes[:LIST_LENGTH], 0
    for first in range(0, len(probes), LIST_LENGTH):
        rows = np.s_[first : first + LIST_LENGTH]
        matcher = bench.matcher(chosen(templates, rows))
        dismissed += sum(decide(matcher.score_probe(each), allowed)[0] == "unknown" for each in strangers[rows] if each)
        for name, probe in zip(matcher.watchlist.names, probes[rows], strict=True):
            if probe:
                verdict, _ = decide(scores := matcher.score_probe(probe), allowed)
                found.append((verdict == "match" and scores.candidates[0].person == name, verdict == "unknown"))
    return [f"{100 * count / len(probes):.1f}" for count in (*np.sum(found, 0), dismissed)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("people", type=Path)
    parser.add_argument("--models", type=Path, required=True)
    args = parser.parse_args()
    bench = Bench(Kit.load(Settings(models=args.models), Observer()))
    people = bench.heads({name: paths[:2] for name, paths in photos_by_person(args.people).items() if len(paths) > 1})
    listed, passing = map(list, zip(*(heads for heads in people.values() if len(heads) > 1), strict=True))
    plain_probes, plain_templates = bench.probes(passing, WIDTH_PX), bench.templates(listed)
    others = "`unknown` %", "strangers `unknown` %"
    rows = [[f"Of {len(listed)}", "On the pass: named %", *others, "On the photo: named %", *others]]
    rows.append(["Nothing", *outcomes(bench, plain_probes, plain_templates) * 2])
    for name, change in CHANGES.items():
        probes = bench.probes(list(map(change, passing)), WIDTH_PX)
        templates = bench.templates(list(map(change, listed)))
        rows.append([name, *outcomes(bench, probes, plain_templates), *outcomes(bench, plain_probes, templates)])
    for px in (20, 10):
        crops = bench.templates(listed, partial(shrunk, width_px=px))
        rows.append([f"A crop {px} px wide", "", "", "", *outcomes(bench, plain_probes, crops)])
    table(rows)


if __name__ == "__main__":
    with one_thread_each():
        main()
