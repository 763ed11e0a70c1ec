"""What gives scores their meaning for one set of models: by face size, q's weights, a cohort and strangers' tails."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from streamface.files import load_arrays
from streamface.matching.evidence import Probe
from streamface.matching.tails import Tail
from streamface.matching.templates import SIZES_PX, Templates
from streamface.models.embedder import unit

KIND, VERSION = "calibration", 1


@dataclass(frozen=True)
class Space:
    """Folds w·q into one inner product of a probe's vector and a person's.

    `entries` are q's (probe part, template array, weight), and `centres` are strangers' means of each part and array.
    """

    entries: list[tuple[str, str, float]]
    centres: dict[str, np.ndarray]

    def centred(self, name: str, values: np.ndarray) -> np.ndarray:
        values = values.astype(np.float32) - self.centres[name]
        return values if "linear" in name else unit(values)

    def probe_vectors(self, parts: dict[str, np.ndarray]) -> np.ndarray:
        return np.concatenate([self.centred(f"probe_{part}", parts[part]) for part in self._parts()], -1)

    def person_vectors(self, templates: Templates) -> np.ndarray:
        sums = [
            sum(w * self.centred(name, templates[name]) for each, name, w in self.entries if each == part)
            for part in self._parts()
        ]
        return np.concatenate(sums, -1)

    def _parts(self) -> list[str]:
        return list(dict.fromkeys(part for part, _, _ in self.entries))


@dataclass(frozen=True)
class Locals:
    """One camera's strangers: their mean vector, and the tail of what they score against its list beyond that mean."""

    mean: np.ndarray
    tail: Tail


@dataclass(frozen=True)
class SizeFit:
    """`tails` and `floors` are by reconstructor; of several tails the most cautious holds.

    All but 2% of enrolled people score above the floor. Of faces of this size, 75% are clearer than `clear_above`, and
    `width_px` is how wide the detector takes them to be. The last `guised` of the cohort's people wear hoods, caps,
    masks and the like, and the columns of `guise_axes` span what those do to a vector.
    """

    space: Space
    cohort_people: np.ndarray
    cohort_probes: np.ndarray
    guised: int
    guise_axes: np.ndarray
    least_deviation: float
    width_px: float
    clear_above: float
    tails: dict[str, list[Tail]]
    floors: dict[str, float]
    locals: Locals | None = None


@dataclass(frozen=True)
class Calibration:
    """`models_id` names the models that it was measured with, on so many `people`. It holds no picture."""

    models_id: str
    models: list[str]
    people: int
    twins_above: float
    sizes: dict[int, SizeFit]

    @property
    def reconstructors(self) -> list[str]:
        return list(self.sizes[SIZES_PX[0]].tails)

    def size_of(self, probe: Probe) -> int:
        """The nearest size, or for a face too compressed, dark or covered to be clear at that, one at which it is."""
        nearest = self._nearest_size(probe)
        clear = (size for size in SIZES_PX if size <= nearest and probe.clarity >= self.sizes[size].clear_above)
        return max(clear, default=SIZES_PX[0])

    def is_clear(self, probe: Probe) -> bool:
        """Whether a face shows as much as most of its size do."""
        return probe.clarity >= self.sizes[self._nearest_size(probe)].clear_above

    def _nearest_size(self, probe: Probe) -> int:
        return min(SIZES_PX, key=lambda size: abs(math.log(probe.sharp_px / self.sizes[size].width_px)))

    def packed(self, prefix: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        sizes: dict[int, Any] = {}
        arrays: dict[str, np.ndarray] = {}
        for size, fit in self.sizes.items():
            tails = {name: [asdict(tail) for tail in tails] for name, tails in fit.tails.items()}
            sizes[size] = {
                "entries": fit.space.entries,
                "guised": fit.guised,
                "least_deviation": fit.least_deviation,
                "width_px": fit.width_px,
                "clear_above": fit.clear_above,
                "tails": tails,
                "floors": fit.floors,
            }
            arrays |= {f"{prefix}/{size}/centre/{name}": centre for name, centre in fit.space.centres.items()}
            arrays[f"{prefix}/{size}/guise_axes"] = fit.guise_axes
            if fit.locals:
                sizes[size]["local_tail"] = asdict(fit.locals.tail)
                arrays[f"{prefix}/{size}/local_mean"] = fit.locals.mean
            for name, vectors in (("people", fit.cohort_people), ("probes", fit.cohort_probes)):
                step = np.maximum(abs(vectors).max(0), 1e-9) / 127  # a byte for each number is plenty for a cohort
                arrays |= {
                    f"{prefix}/{size}/{name}": (vectors / step).round().astype(np.int8),
                    f"{prefix}/{size}/{name}_step": step,
                }
        return {"models": self.models, "people": self.people, "twins_above": self.twins_above, "sizes": sizes}, arrays

    @classmethod
    def unpacked(cls, models_id: str, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        sizes = {}
        for size, fit in header["sizes"].items():
            here = f"{models_id}/{size}/"
            centres = {
                name.removeprefix(f"{here}centre/"): values
                for name, values in arrays.items()
                if name.startswith(f"{here}centre/")
            }
            people, probes = (arrays[here + name] * arrays[f"{here}{name}_step"] for name in ("people", "probes"))
            tails = {name: [Tail(**tail) for tail in tails] for name, tails in fit["tails"].items()}
            sizes[int(size)] = SizeFit(
                Space(fit["entries"], centres),
                people,
                probes,
                fit["guised"],
                arrays[f"{here}guise_axes"],
                fit["least_deviation"],
                fit["width_px"],
                fit["clear_above"],
                tails,
                fit["floors"],
                Locals(arrays[f"{here}local_mean"], Tail(**fit["local_tail"])) if "local_tail" in fit else None,
            )
        return cls(models_id, header["models"], header["people"], header["twins_above"], sizes)


def packed(calibrations: list[Calibration]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and arrays that hold calibrations, in a file of their own or beside a linear model."""
    parts = {each.models_id: each.packed(each.models_id) for each in calibrations}
    return {"calibrations": {key: header for key, (header, _) in parts.items()}}, {
        name: values for _, arrays in parts.values() for name, values in arrays.items()
    }


def load_calibration(path: Path, models_id: str | None, kind: str = KIND) -> Calibration | None:
    """The file's calibration for these models, if it has one. With no id, the one with the most models."""
    header, arrays = load_arrays(path, kind, VERSION)
    held = header.get("calibrations", {})
    models_id = models_id or max(held, key=lambda key: len(held[key]["models"]))
    return Calibration.unpacked(models_id, held[models_id], arrays) if models_id in held else None
