"""Turns photos of people into what calibration needs: a template of one photo, and filmed probes of another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from streamface.errors import UsageError
from streamface.learning.filming import WAVE, windows_of_wave
from streamface.matching.evidence import Evidence, Probe
from streamface.matching.glimpses import glimpse, registered_views
from streamface.matching.templates import Comparer, stacked
from streamface.models.networks import Networks
from streamface.reconstruction import Reconstructor
from streamface.threads import in_parallel
from streamface.tracking.windows import Window


@dataclass(frozen=True)
class Filmed:
    """One size's probes by one reconstructor: `who` is each one's person, and `parts` are parallel arrays."""

    who: np.ndarray
    parts: dict[str, np.ndarray]
    widths_px: np.ndarray
    clarities: np.ndarray

    @classmethod
    def of(cls, probes: Sequence[Probe | None], comparer: Comparer, size: int) -> Filmed:
        found = {who: probe for who, probe in enumerate(probes) if probe}
        if len(found) < 12:
            raise UsageError(
                f"only {len(found)} of the faces could be found when filmed {size} px wide: use clearer, frontal photos"
            )
        parts = stacked(
            [{name: part[None] for name, part in comparer.probe_parts(probe, size).items()} for probe in found.values()]
        )
        return cls(
            np.array(list(found)), parts, *np.array([(probe.face_px, probe.clarity) for probe in found.values()]).T
        )


def probes_of(windows: list[Window], networks: Networks, reconstructors: dict[str, Reconstructor]) -> dict[str, Probe]:
    """One track as each reconstructor sees it. Empty if it shows no face."""
    registered = [(views, window) for window in windows if (views := registered_views(window, networks.aligner))]
    probes = {}
    for name, reconstructor in reconstructors.items() if registered else ():
        evidence = Evidence()
        for views, window in registered:
            evidence.add(glimpse(views, window, reconstructor, networks.small))
        probes[name] = evidence.probe(networks.large)
    return probes


def filmed_probes(
    heads: list[np.ndarray],
    width_px: int,
    networks: Networks,
    reconstructors: dict[str, Reconstructor],
    *,
    seed: int = 0,
) -> Iterator[dict[str, Probe]]:
    """For each head in turn, its probes when filmed `width_px` wide."""

    def wave(first: int) -> list[dict[str, Probe]]:
        tracks = windows_of_wave(
            heads[first : first + WAVE], width_px, networks.detector, np.random.default_rng([seed, width_px, first])
        )
        return [probes_of(windows, networks, reconstructors) for windows in tracks]

    for probes in in_parallel(wave, range(0, len(heads), WAVE)):
        yield from probes
