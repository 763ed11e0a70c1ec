"""Step 6: learn the shipped linear model, from the LFW people that the networks were trained on.

python -m training.linear DATA streamface/models/weights/linear.npz
"""

import argparse
from pathlib import Path

from streamface.events import Observer
from streamface.files import save_arrays
from streamface.learning.linear import MAX_TUNING_PEOPLE, learn_linear
from streamface.learning.people import face_of, read_all, read_head
from streamface.matching import linear
from streamface.models.networks import Networks
from streamface.settings import Settings
from training.people import lfw_people


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    networks = Networks.load(Settings(models=args.data / "models"), Observer())
    photos = {person.name: sorted(person.iterdir()) for person in lfw_people(args.data / "faces", held_out=False)}
    people = read_all(photos, lambda path: face_of(read_head(path, networks)), Observer())
    tuning = [name for name, faces in people.items() if 2 <= len(faces) <= 3][:MAX_TUNING_PEOPLE]
    training = [faces for name, faces in people.items() if name not in tuning]
    model = learn_linear(training, [people[name] for name in tuning], Observer())
    save_arrays(args.out, linear.KIND, linear.VERSION, {}, model.arrays())


if __name__ == "__main__":
    main()
