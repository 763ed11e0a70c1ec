from typing import get_args

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from streamface import geometry
from streamface.learning.people import face_of
from streamface.reconstruction import RECONSTRUCTORS, VARIANTS
from streamface.reconstruction.imaging import LUMA, View, edge_matrix, imaging_matrix, sensor_centres
from streamface.reconstruction.pixel_pocs import project_onto_bounds
from streamface.reconstruction.subspace_map import ica_map, pca_map
from streamface.reconstruction.subspace_pocs import ResidualBall, pocs_outliers, pocs_variance, variance_bound
from streamface.reconstruction.subspaces import Equations, Subspace
from streamface.reconstruction.tikhonov import solve_tikhonov
from streamface.settings import ReconstructorName
from tests import footage

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=25)
seeds = st.integers(0, 10_000)


@seeded
@given(seeds, st.floats(0.6, 7))
def test_the_imaging_matrix_has_its_adjoint_and_keeps_flat_grey_at_any_factor(seed, factor):
    rng = np.random.default_rng(seed)
    matrix = imaging_matrix(rng.uniform(0, 19, (30, 2)), (20, 24), factor=factor, lens=0.4 * factor)
    x, y = rng.standard_normal(480), rng.standard_normal(30)
    assert (matrix @ x) @ y == pytest.approx(x @ (matrix.T @ y))
    assert matrix @ np.ones(480) == pytest.approx(1)


def test_the_imaging_matrix_is_the_papers_blur_and_two_by_two_means():
    image = face_of(footage.head(footage.EILEEN))[:84, :68, 1].astype(float)
    expected = cv2.GaussianBlur(image, (5, 5), 1).reshape(42, 2, 34, 2).mean((1, 3))
    found = (imaging_matrix(sensor_centres((42, 34), 2), (84, 68), factor=2, lens=1) @ image.ravel()).reshape(42, 34)
    assert abs(found - expected)[2:-2, 2:-2].mean() < 0.3


def test_tikhonov_equals_a_direct_solve():
    matrix, pixels = (
        imaging_matrix(sensor_centres((5, 5), 2.4), (12, 12), factor=2.4, lens=1),
        np.random.default_rng(0).uniform(0, 255, 25),
    )
    stacked = sparse.vstack([matrix, 0.2 * edge_matrix((12, 12))]).toarray()
    direct = np.linalg.lstsq(stacked, np.pad(pixels, (0, len(stacked) - 25)), rcond=None)[0]
    assert solve_tikhonov(matrix, pixels, (12, 12), alpha=0.2, start=np.zeros(144), tolerance=1e-12) == pytest.approx(
        direct, abs=1e-6
    )


@seeded
@given(seeds)
def test_a_slab_projection_lands_on_the_bound_by_the_shortest_way_and_leaves_members_alone(seed):
    rng = np.random.default_rng(seed)
    row, x = rng.standard_normal((1, 8)), rng.standard_normal(8)
    observed = row @ x + rng.choice([-5, 5])
    moved = project_onto_bounds(sparse.csr_array(row), observed, x, bound=2)
    assert abs(observed - row @ moved) == pytest.approx(2)
    assert np.linalg.norm(moved - x) == pytest.approx(3 / np.linalg.norm(row))
    assert (project_onto_bounds(sparse.csr_array(row), observed, x, bound=5.1) == x).all()


@seeded
@given(seeds, st.sampled_from([4, 8, 20]))
def test_a_variance_projection_lands_on_the_bound_by_the_shortest_way_and_leaves_members_alone(seed, rows):
    rng = np.random.default_rng(seed)
    matrix, member = rng.standard_normal((rows, 8)), rng.standard_normal(8)
    observed, far = matrix @ member + 0.05 * rng.standard_normal(rows), member + 10 * rng.standard_normal(8)
    ball = ResidualBall(matrix, observed, 0.5)
    moved = ball.project(far)
    residual, step = observed - matrix @ moved, moved - far
    normal = matrix.T @ residual
    assert residual @ residual == pytest.approx(0.5)
    assert step / np.linalg.norm(step) == pytest.approx(normal / np.linalg.norm(normal), abs=1e-6)
    assert (ball.project(member) == member).all()


def test_the_variance_bound_holds_nearly_all_true_noise():
    assert np.mean(
        np.square(np.random.default_rng(0).normal(0, 2, (4000, 100))).sum(1) <= variance_bound(2, 100)
    ) == pytest.approx(0.97, abs=0.015)


def problem(seed):
    rng = np.random.default_rng(seed)
    subspace = Subspace(np.zeros(6), np.eye(6), rng.uniform(0.5, 3, 6), np.linalg.qr(rng.standard_normal((6, 6)))[0])
    truth, whitener = rng.laplace(size=6), np.tril(rng.uniform(0.1, 0.4, (5, 5))) + np.eye(5)
    matrices = rng.standard_normal((3, 5, 6))
    return subspace, [Equations(matrix, matrix @ truth + rng.normal(0, 0.3, 5), 0.3, whitener) for matrix in matrices]


@seeded
@given(seeds)
def test_pca_map_equals_a_direct_solve(seed):
    subspace, equations = problem(seed)
    rows = np.vstack([*(each.whitener @ each.matrix for each in equations), np.diag(1 / subspace.deviations)])
    direct = np.linalg.lstsq(
        rows, np.concatenate([*(each.whitener @ each.observed for each in equations), np.zeros(6)]), rcond=None
    )[0]
    assert pca_map(equations, subspace.principal(), np.zeros(6)) == pytest.approx(direct)


@seeded
@given(seeds)
def test_ica_map_meets_its_optimality_conditions(seed):
    subspace, equations = problem(seed)
    found = ica_map(equations, subspace, np.zeros(6))
    white = np.linalg.solve(subspace.from_white, found)
    pull = subspace.from_white.T @ sum(
        each.matrix.T @ each.whitener.T @ each.whitener @ (each.observed - each.matrix @ found) for each in equations
    )
    active = abs(white) > 1e-9
    assert pull[active] == pytest.approx(2**0.5 * np.sign(white[active]), abs=1e-3)
    assert (abs(pull[~active]) <= 2**0.5 + 1e-3).all()


def test_subspace_pocs_converges_to_a_point_in_every_frames_set(monkeypatch):
    monkeypatch.setattr("streamface.reconstruction.subspace_pocs.ROUNDS", 200)
    subspace, equations = problem(1)
    outliers, variance = (solver(equations, subspace, np.full(6, 3.0)) for solver in (pocs_outliers, pocs_variance))
    assert max(abs(each.observed - each.matrix @ outliers).max() for each in equations) < 1.001 * 3 * 0.3
    assert max(np.square(each.observed - each.matrix @ variance).sum() for each in equations) < 1.001 * variance_bound(
        0.3, 5
    )


def test_ica_recovers_planted_sources_and_is_a_rotation_of_pca():
    rng = np.random.default_rng(0)
    sources = rng.laplace(size=(4000, 5))
    faces = sources @ rng.standard_normal((5, 40)) + 7
    subspace = Subspace.learn(faces, 5)
    white = np.linalg.solve(subspace.from_white, subspace.coefficients(faces).T)
    assert abs(np.corrcoef(white, sources.T)[:5, 5:]).max(0).min() > 0.99
    assert np.linalg.norm(subspace.coefficients(faces), axis=1) == pytest.approx(
        np.linalg.norm(subspace.principal().coefficients(faces), axis=1)
    )
    assert subspace.faces(subspace.coefficients(faces)) == pytest.approx(faces)


def views_of(head, width_px):
    rng, side, views = np.random.default_rng(0), round(2 * width_px), []
    for shift in ((0, 0), (0.5, 0.1), (0.1, 0.5), (0.55, 0.6), (-0.3, 0.25)):
        to_head = geometry.similarity(
            geometry.FACE_WIDTH / width_px, 0, np.multiply(shift, geometry.FACE_WIDTH / width_px) + 6
        )
        fine = geometry.sample(
            head.astype(np.float32), geometry.compose(to_head, geometry.grid(8 * side, side)), 8 * side
        )
        image = cv2.resize(
            cv2.GaussianBlur(fine, (0, 0), 3.6), (side, side), interpolation=cv2.INTER_AREA
        ) + rng.normal(0, 1.5, (side, side, 1))
        views.append(
            View(
                image.clip(0, 255).round().astype(np.uint8),
                geometry.compose(geometry.invert(to_head), geometry.similarity(shift_xy=(32, 32))),
            )
        )
    return views


@pytest.mark.parametrize("width_px", [9.5, 16, 27])
@pytest.mark.parametrize("method", [name for name in VARIANTS if name != "bilinear"])
def test_five_frames_with_known_motion_beat_bilinear(kit, method, width_px):
    head, (name, constraint) = footage.head(footage.EILEEN), VARIANTS[method]
    views = views_of(head, width_px)

    def psnr(name):
        return cv2.PSNR(RECONSTRUCTORS[name](kit.linear.prior, constraint)(views) @ LUMA, face_of(head) @ LUMA)

    assert psnr(name) > psnr("bilinear") + (0.3 if name == "shift-add" else 1)


@pytest.mark.parametrize("method", VARIANTS)
def test_every_reconstructor_names_small_and_large_faces_in_a_watch(tmp_path, method):
    images = footage.film(
        lambda t: [(footage.EILEEN, 30 + t, 60, 22), (footage.GRACE, 190, 80 + t, 100)], 12, size=(288, 192)
    )
    name, constraint = VARIANTS[method]
    assert (
        footage.named(
            footage.watch(footage.write(tmp_path / "a.mp4", images), reconstructor=name, constraint=constraint)
        )
        == footage.BOTH
    )


def test_the_settings_offer_exactly_these_reconstructors():
    assert set(get_args(ReconstructorName)) == set(RECONSTRUCTORS)
