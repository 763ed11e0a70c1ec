"""Step 8: make the shipped calibrations, on people that no shipped model was trained on.

python -m training.calibration DATA streamface/models/weights/calibration.npz
"""

import argparse
import itertools
from dataclasses import replace
from pathlib import Path

from streamface.cli.terminal import Terminal
from streamface.files import save_arrays
from streamface.learning.calibrating import calibrate_on_people
from streamface.learning.people import read_all, read_head
from streamface.matching import calibration
from streamface.pipeline import Kit
from streamface.reconstruction import VARIANTS
from streamface.settings import Settings
from streamface.threads import one_thread_each
from training.people import fairface_photos, lfw_people, portrait_photos

FAIRFACE_PEOPLE = 1000
"""The first of the held-out FairFace photos widen the cohort. The rest are for measuring false alarms by group."""
PORTRAITS_EVERY = 10
"""Some of the portraits join the cohort, which has few other old, grey photos or heavy moustaches and beards."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--others-on", type=int, default=144, help="people for reconstructors other than the default")
    args = parser.parse_args()
    lfw = {person.name: sorted(person.iterdir())[:2] for person in lfw_people(args.data / "faces", held_out=True)}
    fairface = {photo.name: [photo] for photo in fairface_photos(args.data / "faces", held_out=True)[:FAIRFACE_PEOPLE]}
    # The first few are all that the other reconstructors see, so they come from both sets and have two photos.
    by_photos = sorted(lfw.items(), key=lambda person: -len(person[1]))
    photos = dict(filter(None, itertools.chain(*itertools.zip_longest(by_photos, fairface.items()))))
    with Terminal() as terminal, one_thread_each():
        kit = Kit.load(Settings(models=args.data / "models"), terminal)
        people = read_all(photos, lambda path: read_head(path, kit.networks), terminal)
        portraits = {photo.name: [photo] for photo in portrait_photos(args.data / "faces")[::PORTRAITS_EVERY]}
        extras = read_all(portraits, lambda path: read_head(path, kit.networks), terminal)
        comparers = [kit.comparer, replace(kit.comparer, networks=kit.networks.without_large())]
        collections = ["lfw" if name in lfw else "fairface" for name in people]
        fitted = calibrate_on_people(
            list(people.values()),
            comparers,
            list(VARIANTS),
            None,
            terminal,
            others_on=args.others_on,
            collections=collections,
            extras=[heads[0] for heads in extras.values()],
        )
    save_arrays(args.out, calibration.KIND, calibration.VERSION, *calibration.packed(fitted))


if __name__ == "__main__":
    main()
