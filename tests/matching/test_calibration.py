import cv2
import numpy as np
import pytest
from scipy import stats

from benchmarks.coverings import balaclava
from streamface import UsageError
from streamface.files import save_arrays
from streamface.learning.people import face_of
from streamface.matching import calibration
from streamface.matching.tails import Tail, chance_of_any
from streamface.matching.templates import are_poor, blur_factor, cover_factor, shrunk, stacked
from streamface.reconstruction import VARIANTS
from streamface.running.matchers import SHIPPED
from tests.footage import BOTH, head


@pytest.mark.parametrize("law", [stats.norm, stats.gumbel_r, stats.logistic])
@pytest.mark.parametrize("seed", range(3))
def test_a_tail_counts_what_it_can_and_extrapolates_with_caution(law, seed):
    tail = Tail.fit(law.rvs(size=200_000, random_state=seed))
    stated = np.exp(tail.log_chance(law.isf([0.3, 1e-2, 1e-5, 1e-7])))
    assert stated[:2] == pytest.approx([0.3, 1e-2], rel=0.1)
    assert 0.7e-5 < stated[2] < 1e-4
    assert 0.5e-7 < stated[3] < 1e-5


def test_a_tail_of_many_pairs_owes_little_to_luck():
    decays = [Tail.fit(np.random.default_rng(seed).exponential(2, 640_000)).decay for seed in range(30)]
    assert 2 < np.mean(decays) < 2.2
    assert np.std(decays) < 0.09


@pytest.mark.parametrize(("shift", "spread"), [(0, 1), (1, 1), (0.5, 1.5)])
def test_a_tail_stretched_to_few_scores_keeps_the_rate(shift, spread):
    law, usual = stats.gumbel_r(shift, spread), Tail.fit(stats.gumbel_r.rvs(size=10**6, random_state=0))
    samples = [law.rvs(size=500, random_state=seed) for seed in range(40)]
    stated = np.exp([usual.stretched_to(scores).log_chance(law.isf([0.1, 2e-5])) for scores in samples])
    assert np.median(stated[:, 0]) == pytest.approx(0.1, rel=0.25)
    assert 0.3 < np.mean(2e-5 / stated[:, 1]) < 1  # over many cameras, the true rate against the stated one


def test_where_scores_thin_out_ever_faster_a_stretched_tail_wastes_far_less_than_one_fitted_to_few():
    usual, score = Tail.fit(stats.norm.rvs(size=10**6, random_state=0)), stats.norm.isf(2e-5)
    samples = [stats.norm.rvs(size=500, random_state=seed) for seed in range(40)]
    stretched, fitted = (
        np.exp(np.median([make(scores).log_chance(score) for scores in samples]))
        for make in (usual.stretched_to, Tail.fit)
    )
    assert 2e-5 < stretched < fitted / 4


def test_a_higher_score_always_has_a_lower_chance():
    log_chances = Tail.fit(np.random.default_rng(0).standard_normal(5000)).log_chance(np.linspace(-5, 30, 500))
    assert (np.diff(log_chances) < 0).all()
    assert log_chances[0] <= 0


def test_the_chance_grows_with_the_list():
    assert [chance_of_any(np.log(1e-6), people) for people in (1, 10_000)] == pytest.approx([1e-6, 0.00995], rel=1e-3)
    assert chance_of_any(0, 5) == pytest.approx(1)


@pytest.mark.parametrize("name", sorted(BOTH))
def test_the_poorer_a_photo_the_more_strangers_it_is_taken_to_draw(kit, name):
    face = face_of(head(name))
    templates = stacked([kit.comparer.template(each) for each in (face, shrunk(face, 16), shrunk(face, 9))])
    sharp, poor, worst = blur_factor(templates)
    assert 1 == sharp < poor < worst <= 6


@pytest.mark.parametrize("name", sorted(BOTH))
def test_a_covered_photo_is_doubted_only_beside_a_face_that_is_as_unclear(kit, name):
    faces = face_of(head(name)), shrunk(face_of(head(name)), 16), face_of(balaclava(head(name)))
    templates = stacked(list(map(kit.comparer.template, faces)))
    bare, small, covered = cover_factor(templates, 0.3)
    assert (bare, small, covered > 100) == (1, 1, True)
    assert cover_factor(templates, 0.7).tolist() == [1, 1, 1]


@pytest.mark.parametrize("name", sorted(BOTH))
def test_a_tiny_smeared_or_covered_photo_is_poor(kit, name):
    face = face_of(head(name))
    faces = face, shrunk(face, 10), cv2.blur(face, (11, 1)), face_of(balaclava(head(name)))
    assert are_poor(stacked(list(map(kit.comparer.template, faces)))).tolist() == [False, True, True, True]


def test_the_shipped_calibration_is_for_the_shipped_models_and_every_reconstructor(kit):
    assert set(calibration.load_calibration(SHIPPED, kit.comparer.id).reconstructors) == set(VARIANTS)
    assert set(calibration.load_calibration(SHIPPED, None).reconstructors) == set(VARIANTS)


def test_a_newer_or_foreign_file_is_refused_by_name(tmp_path):
    save_arrays(tmp_path / "new", calibration.KIND, calibration.VERSION + 1, {}, {})
    (tmp_path / "text").write_text("hello")
    for name, said in (("new", "version 2"), ("text", "not a streamface calibration"), ("gone", "cannot read")):
        with pytest.raises(UsageError, match=said):
            calibration.load_calibration(tmp_path / name, "any")
