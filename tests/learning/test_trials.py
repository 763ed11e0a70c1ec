import numpy as np
import pytest

from streamface.learning.trials import EXTRA, Cast, Trials
from streamface.matching import cohort
from streamface.matching.tails import Tail
from streamface.models.embedder import unit


def crowd(rng, count, light):
    """Probes and photos of people who are all seen in one `light`."""
    faces = rng.standard_normal((count, 64))
    return [unit(faces + light + 0.5 * rng.standard_normal(faces.shape)) for _ in range(2)]


def trials(probes, people, origins, twins=None):
    everyone = np.arange(len(people))
    twins = np.eye(len(people), dtype=bool) if twins is None else twins
    return Trials(Cast(everyone % 2 == 0, origins, twins), people, probes, everyone).scores(probes, everyone)


@pytest.mark.parametrize("seed", range(3))
def test_the_fitted_rate_is_the_one_that_new_people_of_a_collection_meet(seed):
    rng = np.random.default_rng(seed)
    light = 0.25 * rng.standard_normal(64)
    probes, people = np.concatenate([crowd(rng, 400, light), crowd(rng, 400, -light)], axis=1)
    cast, everyone = Cast(np.zeros(800, bool), np.repeat(["a", "b"], 400), np.eye(800, dtype=bool)), np.arange(800)
    fitted = Trials(cast, people, probes, everyone)
    tail = Tail.fit(fitted.scores(probes, everyone)[0][0])
    passers, listed = crowd(rng, 3000, light)[0], crowd(rng, 200, light)[1]
    scores = cohort.normalised(
        passers @ listed.T - cohort.shared_likeness(passers @ listed.T, passers @ people.T),
        cohort.norms(passers @ people.T)[:, None],
        cohort.norms(listed @ probes.T),
        fitted.least_deviation,
    )
    assert np.mean(tail.log_chance(scores) < np.log(1e-3)) == pytest.approx(1e-3, rel=0.3)


def test_each_collection_has_its_strangers_and_then_all_do():
    strangers, own = trials(*crowd(np.random.default_rng(0), 50, 0), np.repeat(["a", "b"], [20, 30]))
    assert [len(scores) for scores in strangers] == [20 * 19, 30 * 29, 50 * 49]
    assert len(own) == 25
    assert own.min() > strangers[-1].max()


def test_extras_are_never_scored():
    strangers, own = trials(*crowd(np.random.default_rng(0), 60, 0), np.repeat(["a", "b", EXTRA], [20, 30, 10]))
    assert [len(scores) for scores in strangers] == [20 * 19, 30 * 29, 50 * 49]
    assert len(own) == 25


def test_one_person_under_two_names_is_not_their_own_stranger():
    probes, people = crowd(np.random.default_rng(0), 50, 0)
    probes[1], people[1] = probes[0], people[0]
    (strangers,), own = trials(probes, people, np.zeros(50), people @ people.T > 0.99)
    assert len(strangers) == 50 * 49 - 2
    assert own.min() > strangers.max()
