import numpy as np
import pytest

from streamface.learning.probes import Filmed
from streamface.learning.weighting import Pairs, learn_weights, weighted_space

ENTRIES = [("small", "small"), ("large", "large")]


def test_weights_follow_how_much_each_entry_tells():
    own, strangers = np.split(np.random.default_rng(0).standard_normal((160_000, 3)), [400])
    weights = learn_weights(np.add(own, [2, 1, 0]), strangers)
    assert weights / weights[0] == pytest.approx([1, 0.5, 0], abs=0.1)


def test_an_entry_on_which_some_strangers_score_very_high_weighs_less():
    rng = np.random.default_rng(0)
    own, strangers = 3 + rng.standard_normal((400, 2)), rng.standard_normal((160_000, 2))
    strangers[:, 1] = rng.laplace(0, 0.5**0.5, len(strangers))
    plain, heavy = learn_weights(own, strangers)
    assert heavy < 0.6 * plain


def large_over_small(*, noise_of_firsts=0.9, looks_like_everyone=False, is_rival=True):
    """The first 200 of 300 people have two photos. Two networks see them alike, but for what the options change."""
    rng, everyone = np.random.default_rng(0), np.arange(300)
    faces = {name: rng.standard_normal((300, 32)) for name, _ in ENTRIES}

    def seen(who, large_noise=0.9):
        noise = {"small": 0.9, "large": large_noise}
        return {name: face[who] + noise[name] * rng.standard_normal((len(who), 32)) for name, face in faces.items()}

    def filmed(who, parts):
        return Filmed(np.arange(len(who)), parts, np.ones(len(who)), np.ones(len(who)))

    paired, templates, probes = everyone[:200][::-1], seen(everyone), seen(everyone)
    if looks_like_everyone:
        templates["large"][200:] = probes["large"][:100]
    rivals = ~np.eye(300, dtype=bool) & ((everyone < 200) | is_rival)
    pairs = Pairs(paired, filmed(paired, seen(paired, noise_of_firsts)), seen(paired), rivals)
    (*_, small), (*_, large) = weighted_space(ENTRIES, filmed(everyone, probes), templates, pairs).entries
    return large / small


def test_pairs_count_both_ways_round():
    assert large_over_small() == pytest.approx(1, abs=0.15)
    assert large_over_small(noise_of_firsts=30) < 0.6


def test_only_rivals_photos_teach_the_weights():
    assert large_over_small(looks_like_everyone=True) < 0.7
    assert large_over_small(looks_like_everyone=True, is_rival=False) == pytest.approx(1, abs=0.15)
