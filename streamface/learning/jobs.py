"""`streamface calibrate` and `streamface train`, from a folder to a file."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from streamface.errors import UsageError
from streamface.events import Observer
from streamface.files import Draft, save_arrays
from streamface.ingest.photos import is_photo
from streamface.ingest.recordings import Recording
from streamface.ingest.sources import Source, find_sources, readable
from streamface.learning.calibrating import calibrate_on_people
from streamface.learning.camera import adapt_to_camera, passers_by, strangers_among
from streamface.learning.linear import learn_linear
from streamface.learning.people import face_of, photos_by_person, read_all, read_head, split
from streamface.matching import calibration, linear
from streamface.matching.calibration import Calibration, load_calibration
from streamface.matching.features import FEATURES
from streamface.matching.templates import SIZES_PX
from streamface.pipeline import Kit
from streamface.reconstruction import VARIANTS, variant
from streamface.running.matchers import SHIPPED, Matchers, find_calibration
from streamface.settings import Camera
from streamface.sinks.overwriting import check_outputs

MAX_CALIBRATION_PEOPLE, PAIRS_PER_ALARM = 1500, 40
MIN_TRAINING_PEOPLE, MIN_CALIBRATION_PEOPLE, TRAINING_CALIBRATION_PEOPLE = 36, 200, 250


def people_needed(rate: float) -> int:
    """Enough for their pairs to hold `PAIRS_PER_ALARM` false alarms against a list of one; larger lists extrapolate."""
    return min(max(100, math.ceil(math.sqrt(PAIRS_PER_ALARM / rate))), MAX_CALIBRATION_PEOPLE)


def write_calibration(places: list[str], out: Path, kit: Kit, observer: Observer, without: Sequence[str] = ()) -> str:
    """Returns a sentence on what was measured. `without` names listed people who pass in the footage."""
    sources = find_sources([Camera(url=place) for place in places], kit.settings)
    files = [source.feed for source in sources if isinstance(source.feed, Recording)]
    if len(files) < len(sources):
        raise UsageError("calibrate needs a recording, not a live camera")
    check_outputs({"out": out}, [file.path for file in files], kit.settings)
    method = variant(kit.settings.reconstructor, kit.settings.constraint)
    with Draft(out, private=True) as draft:
        if len(places) == 1 and Path(places[0]).is_dir() and _are_photos(files):
            if kit.settings.watchlist:
                observer.warn(
                    "a folder of photos is read as one person each, and the watchlist is not used; "
                    "for a camera's snapshots, name the files themselves"
                )
            fitted = _from_photos(Path(places[0]), kit, method, observer)
            basis = f"{fitted.people} people"
        else:
            fitted, tracks = _from_footage(sources, kit, method, [readable(name) for name in without], observer)
            basis = f"{tracks} tracks"
        save_arrays(draft, calibration.KIND, calibration.VERSION, *calibration.packed([fitted]))
    counted = max(fitted.sizes[size].tails[method][-1].counted_to for size in SIZES_PX)
    return (
        f"Calibrated on {basis}. Chances down to {counted:.2g} for each enrolled person were counted; smaller ones "
        "are extrapolated."
    )


def _are_photos(files: list[Recording]) -> bool:
    """As in a watchlist, other files beside them are passed over, unless they are footage."""
    others = [file for file in files if not is_photo(file.path)]
    return len(others) < len(files) and not any(file.count_videos() for file in others)


def _from_photos(folder: Path, kit: Kit, method: str, observer: Observer) -> Calibration:
    rate, needed = kit.settings.false_alarm_rate, people_needed(kit.settings.false_alarm_rate)

    def check(count: int) -> None:
        if count < needed:
            raise UsageError(
                f"too few people: {folder} has usable photos of {count}, and a false-alarm rate of {rate:g} "
                f"needs at least {needed}"
            )

    photos = photos_by_person(folder)
    check(len(photos))
    ranked = sorted(split(list(photos), [], 0)[0], key=lambda name: len(photos[name]) < 2)
    people = read_all(
        {name: photos[name][:2] for name in ranked[: round(1.1 * MAX_CALIBRATION_PEOPLE)]},
        partial(read_head, networks=kit.networks),
        observer,
    )
    check(len(people))
    return calibrate_on_people(
        list(people.values())[:MAX_CALIBRATION_PEOPLE],
        [kit.comparer],
        [method],
        load_calibration(SHIPPED, None),
        observer,
    )[0]


def _from_footage(
    sources: list[Source], kit: Kit, method: str, without: list[str], observer: Observer
) -> tuple[Calibration, int]:
    """Also how many tracks it rests on."""
    settings, listed = kit.settings, None
    base = find_calibration(kit, settings.calibration)
    if settings.watchlist:
        listed = Matchers(kit, {settings.calibration}, observer)[settings.calibration]
    if unknown := set(without) - set(listed.watchlist.names if listed else ()):
        raise UsageError(f"--without needs a name from the --watchlist, and {min(unknown)} is not one")
    seen = passers_by(sources, kit, observer)
    probes = (
        strangers_among(seen, listed, without, settings.false_alarm_rate, observer)
        if listed
        else [each.probe for each in seen]
    )
    return adapt_to_camera(base, probes, kit.comparer, method, listed), len(probes)


def write_model(folder: Path, out: Path, kit: Kit, observer: Observer, *, features: str, seed: int) -> str:
    """Features, tuning and calibration each get people of their own. Returns a sentence on what was learned."""
    if features not in FEATURES:
        raise UsageError(f"--features cannot be {features!r}: choose {', '.join(FEATURES)}")

    def check(people: dict[str, list]) -> None:
        if (count := sum(len(photos) > 1 for photos in people.values())) < MIN_TRAINING_PEOPLE:
            raise UsageError(
                f"too few people or photos: training needs at least {MIN_TRAINING_PEOPLE} people with 2 or more "
                f"usable photos each, and {folder} has {count}"
            )

    photos = {name: paths[:: max(1, len(paths) // 20)] for name, paths in photos_by_person(folder).items()}
    check(photos)
    check_outputs({"out": out}, chain.from_iterable(photos.values()), kit.settings)
    with Draft(out, private=True) as draft:
        people = read_all(photos, partial(read_head, networks=kit.networks), observer)
        check(people)
        paired, singles = (
            [heads for heads in people.values() if (len(heads) > 1) == wanted] for wanted in (True, False)
        )
        share = min(0.45, 0.6 * TRAINING_CALIBRATION_PEOPLE / len(paired))
        calibrating, tuning, training = split(paired, [share, min(0.15, 200 / len(paired))], seed)
        spare = TRAINING_CALIBRATION_PEOPLE - len(calibrating)
        calibrating, training = calibrating + singles[:spare], training + singles[spare:]
        model = learn_linear(_faces(training), _faces(tuning), observer, kind=features, seed=seed)
        comparers = [replace(kit.comparer, linear=model)]
        comparers += [replace(comparers[0], networks=kit.networks.without_large())] if kit.networks.large else []
        fitted = calibrate_on_people(
            calibrating, comparers, list(VARIANTS), load_calibration(SHIPPED, None), observer, others_on=72
        )
        header, arrays = calibration.packed(fitted)
        save_arrays(draft, linear.KIND, linear.VERSION, header, arrays | model.arrays())
    if len(calibrating) < MIN_CALIBRATION_PEOPLE:
        observer.warn(
            f"only {len(calibrating)} people were left for calibration, so its thresholds are very cautious; "
            f"`streamface calibrate FACES --linear-model {out}` on {MIN_CALIBRATION_PEOPLE} others would name "
            "more people"
        )
    return f"Learned from {len(training)} people, tuned on {len(tuning)} and calibrated on {len(calibrating)}."


def _faces(people: list[list[np.ndarray]]) -> list[list[np.ndarray]]:
    return [[face_of(head) for head in heads] for heads in people]
