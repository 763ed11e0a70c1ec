import numpy as np
import pytest
from scipy import stats

from streamface.matching import cohort


def strangers(count):
    """Scores that follow the standard normal law exactly."""
    return stats.norm.ppf((np.arange(count) + 0.5) / count)


def taken_from(raw):
    return cohort.shared_likeness(raw, strangers(2000)).item()


@pytest.mark.parametrize("people", [40, 241])
def test_leaving_one_out_equals_really_leaving_it_out(people):
    scores = np.random.default_rng(0).standard_normal((3, people))
    found = cohort.norms_without_each(scores, np.eye(3, people, dtype=bool))
    for row, column in np.ndindex(scores.shape):
        assert found[row, column] == pytest.approx(cohort.norms(np.delete(scores[row], [row, column])))


@pytest.mark.parametrize(("people", "share"), [(600, 1 / 3), (1400, 0.25), (3500, 0.1)])
def test_a_small_cohort_gives_a_larger_share_of_its_scores(people, share):
    top = stats.truncnorm(stats.norm.isf(share), np.inf)
    assert cohort.norms(strangers(people)) == pytest.approx([top.mean(), top.std()], abs=0.04)


def test_a_listed_person_who_is_in_the_cohort_too_loses_next_to_nothing():
    assert cohort.norms(np.append(strangers(900), 9)) == pytest.approx(cohort.norms(strangers(900)), abs=0.03)


@pytest.mark.parametrize(("deviation", "score"), [(2, 2), (1, 3), (0.1, 3)])
def test_a_face_unlike_the_whole_cohort_gains_nothing_by_its_small_deviation(deviation, score):
    assert cohort.normalised(np.array(5), np.array([1, deviation]), np.array([1, 2]), 1) == score


@pytest.mark.parametrize("others", [1, 10, 200, 10_000])
@pytest.mark.parametrize("likeness", [0, -2])
def test_a_list_no_more_alike_than_the_cohort_changes_no_score(others, likeness):
    assert taken_from(np.append(strangers(others) + likeness, 9)) == pytest.approx(0, abs=1e-3)


def test_a_list_of_one_has_no_runners_up_to_go_by():
    assert taken_from(np.array([9.0])) == 0


@pytest.mark.parametrize(("likeness", "taken"), [(0.2, 0.2), (1, 1.7)])
def test_likeness_to_the_whole_list_is_taken_away_and_a_studios_excess_twice(likeness, taken):
    assert taken_from(np.append(strangers(2000) + likeness, 9)) == pytest.approx(taken, abs=0.02)


def test_likeness_to_a_part_of_the_list_counts_though_the_mean_hides_it():
    assert taken_from(np.concatenate([strangers(100) + 1, strangers(100) - 1])) > 0.7


@pytest.mark.parametrize("people", [90, 3000])
def test_the_guised_get_none_their_share_or_all_of_the_highest_scores(people):
    is_guised = np.arange(people) >= 2 * people // 3
    scores = np.concatenate([strangers(2 * people // 3), strangers(people // 3)]) + np.outer([-9, 0, 9], is_guised)
    assert cohort.guised_excess(scores, people // 3) == pytest.approx([0, 1, 3])


def test_shared_guises_add_up_and_no_other_likeness_counts():
    """The first two dimensions are guises, and the third is identity."""
    people, probe = np.array([[0, 0, 9], [0.7, 0, 0], [1.7, 0, 0], [1.7, 1, 0], [-5, 0, 0]]), np.array([2, 2, 2])
    assert cohort.guise_factor(people, probe, np.eye(3)[:, :2], 2) == pytest.approx([1, 1, 20, 400, 1])
