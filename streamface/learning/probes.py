"""Turns photos of people into what calibration needs: a template of one photo, and filmed probes of another."""

from collections.abc import Iterator

import numpy as np

from streamface.learning.filming import WAVE, windows_of_wave
from streamface.matching.evidence import Evidence, Probe
from streamface.matching.glimpses import glimpse, registered_views
from streamface.models.networks import Networks
from streamface.reconstruction import Reconstructor
from streamface.threads import in_parallel
from streamface.tracking.windows import Window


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
