"""Step 5: make the shipped calibrations, on people that no shipped model was trained on.

python -m training.calibration DATA streamface/models/weights/calibration.npz
"""

import argparse
import random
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
from training.people import fairface_photos, lfw_people

FAIRFACE_PEOPLE = 500
"""The first of the held-out FairFace photos widen the cohort. The rest are for measuring false alarms by group."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--people", type=int, help="use only so many, for a quick trial")
    parser.add_argument(
        "--others-on", type=int, default=216, help="people for the reconstructors other than the default"
    )
    args = parser.parse_args()
    photos = {person.name: sorted(person.iterdir())[:2] for person in lfw_people(args.data / "faces", held_out=True)}
    photos |= {photo.name: [photo] for photo in fairface_photos(args.data / "faces", held_out=True)[:FAIRFACE_PEOPLE]}
    photos = dict(random.Random(0).sample(sorted(photos.items()), args.people or len(photos)))
    with Terminal() as terminal, one_thread_each():
        kit = Kit.load(Settings(models=args.data / "models"), terminal)
        people = read_all(photos, lambda path: read_head(path, kit.networks), terminal)
        comparers = [kit.comparer, replace(kit.comparer, networks=kit.networks.without_large())]
        variants = list(VARIANTS) if args.others_on else [kit.settings.reconstructor]
        fitted = calibrate_on_people(
            list(people.values()), comparers, variants, None, terminal, others_on=args.others_on
        )
    save_arrays(args.out, calibration.KIND, calibration.VERSION, *calibration.packed(fitted))


if __name__ == "__main__":
    main()
