"""Penalties, losses, bounds and the other options of `solve`, where random problems do not reach."""

import time

import cvxpy as cp
import numpy as np
import pytest
import pywt
import random_problems
from hypothesis import given
from hypothesis import strategies as st
from judges import error_db
from pytest import approx
from scipy.optimize import linprog, lsq_linear
from sklearn.linear_model import MultiTaskLasso

import sparsecast as sc
from sparsecast.operators import resolvent
from sparsecast.penalties.terms import Grid
from sparsecast.solvers import interior


def test_nonnegative_is_about_the_signal_whatever_the_basis(ecg):
    x, A = np.maximum(ecg + 60, 0), sc.Gaussian(400 / 1024).sample(1024, rng=0)
    free, held = (
        sc.solve(A, A @ x, 2, penalty=sc.L1(nonnegative=sign), basis="db4", tol=1e-4)
        for sign in (False, True)
    )
    assert held.x.min() >= 0 > free.x.min() and error_db(held.x, x) < error_db(free.x, x) < -15
    assert sc.operators.basis("db4", 1024) @ held.coefficients == approx(held.x, abs=1e-8)


@pytest.mark.parametrize("shape", [(144,), (12, 12)])
@pytest.mark.parametrize("nonnegative", [False, True])
def test_a_residual_bound_holds_whatever_the_offset(shape, nonnegative, rng):
    A, x = sc.Gaussian(0.5).sample(144, rng=rng), np.repeat(rng.standard_normal(6), 24)
    y, options = A @ x + 0.01 * rng.standard_normal(72), {"residual": 0.1, "shape": shape}
    raised = y + A @ np.full(144, 1e6)
    solution = sc.solve(A, raised, penalty=sc.TV(nonnegative=nonnegative), **options)
    assert np.linalg.norm(raised - A @ solution.x) == approx(0.1, rel=2e-6)
    assert solution.objective == approx(sc.solve(A, y, penalty="tv", **options).objective, rel=1e-5)


@pytest.mark.parametrize("seed", [353, 925, 1564, 2149])  # hard ones, on which a plain secant search stalls
def test_weights_and_a_ridge_with_a_residual_bound_are_certified(seed):
    assert random_problems.draw(seed, True).form == "residual"
    assert random_problems.verdict(seed, True) == "agrees"


def test_a_residual_bound_holds_although_it_is_small_beside_the_readings():
    for rng in map(np.random.default_rng, range(12, 24)):
        A, y = rng.standard_normal((10, 20)) * 10 ** rng.uniform(-4, 0, 20), rng.standard_normal(10)
        weights, ratio = rng.uniform(0, 3, 20) * (rng.random(20) > 0.2), rng.choice([0.5, 0.999, 1])
        bound, x = 10 ** rng.uniform(-4, -0.1) * np.linalg.norm(y), cp.Variable(20)
        solution = sc.solve(A, y, residual=bound, penalty=sc.ElasticNet(ratio, weights=weights))
        cost = ratio * weights @ cp.abs(x) + (1 - ratio) / 2 * cp.sum_squares(x)
        least = cp.Problem(cp.Minimize(cost), [cp.norm(A @ x - y) <= bound]).solve(cp.CLARABEL)
        assert np.linalg.norm(y - A @ solution.x) <= bound * (1 + 1e-6)
        assert solution.objective == approx(least, rel=1e-5, abs=1e-6)


def test_the_methods_for_large_operators_against_cvxpy(monkeypatch):
    """Small problems, denied the factorisations and the interior-point method that large ones cannot have."""
    monkeypatch.setattr(resolvent, "SMALL_OPERATOR", 0)
    monkeypatch.setattr(interior, "_MAX_UNKNOWNS", 0)
    seeds = [18, 26, 28, 42, 56, 60, 65, 70]  # sparse or matrix-free, and well enough conditioned to be quick
    assert [random_problems.verdict(seed, False) for seed in seeds] == ["agrees"] * 8


@pytest.mark.parametrize("penalty", [sc.TV(), sc.L1(basis="haar", invariant=True)], ids=repr)
def test_coils_need_no_conjugate_gradients(penalty, photo, rng, monkeypatch):
    monkeypatch.setattr(resolvent, "conjugate_gradients", None)
    rows, columns = np.indices((64, 64)) / 64
    maps = np.exp(-((rows - [[[0]], [[1]], [[0.5]]]) ** 2) + 3j * columns * [[[1]], [[-1]], [[0]]])
    mask = rng.random((64, 64)) < 0.25 + (np.hypot(rows - 0.5, columns - 0.5) < 0.1)
    A = sc.operators.coils(maps, mask)
    solution = sc.solve(A, A @ photo.ravel(), 0.5, penalty=penalty, tol=1e-3)
    assert solution.certified and solution.iterations < 300 and error_db(solution.x, photo) < -19


@pytest.mark.parametrize("scattered", [False, True])
def test_the_group_lasso_meets_its_optimality_conditions(scattered, rng):
    labels = rng.integers(150, size=600) if scattered else np.arange(600) // 4
    A, x = sc.Gaussian(0.4).sample(600, rng=rng), rng.standard_normal(600) * (labels % 12 == 0)
    y, names = A @ x + 0.03 * rng.standard_normal(240), np.unique(labels)
    weights = rng.uniform(0.8, 1.3, names.size)
    solution = sc.solve(A, y, 0.06, penalty=sc.GroupL1(labels if scattered else 4, weights=weights), tol=1e-9)
    gradient = A.T @ (y - A @ solution.x) / 0.06
    for name, weight in zip(names, weights, strict=True):
        own, slope = solution.x[labels == name], gradient[labels == name] / weight
        assert (
            slope == approx(own / np.linalg.norm(own), abs=1e-5) if own.any() else slope @ slope <= 1 + 1e-6
        )
    assert solution.method == "message passing"


def test_joint_sparsity_is_scikit_learns_multi_task_lasso(rng):
    A = sc.Gaussian(0.4).sample(300, rng=rng)
    Y = A[:, :15] @ rng.standard_normal((15, 3)) + 0.03 * rng.standard_normal((120, 3))
    path = sc.solve_path(A, Y, [0.1, 0.4], penalty=sc.GroupL1(), tol=1e-9)
    assert path.x.shape == (300, 3, 2) and path.objective.shape == (2,) and path.method == "message passing"
    for k, lam in enumerate([0.1, 0.4]):
        theirs = MultiTaskLasso(lam / 120, fit_intercept=False, tol=1e-12).fit(A, Y).coef_.T
        assert path.x[..., k] == approx(theirs, abs=1e-6)


@given(
    st.sampled_from(["haar", "db2", "sym4"]), st.sampled_from([(32,), (16, 8), (4, 4, 8)]), st.integers(0, 99)
)
def test_an_invariant_cost_is_the_mean_over_shifts(name, shape, seed):
    x, basis = np.random.default_rng(seed).standard_normal(shape), sc.operators.basis(name, shape)
    shifted = np.array([np.roll(x, shift, range(x.ndim)).ravel() for shift in np.ndindex(shape)])
    (term,) = sc.L1(basis=name, invariant=True).terms(Grid(shape))
    assert term.total(x.reshape(1, -1)) == approx(np.abs(basis.H @ shifted.T).sum(axis=0).mean())


def test_the_analysis_form_thresholds_pywavelets_coefficients(rng):
    y = rng.standard_normal(8)
    expected = pywt.idwt(
        *(pywt.threshold(own, 0.5) for own in pywt.dwt(y, "db4", "periodization")), "db4", "periodization"
    )
    assert sc.solve(np.eye(8), y, 0.25, penalty=2 * sc.L1(basis="db4"), tol=1e-12).x == approx(
        expected, abs=1e-5
    )


def test_order_f_is_the_transposed_problem(rng):
    A, y, upper = rng.standard_normal((20, 24)), rng.standard_normal(20), rng.random((2, 3, 4))
    places, penalty = np.arange(24).reshape(2, 3, 4).ravel("F"), sc.TV() + sc.L1(basis="haar")
    options = {"penalty": penalty, "shape": (2, 3, 4), "bounds": (None, upper), "tol": 1e-9}
    by_rows, by_columns = sc.solve(A, y, 0.3, **options), sc.solve(A[:, places], y, 0.3, order="F", **options)
    assert by_columns.x == approx(by_rows.x[places], abs=1e-4)


def test_l0_within_bounds(system):
    A, x, y = system
    assert sc.solve(A, y, 0.01, penalty="l0", bounds=(-3, 3)).x == approx(x, abs=1e-4)
    assert sc.solve(A, y, 0.01, penalty="l0", bounds=(-1.8, 3)).x.min() == -1.8


@pytest.mark.parametrize("share", [0.5, 1])
def test_equal_bounds_fix_entries(share, system, rng):
    A, x, y = system
    known, free = rng.random(100) < share, cp.Variable(100)
    solution = sc.solve(
        A, y, 0.1, penalty="tv", bounds=(np.where(known, x, -np.inf), np.where(known, x, np.inf))
    )
    objective = cp.Minimize(cp.sum_squares(A @ free - y) / 2 + 0.1 * cp.norm1(cp.diff(free)))
    assert solution.objective == approx(
        cp.Problem(objective, [free[known] == x[known]]).solve(cp.CLARABEL), rel=2e-6
    )


def test_counts_that_no_signal_explains_are_named():
    with pytest.raises(ValueError, match="row 1 of A is zero"):
        sc.solve([[1, 2], [0, 0]], [3, 1], 0.1, loss="poisson")
    assert sc.solve([[1, 2], [0, 0]], [3, 0], 0.1, loss="poisson").certified


def test_lam_0_keeps_to_the_best_fits(rng):
    A, y = rng.standard_normal((30, 8)), rng.standard_normal(30)
    assert sc.solve(A, y, 0, bounds=(-0.1, 0.1)).x == approx(
        lsq_linear(A, y, (-0.1, 0.1), "bvls").x, abs=1e-5
    )
    sides = np.c_[A, np.eye(30), -np.eye(30)]
    median = linprog(
        np.r_[np.zeros(8), np.ones(60)], A_eq=sides, b_eq=y, bounds=[(None, None)] * 8 + [(0, None)] * 60
    )
    assert sc.solve(A, y, 0, loss="absolute").x == approx(median.x[:8], abs=1e-5)
    # Every number from 2 to 3 is a median of these four, and 2 costs least.
    assert sc.solve(np.ones((4, 1)), [1, 2, 3, 9], 0, loss="absolute").x == approx([2], abs=1e-5)
    assert sc.solve(np.ones((4, 1)), [1, 2, 3, 9], 0, loss="poisson").x == approx([3.75], abs=1e-5)


@pytest.mark.parametrize("loss", ["squared", "absolute", sc.HuberLoss(0.1)], ids=str)
def test_weights_are_repeats_and_masked_readings_are_missing(loss, system, rng):
    A, y, counts = system[0], system[2] + 0.1 * rng.standard_normal(40), rng.integers(3, size=40)
    repeated = sc.solve(A.repeat(counts, 0), y.repeat(counts), 0.2, loss=loss).objective
    assert sc.solve(A, y, 0.2, loss=loss, sample_weight=counts).objective == approx(repeated, rel=2e-6)
    holed = np.ma.masked_invalid(np.where(counts, y, np.nan))
    assert sc.solve(A, holed, 0.2, loss=loss, sample_weight=counts + 9 * holed.mask).objective == approx(
        repeated, rel=2e-6
    )


@pytest.mark.parametrize(
    "options", [{}, {"basis": "dct"}, {"penalty": sc.GroupL1(4)}, {"penalty": "tv"}], ids=str
)
def test_a_good_start_saves_iterations(options, rng):
    A, y = sc.operators.dct(1024, 512, rng=rng), rng.standard_normal(512)
    exact = sc.solve(A, y, 0.5, tol=1e-12, **options)
    cold, warm = (sc.solve(A, y, 0.5, x0=x0, **options) for x0 in (None, exact.x))
    assert warm.iterations < cold.iterations / 2 and warm.objective == approx(exact.objective, rel=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"lam": 0.01},
        {"lam": 0},
        {"residual": 0.1},
        {"lam": 0.01, "penalty": "tv"},
        {"lam": 0.1, "loss": "absolute"},
    ],
    ids=str,
)
def test_out_of_time_raises_with_the_best_iterate(options, rng, monkeypatch):
    A, y, ticks = sc.operators.dct(4096, 2048, rng=rng), rng.standard_normal(2048), iter(range(10**6))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))  # a second passes at each look
    with pytest.raises(sc.ConvergenceError, match="max_seconds") as caught:
        sc.solve(A, y, max_seconds=8, **options)
    result = caught.value.result
    assert (
        not result.certified
        and result.iterations < 10
        and np.linalg.norm(y - A @ result.x) < np.linalg.norm(y)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "poisson"}, r"negative counts: y\[\d+\] is -"),
        ({"loss": "huber"}, r"HuberLoss\(delta\)"),
        ({"bounds": (1, 0)}, "bounds cross"),
        ({"bounds": (None, -1), "penalty": sc.L1(nonnegative=True)}, "bounds cross.*nonnegative"),
        ({"bounds": (np.zeros(7), None)}, "lower side of bounds has 7 entries"),
        ({"penalty": sc.GroupL1(np.arange(7))}, "groups has 7 entries"),
        ({"penalty": sc.GroupL1(7)}, "groups is 7, which does not divide"),
        ({"penalty": sc.GroupL1(4, weights=[1, 2])}, "each of the 25 groups"),
        ({"penalty": sc.L1(basis="dct", invariant=True)}, "needs basis to name a wavelet"),
        ({"penalty": sc.L0() + sc.L1()}, "cannot be added"),
        ({"penalty": "l0", "loss": "absolute"}, "needs a smooth loss"),
        ({"penalty": "tv", "basis": "dct"}, "acts on the signal itself"),
        ({"sample_weight": np.ones(7)}, r"sample_weight has shape \(7,\)"),
        ({"sample_weight": -np.ones(40)}, r"sample_weight\[0\] is -1"),
        ({"sample_weight": np.zeros(40)}, "nothing is measured"),
        ({"x0": np.ones(7)}, r"x0 has shape \(7,\)"),
        ({"max_seconds": -1}, "max_seconds is -1"),
        ({"lam": None, "residual": 0.1, "loss": "absolute"}, "squared loss only"),
        ({"lam": None, "residual": 0.1, "bounds": (0, 0.01)}, "no x fits y closer"),
    ],
)
def test_a_combination_with_no_meaning_is_named(options, message, system):
    with pytest.raises(ValueError, match=message):
        sc.solve(system[0], system[2], **{"lam": 0.1} | options)
