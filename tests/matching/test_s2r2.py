import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamface.matching.features import FEATURES, cfa, eigenfaces, fisherfaces, normalised
from streamface.matching.s2r2 import S2R2Problem
from streamface.matching.tuning import equal_error_rate, fisher_discriminant, learn_w, ranks, tune
from streamface.reconstruction.imaging import edge_matrix, shrinking_matrix

FILMING, EDGES = shrinking_matrix(8, 3), edge_matrix((8, 8)).toarray()


@settings(derandomize=True, database=None, deadline=None, max_examples=20)
@given(st.integers(0, 1000), st.integers(1, 3))
def test_the_fast_form_equals_a_direct_least_squares_solve(seed, resolutions):
    rng = np.random.default_rng(seed)
    features = [rng.standard_normal((4 + j, 64)) for j in range(resolutions)]
    alpha, gammas = rng.uniform(0.05, 2), rng.uniform(0.05, 2, resolutions)
    probes, people = rng.standard_normal((2, 9)), [rng.standard_normal((3, len(each))) for each in features]
    fast = S2R2Problem(FILMING, EDGES, features).fast_form(alpha, gammas)
    q, w = fast.q(probes, np.hstack(people)), rng.standard_normal(resolutions + 2)
    for probe, person in np.ndindex(2, 3):
        terms = list(
            zip(
                [1, alpha, *gammas],
                [FILMING, EDGES, *features],
                [probes[probe], np.zeros(len(EDGES)), *(each[person] for each in people)],
                strict=True,
            )
        )
        x = np.linalg.lstsq(
            np.vstack([g * a for g, a, _ in terms]), np.concatenate([g * b for g, _, b in terms]), rcond=None
        )[0]
        assert q[probe, person] == pytest.approx([np.square(a @ x - b).sum() for _, a, b in terms], abs=1e-8)
    assert fast.weighted(w).distances(probes, np.hstack(people)) == pytest.approx(q @ w)


def lit_faces(rng, people, photos):
    """Identity is faint, and three directions of light are strong."""
    who = np.repeat(np.arange(people), photos)
    lights = np.random.default_rng(99).standard_normal((3, 64))
    return normalised(
        rng.standard_normal((people, 64))[who]
        + 3 * rng.standard_normal((len(who), 3)) @ lights
        + 0.1 * rng.standard_normal((len(who), 64))
    ), who


def test_eigenfaces_keep_the_strongest_directions_and_fisherfaces_drop_them():
    faces, who = lit_faces(np.random.default_rng(0), 30, 8)
    light = normalised(np.random.default_rng(99).standard_normal((3, 64)))

    def share_of_light(matrix):
        return np.linalg.norm(matrix @ np.linalg.qr(light.T)[0]) / np.linalg.norm(matrix)

    assert share_of_light(eigenfaces(faces, who, 3)) > 0.99
    assert share_of_light(fisherfaces(faces, who, 10)) < 0.1
    assert all((faces @ make(faces, who, 10).T).var(0).sum() == pytest.approx(1) for make in FEATURES.values())


def test_cfa_is_the_closed_form_filter():
    faces, who = normalised(np.random.default_rng(0).standard_normal((12, 64))), np.repeat(np.arange(4), 3)
    spectra = np.fft.fft2(faces.reshape(-1, 8, 8), norm="ortho").reshape(12, 64).T
    power = np.square(abs(spectra)).mean(1)
    weighted = spectra / (0.9 * power + 0.1 * power.mean())[:, None]
    filters = weighted @ np.linalg.solve(spectra.conj().T @ weighted, np.eye(4)[who])
    found = cfa(faces, who, 4)
    gain = faces[0] @ found[0]
    assert found / gain == pytest.approx(np.fft.ifft2(filters.T.reshape(4, 8, 8), norm="ortho").real.reshape(4, 64))
    assert faces @ found.T / gain == pytest.approx(np.eye(4)[who], abs=1e-9)


def test_ranks_and_the_equal_error_rate_of_known_scores():
    assert ranks(np.array([[1, 2, 3], [1, 2, 2]]), np.array([0, 1])).tolist() == [1, 3]
    truth = np.arange(3000) % 20
    distances = np.random.default_rng(0).standard_normal((3000, 20)) - 2 * np.eye(20)[truth]
    assert equal_error_rate(distances, truth) == pytest.approx(0.1587, abs=0.01)


@pytest.mark.parametrize("task", ["identification", "verification"])
def test_w_learns_to_cancel_noise_that_two_residuals_share(task):
    rng, truth = np.random.default_rng(0), np.arange(200) % 10
    shared = 3 * rng.standard_normal((200, 10))
    q = np.stack([shared - np.eye(10)[truth], 10 * shared, 0 * shared], -1) + 0.1 * rng.standard_normal((200, 10, 3))
    assert fisher_discriminant(q, truth)[:2] == pytest.approx([0.995, -0.0995], abs=0.02)
    assert (ranks(q @ learn_w(q, truth, task)[0], truth) == 1).mean() > 0.98


def test_tuning_identifies_unseen_people_from_their_small_probes():
    rng = np.random.default_rng(0)
    filming, training = shrinking_matrix(8, 5), lit_faces(rng, 40, 8)
    features = [fisherfaces(*training, 15), fisherfaces(normalised(training[0] @ filming.T), training[1], 15) @ filming]

    def claims():
        faces, who = lit_faces(rng, 15, 5)
        return faces @ filming.T, faces[::5] @ np.vstack(features).T, who

    tuned, (probes, gallery, truth) = tune(S2R2Problem(filming, EDGES, features), *claims()), claims()
    assert (ranks(tuned.s2r2.q(probes, gallery) @ tuned.w, truth) == 1).mean() > 0.85
