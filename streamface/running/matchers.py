"""Finds each camera's calibration, enrols the watchlist, and keeps it up to date while a live watch runs."""

import shlex
import threading
from pathlib import Path

from streamface.errors import StreamfaceError, UsageError
from streamface.events import Observer
from streamface.matching import calibration as calibrations
from streamface.matching import linear
from streamface.matching.calibration import Calibration, load_calibration
from streamface.matching.scoring import Matcher
from streamface.matching.watchlist import Watchlist, enrol, list_photos, listing_id
from streamface.models.catalog import WEIGHTS
from streamface.pipeline import Kit
from streamface.reconstruction import variant
from streamface.sinks.wording import counted

SHIPPED = WEIGHTS / "calibration.npz"
POLL_S = 2.0


def find_calibration(kit: Kit, path: Path | None) -> Calibration:
    """The named calibration, or the one that came with the models. A false-alarm rate means nothing without one."""
    settings = kit.settings
    place, kind = (
        (settings.linear_model, linear.KIND)
        if settings.linear_model and not path
        else (path or SHIPPED, calibrations.KIND)
    )
    found, method = load_calibration(place, kit.comparer.id, kind), variant(settings.reconstructor, settings.constraint)
    if found and method in found.reconstructors:
        return found
    wanted = f"the reconstructor {method}" if found else " and ".join(kit.model_names[1:])
    options = [
        word
        for name in ("models", "embedder", "embedder_range", "linear_model", "reconstructor", "constraint")
        if (value := getattr(settings, name)) != type(settings).model_fields[name].default
        for word in ("--" + name.replace("_", "-"), str(value))
    ]
    raise UsageError(
        f"{f'{path} holds' if path else 'there is'} no calibration for {wanted}, so the false-alarm rate cannot "
        "be kept. "
        "Make one from a folder of a few hundred people's photos, then add `--calibration calibration.npz`:\n"
        f"  {shlex.join(['streamface', 'calibrate', 'FACES', '--out', 'calibration.npz', *options])}"
    )


def enrol_for_checking(folder: Path, kit: Kit, observer: Observer) -> Watchlist:
    """As a watch would enrol it. Models with no calibration yet can still be checked, for near copies of a face."""
    try:
        twins_above = find_calibration(kit, kit.settings.calibration).twins_above
    except UsageError:
        twins_above = 0.9
    return enrol(folder, kit.comparer, twins_above, observer)


class Matchers:
    """One matcher for each calibration file in use (None is the default), all on the same watchlist."""

    def __init__(self, kit: Kit, paths: set[Path | None], observer: Observer) -> None:
        assert kit.settings.watchlist
        self._kit, self._folder, self._observer = kit, kit.settings.watchlist, observer
        self._calibrations = {path: find_calibration(kit, path) for path in paths}
        self._enrol(observer)
        if not self.watchlist.names:
            raise UsageError(f"the watchlist {self._folder} has no usable photo")

    def __getitem__(self, path: Path | None) -> Matcher:
        return self._matchers[path]

    def _enrol(self, progress: Observer) -> None:
        kit, twins_above = self._kit, min(each.twins_above for each in self._calibrations.values())
        self.watchlist = enrol(self._folder, kit.comparer, twins_above, progress)
        method = variant(kit.settings.reconstructor, kit.settings.constraint)
        self._matchers = {
            path: Matcher(kit.comparer, each, method, self.watchlist) for path, each in self._calibrations.items()
        }
        problems = list(self.watchlist.problems())
        for problem in problems[:20]:
            self._observer.warn(problem)
        if problems[20:]:
            self._observer.warn(f"and {len(problems) - 20} more, which `streamface watchlist` lists")
        if self.watchlist.names:
            self._observer.note(f"Watchlist: {counted(len(self.watchlist.names), 'person', 'people')}")

    def keep_fresh(self, stop: threading.Event) -> None:
        """Enrols again whenever the folder has changed, until `stop`."""
        trouble = None
        while not stop.wait(POLL_S + len(self.watchlist.photos) / 2000):
            try:
                if listing_id(list_photos(self._folder)) != self.watchlist.id:
                    self._enrol(_Until(stop))
                    if not self.watchlist.names:
                        self._observer.warn("the watchlist is now empty, so no one will be named")
                trouble = None
            except InterruptedError:
                return
            except StreamfaceError as error:
                if trouble != (trouble := str(error)):
                    self._observer.warn(f"keeping the watchlist as it was: {error}")


class _Until(Observer):
    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop

    def step(self, task: str, done: float, total: float | None) -> None:
        if self._stop.is_set():
            raise InterruptedError
