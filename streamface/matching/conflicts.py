"""Photos that contradict their names: one face under two names, or two faces under one."""

from collections import defaultdict

import numpy as np

from streamface.matching.templates import Templates

ALIKE_SHARE, LAST_CHANCE_SHARES = 0.45, {"large": 1 / 3, "small": 1 / 5}
"""Of the likeness that makes twins. On development people, one pair of strangers in 200 reaches the first.

Less is asked where that would leave a person no photo: 99% of their own pairs reach the second, as do 10% of others.
"""
TOO_BLURRED = 0.88
"""A face of about 20 px or less is often unlike its own sharp photo, as is a profile. Neither is judged or judges."""
MOST_JUDGES = 50


def _surest(templates: Templates) -> str:
    return "large" if "large" in templates else "small"


def twins(names: list[str], templates: Templates, above: float) -> list[list[str]]:
    """Pairs of names whose rows show the same face."""
    if not names:
        return []
    above *= np.interp(np.log10(len(names)), [1, 2.3], [0.8, 1])  # a short list has few pairs to be alike by chance
    vectors, pairs = templates[_surest(templates)].astype(np.float32), []
    for first in range(0, len(names), 256):
        likeness = np.triu(vectors[first : first + 256] @ vectors[first:].T, 1)
        # One partner is enough to hold a name back, and keeps a folder of copies from making millions of pairs.
        pairs += [
            sorted([names[first + row], names[first + likeness[row].argmax()]])
            for row in np.flatnonzero(likeness.max(1) > above)
        ]
    return sorted(pairs)


def strays(people: list[str], templates: Templates, is_clear: np.ndarray, twins_above: float) -> np.ndarray:
    """Whether each photo is unlike most of its person's others. Averaged in, it would give a stranger their name."""
    is_stray, rows_of = np.zeros(len(people), bool), defaultdict(list)
    if len(set(people)) == len(people):
        return is_stray
    kind = _surest(templates)
    is_judged = is_clear & (templates["blur"][:, 0] < TOO_BLURRED)
    for row, person in enumerate(people):
        rows_of[person].append(row)
    for own in rows_of.values():
        if len(rows := [row for row in own if is_judged[row]]) < 2:
            continue
        vectors = templates[kind][rows].astype(np.float32)
        likeness = np.sort(vectors @ vectors[:: 1 + len(rows) // MOST_JUDGES].T) / twins_above
        to_most = likeness[:, (likeness.shape[1] - 1) // 2]
        is_stray[rows] = to_most < (ALIKE_SHARE if to_most.max() > ALIKE_SHARE else LAST_CHANCE_SHARES[kind])
        is_stray[own] |= is_stray[rows].all()  # the rest could then be of anyone
    return is_stray
