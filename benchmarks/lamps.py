"""False alarms where the list and every stranger are under one lamp, with real shadows.

    python -m benchmarks.lamps FACES --models DIR|builtin

FACES holds yale_b and lfw_test. Yale's photos show only the inside of a face, and in grey. So each is set into
another's head, whose skin gives it a tint.
"""

import argparse
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.coverings import oval
from benchmarks.false_alarms import Bench
from benchmarks.figures import table
from streamface import geometry
from streamface.events import Observer
from streamface.learning.people import HEAD_GRID, HEAD_SIDE, photos_by_person, read_all
from streamface.matching.portraits import read_portrait
from streamface.matching.templates import chosen, shrunk, stacked
from streamface.matching.verdicts import RECORDED_SHARES
from streamface.pipeline import Kit
from streamface.settings import Settings
from streamface.threads import one_thread_each

LAMPS = {
    "At the camera": "A+000E+00",
    "45° up": "A+000E+45",
    "65° up, 35° aside": "A-035E+65",
    "Overhead": "A+000E+90",
    "70° aside": "A-070E+00",
    "45° up, 70° aside": "A-070E+45",
    "40° down, 50° aside": "A-050E-40",
}
IN_GREY = ("At the camera", "45° up")
WIDTHS_PX, RATES = (14, 20, 28), (0.001, 0.01)
LISTS = {"One": (1, 0), "Five": (5, 0), "Three among nine others": (3, 9), "Eight among 190": (8, 190)}
"""How many listed people are under the lamp, and how many have ordinary photos."""
INSIDE = cv2.GaussianBlur(oval(72, 33, 37).astype(np.float32), (0, 0), 3)


def set_into(head, photo, pose, *, is_grey):
    inside = geometry.sample(cv2.imread(photo, cv2.IMREAD_GRAYSCALE), geometry.compose(pose, HEAD_GRID), HEAD_SIDE)
    face = 255 * (1.2 * inside / 255 + 0.03) ** 0.7  # a little daylight, and a camera's tone curve
    around = cv2.cvtColor(head, cv2.COLOR_BGR2GRAY).astype(float)
    around *= (face * INSIDE).sum() / (around * INSIDE).sum()
    skin = np.ones(3) if is_grey else np.tensordot(INSIDE, head)
    return ((around + (face - around) * INSIDE)[..., None] * skin / skin.max()).clip(0, 255).astype(np.uint8)


def shares_named(bench, filmings, crops, length, others):
    """Everyone is on one list, with `length` of the crops and all the `others`, and a stranger to the rest."""
    chances = []
    for first in range(0, len(crops["small"]) - length + 1, length):
        listed = stacked([chosen(crops, np.s_[first : first + length]), others])
        chances += [bench.chances(probes[:first] + probes[first + length :], listed) for probes in filmings]
    return [f"{100 * np.mean(np.concatenate(chances) <= RECORDED_SHARES.final * rate):.1f}" for rate in RATES]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path)
    parser.add_argument("--models", type=Path, required=True)
    args = parser.parse_args()
    bench = Bench(Kit.load(Settings(models=args.models), Observer()))
    frontal = {
        person: [person / f"{LAMPS['At the camera']}.png"]
        for person in sorted((args.faces / "yale_b").iterdir())
        if all((person / f"{lamp}.png").exists() for lamp in LAMPS.values())
    }
    people = read_all(frontal, partial(read_portrait, networks=bench.kit.networks), Observer())
    photos = {name: paths[:1] for name, paths in list(photos_by_person(args.faces / "lfw_test").items())[:250]}
    hosts = [head for (head,) in bench.heads(photos).values()]
    ordinary = bench.templates(hosts[len(people) :])
    rows = [[f"Lamp, on {len(people)} people", *(f"{name}, % at {rate}" for name in LISTS for rate in RATES)]]
    for name, is_grey in [*((name, False) for name in LAMPS), *((name, True) for name in IN_GREY)]:
        heads = [
            set_into(host, person / f"{LAMPS[name]}.png", portrait.pose, is_grey=is_grey)
            for host, (person, (portrait,)) in zip(hosts, people.items(), strict=False)
        ]
        filmings = [bench.probes(heads, width_px) for width_px in WIDTHS_PX]
        crops = bench.templates(heads, partial(shrunk, width_px=40))
        rows.append([name + ", in grey" * is_grey])
        for length, others in LISTS.values():
            rows[-1] += shares_named(bench, filmings, crops, length, chosen(ordinary, np.s_[:others]))
    table(rows)


if __name__ == "__main__":
    with one_thread_each():
        main()
