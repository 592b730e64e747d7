from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import array_api_strict
import numpy as np
import pandas as pd
import pylops
import pytest
import random_problems
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from judges import error_db, lasso_gap
from pytest import approx
from scipy.optimize import linprog
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import sparsecast as sc


@pytest.mark.parametrize("plain", [True, False])
def test_random_problems_against_cvxpy(plain):
    verdicts = [random_problems.verdict(seed, plain) for seed in range(45)]
    assert set(verdicts) <= {"agrees", "no reference"} and verdicts.count("agrees") > 41


@pytest.mark.parametrize(
    "A",
    [
        sc.Gaussian(0.5).sample(600, rng=0),
        sc.Gaussian(0.1).sample(1500, rng=0),
        sc.Geometric(0.5, 5).sample(500, rng=0),
        sc.Gaussian(0.4, complex=True).sample(300, rng=0),
        sc.operators.dct(3001, 300, rng=0),
        sc.operators.hadamard(1001, 400, rng=0),
        sc.operators.fourier(997, 300, rng=0),
        sc.operators.t_orthogonal(1200, 3, rng=0),
        sc.operators.geometric(1000, 500, 5, rng=0),
    ],
    ids=lambda A: f"{type(A).__name__}{A.shape}",
)
def test_the_fast_paths_pass_an_outside_judge(A, rng):
    m, n = A.shape
    y = A @ sc.Sparse(0.15 * m / n).sample(n, rng=rng) + 0.03 * rng.standard_normal(m)
    solution = sc.solve(A, y, 0.03)
    assert solution.certified and "message passing" in solution.method
    assert lasso_gap(A @ np.eye(n), y, 0.03, solution.x) <= solution.gap + 1e-12 <= 1.01e-6


def test_message_passing_finishes_although_entries_leave_the_support_late():
    for rng in map(np.random.default_rng, range(4)):
        A = sc.Gaussian(0.5).sample(512, rng=rng)
        Y = A @ (rng.standard_normal((512, 100)) * (rng.random((512, 100)) < 0.1))
        assert sc.solve(A, Y + 0.03 * rng.standard_normal(Y.shape), 0.026).method == "message passing"


@pytest.mark.parametrize("kind", ["dct", "hadamard", "fourier"])
@pytest.mark.parametrize("n", [256, 251])
@pytest.mark.parametrize("nonnegative", [False, True])
def test_a_fast_operator_gives_the_answer_of_its_entries(kind, n, nonnegative, rng):
    A = getattr(sc.operators, kind)(n, 128, rng=rng)
    y, penalty = A @ rng.random(n) ** 9, sc.L1(weights=rng.uniform(0.2, 3, n), nonnegative=nonnegative)
    fast, dense = (sc.solve(own, y, 0.05, penalty=penalty, tol=1e-10) for own in (A, A.toarray()))
    assert fast.x == approx(dense.x, abs=1e-6) and fast.method.startswith("vector message passing")


@given(st.lists(st.integers(-4, 4), min_size=2, max_size=40), st.floats(0.01, 20))
def test_denoising_a_line_meets_the_conditions_for_least_variation(levels, lam):
    y = np.array(levels, float)
    x = sc.solve(np.eye(y.size), y, lam, penalty="tv", tol=1e-10).x
    tension, jumps = np.cumsum(x - y) / lam, np.diff(x)
    assert tension[-1] == approx(0, abs=1e-4) and np.abs(tension).max() <= 1 + 1e-4
    assert tension[:-1] @ jumps == approx(np.abs(jumps).sum(), abs=1e-4)


def test_splitting_gets_through_a_problem_that_is_nearly_a_linear_program(rng):
    A = sc.operators.dct(10_000, 4000, rng=rng)
    y = A @ rng.standard_normal(10_000) ** 3
    solution = sc.solve(A, y, 1e-4)
    assert solution.certified and "Douglas-Rachford" in solution.method


def test_a_long_line_under_total_variation_takes_few_iterations(rng):
    A, x = sc.operators.dct(20_000, 8000, rng=rng), np.cumsum(sc.Sparse(0.02).sample(20_000, rng=rng))
    solution = sc.solve(A, A @ x + 0.05 * rng.standard_normal(8000), 0.1, penalty="tv")
    assert solution.certified and solution.iterations < 100 and error_db(solution.x, x) < -40


@given(st.integers(-10, 10), st.integers(-10, 10), st.sampled_from([0, 1e-6, 0.05]))
def test_units_do_not_matter(matrix_power, signal_power, lam):
    rng, a, s = np.random.default_rng(0), 10.0**matrix_power, 10.0**signal_power
    A, y = rng.standard_normal((40, 100)), rng.standard_normal(40)
    assert sc.solve(a * A, a * s * y, lam * a * a * s).x / s == approx(sc.solve(A, y, lam).x, abs=1e-4)


@pytest.mark.parametrize("kind", ["tiny lam", "ill-conditioned", "uneven columns", "0/1", "tall"])
def test_hard_matrices_give_the_true_minimiser(kind, system, rng):
    A, x, _ = system
    u, _, vh = np.linalg.svd(A, full_matrices=False)
    A = {
        "tiny lam": A, "ill-conditioned": u * np.geomspace(1, 1e-6, 40) @ vh, "0/1": 1.0 * (A > 0),
        "uneven columns": A * np.geomspace(1e-2, 1e2, 100), "tall": rng.standard_normal((150, 100)),
    }[kind]  # fmt: skip
    y = A @ x + 0.01 * rng.standard_normal(len(A))
    lam = np.abs(A.T @ y).max() * (1e-6 if kind == "tiny lam" else 1e-4)
    assert lasso_gap(A, y, lam, sc.solve(A, y, lam).x) <= 1e-6


@pytest.mark.parametrize("nonzeros", [15, 70])
def test_basis_pursuit_matches_a_linear_program_on_both_sides_of_the_threshold(nonzeros, rng):
    A = sc.Gaussian(0.3).sample(400, rng=rng)
    y = A[:, :nonzeros] @ rng.standard_normal(nonzeros)
    solution = sc.solve(A, y, 0)
    assert solution.objective == approx(linprog(np.ones(800), A_eq=np.c_[A, -A], b_eq=y).fun, rel=1e-6)
    assert solution.infeasibility <= 1e-6 and "interior" not in solution.method


def test_around_the_largest_useful_lam(system):
    A, _, y = system
    top = np.abs(A.T @ y).max()
    assert [np.count_nonzero(sc.solve(A, y, top * share).x) for share in (1.0001, 0.9999)] == [0, 1]


def test_zeros(system):
    A, _, y = system
    A[:, 3] = 0
    x = sc.solve(A, np.c_[y, 0 * y], 0.01).x
    assert x[:, 0].any() and not x[:, 1].any() and x[3, 0] == 0 and not sc.solve(A, 0 * y, 0).x.any()


@pytest.mark.parametrize(
    ("y", "lam", "penalty", "expected"),
    [
        ([2, -2], 0.5, "l1", [1.5, -1.5]),
        ([0.5, 0.5, 3], 1, sc.L1(weights=[0, 1, 1]), [0.5, 0, 2]),
        ([3 + 4j, 0.3j], 1, "l1", [2.4 + 3.2j, 0]),
        ([2, -2], 0.5, sc.L1(nonnegative=True), [1.5, 0]),
        ([2, -4], 1, "l2", [1, -2]),
        ([0, 0, 3, 3], 1, "tv", [0.5, 0.5, 2.5, 2.5]),
    ],
)
def test_answers_known_by_hand(y, lam, penalty, expected):
    solution = sc.solve(np.eye(len(y)), y, lam, penalty=penalty, tol=1e-10)
    assert solution.x == approx(expected, abs=1e-5) and solution.certified


def test_duplicate_columns_and_rows(system):
    x = sc.solve([[1, 1]], [3], 1).x
    assert x.min() >= 0 and x.sum() == approx(2)
    A, x, y = system
    assert sc.solve(np.r_[A, A[:7]], np.r_[y, y[:7]], 0).x == approx(x, abs=1e-7)


def test_a_real_signal_uses_both_parts_of_each_reading(system):
    _, x, _ = system
    A = sc.Gaussian(0.15, complex=True).sample(100, rng=1)
    found = sc.solve(A, A @ x, 0, real=True).x
    assert found.dtype == float and found == approx(x, abs=1e-6)


@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.csr_array, aslinearoperator, pylops.MatrixMult])
def test_options_combine(wrap, system, rng):
    A, x, _ = system
    Y, lams = A @ np.abs(np.c_[x, x[::-1]]), [0.01, 0.2]
    penalty = sc.L1(weights=rng.uniform(0.5, 2, 100), nonnegative=True)
    apart = [sc.solve(A, y, lam, penalty=penalty, tol=1e-10).x for y, lam in zip(Y.T, lams, strict=True)]
    assert sc.solve(wrap(A), Y, lams, penalty=penalty, tol=1e-10).x == approx(np.transpose(apart), abs=1e-5)


@pytest.mark.parametrize(
    "convert",
    [
        np.int8,
        np.bool,
        np.float32,
        np.ndarray.tolist,
        pd.DataFrame,
        lambda A: np.repeat(A, 2, 1)[:, ::2],
        lambda A: np.broadcast_to(A, A.shape),
    ],
)
def test_any_kind_of_array_gives_the_float64_answer(convert, system):
    A = 1.0 * (system[0] > 0)
    y = A @ system[1]
    assert sc.solve(convert(A), pd.Series(y), 0.1).x == approx(sc.solve(A, y, 0.1).x, abs=1e-9)


def test_shapes_and_untouched_inputs(system):
    A, _, y = system
    before = A.copy(), y.copy()
    assert sc.solve(A, y[:, None], 0.1).x.shape == (100, 1)
    path = sc.solve_path(A, y, [0.01, 0.5, 0.1])
    assert path.x.shape == (100, 3) and path.x[:, 2] == approx(sc.solve(A, y, 0.1).x, abs=1e-6)
    assert np.array_equal(A, before[0]) and np.array_equal(y, before[1])


def test_bad_input_names_the_place(system):
    A, _, y = system
    holed = A.copy()
    holed[3, 8] = np.nan
    for arguments, message in [
        ((holed, y, 1), r"A\[3, 8\] is nan"),
        ((A, np.r_[y[:-1], np.inf], 1), r"y\[39\] is inf"),
        ((A[:0], y[:0], 1), "A is empty"),
        ((A, y[1:], 1), r"y has shape \(39,\)"),
        ((A, y, -1), "lam is -1"),
    ]:
        with pytest.raises(ValueError, match=message):
            sc.solve(*arguments)
    with pytest.raises(ValueError, match=r"weights\[1\] is -1"):
        sc.L1(weights=[1, -1])


@pytest.mark.parametrize("has_adjoint", [True, False])
def test_a_wrong_or_missing_adjoint_is_refused(has_adjoint):
    M = sc.Gaussian(0.5, complex=True).sample(20, rng=0)
    A = LinearOperator(M.shape, M.__matmul__, M.T.__matmul__ if has_adjoint else None, dtype=complex)
    with pytest.raises(ValueError, match="adjoint"):
        sc.solve(A, np.ones(10), 0.1)


def test_a_missed_tolerance_raises_with_the_best_iterate(system, rng):
    A, _, y = system
    with pytest.raises(sc.ConvergenceError) as caught:
        sc.solve(A, y + rng.standard_normal(40), 1e-18, tol=1e-14)
    assert not caught.value.result.certified and caught.value.result.x.shape == (100,)


def test_a_users_penalty_is_certified_only_with_a_conjugate(system):
    class Absolute(sc.Penalty):
        def value(self, x):
            return np.abs(x)

        def prox(self, v, step):
            return np.sign(v) * np.maximum(np.abs(v) - step, 0)

    class Certified(Absolute):
        def conjugate(self, v):
            return np.where(np.abs(v) <= 1, 0, np.inf)

    A, _, y = system
    plain, certified = (sc.solve(A, y, 0.05, penalty=kind()) for kind in (Absolute, Certified))
    assert plain.gap is None and not plain.certified and plain.x == approx(certified.x, abs=1e-3)
    assert certified.certified and lasso_gap(A, y, 0.05, certified.x) <= 1e-6


def test_l0_finds_the_exhaustive_optimum():
    hits = 0
    for rng in map(np.random.default_rng, range(40)):
        A = sc.Gaussian(0.5).sample(20, rng=rng)
        y = A @ sc.Sparse(0.12).sample(20, rng=rng) + 0.1 * rng.standard_normal(10)
        solution, best = sc.solve(A, y, 0.05, penalty="l0"), y @ y / 2
        for size in range(1, int(solution.objective / 0.05) + 1):
            spans = np.linalg.qr(A[:, list(combinations(range(20), size))].swapaxes(0, 1))[0]
            best = min(best, (y @ y - np.sum((y @ spans) ** 2, axis=1).max()) / 2 + 0.05 * size)
        hits += solution.objective <= best + 1e-9
        assert solution.gap is None and "local optimum" in solution.method
    assert hits >= 38


def test_l0_and_automatic_lam_against_the_best_lasso(rng):
    A, x = sc.Gaussian(0.5).sample(2000, rng=rng), sc.Sparse(0.1).sample(2000, rng=rng)
    y = A @ x + 0.1 * rng.standard_normal(1000)
    best = min(error_db(own, x) for own in sc.solve_path(A, y, np.geomspace(0.03, 0.3, 15)).x.T)
    assert error_db(sc.solve(A, y, 0.056, penalty="l0").x, x) < best
    assert error_db(sc.solve(A, y, "auto").x, x) < best + 0.3


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_a_large_batch_keeps_its_order(penalty, rng):
    A, Y, lams = (
        sc.Gaussian(0.3).sample(500, rng=rng),
        rng.standard_normal((150, 140)),
        np.linspace(0.5, 2, 140),
    )
    together = sc.solve(A, Y, lams, penalty=penalty).x
    for column in (0, 69, 70, 139):
        assert together[:, column] == approx(
            sc.solve(A, Y[:, column], lams[column], penalty=penalty).x, abs=1e-4
        )


def test_automatic_lam_looks_past_the_mean_of_masks(photo, rng):
    x, A = photo[::4, ::4], 1.0 * (sc.operators.hadamard(256, 160, rng=rng).toarray() > 0)
    options = {"y": A @ x.ravel() + rng.standard_normal(160), "basis": "haar", "shape": x.shape}
    best = min(error_db(own, x) for own in sc.solve_path(A, lams=np.geomspace(1, 1e4, 12), **options).x.T)
    assert error_db(sc.solve(A, lam="auto", **options).x, x) < best + 0.5


def test_threads_share_an_operator(rng):
    A, Y = sc.operators.hadamard(512, 200, rng=rng), rng.standard_normal((8, 200))
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda y: sc.solve(A, y, 0.5).x, Y))
    assert np.array(together) == approx(np.array([sc.solve(A, y, 0.5).x for y in Y]))


def test_an_interrupt_stops_the_solve_and_leaves_it_usable(system):
    def interrupt(*_):
        raise KeyboardInterrupt

    A, _, y = system
    with pytest.raises(KeyboardInterrupt):
        sc.solve(A, y, 0.01, progress=interrupt)
    assert sc.solve(A, y, 0.01, progress=True).certified


def test_the_fallback_runs_in_other_array_libraries_too(rng):
    A, y = sc.operators.hadamard(128, 64, rng=rng), rng.standard_normal(64)
    solution = sc.solve(A, array_api_strict.asarray(y, device=array_api_strict.Device("device1")), 1e-5)
    assert "Douglas-Rachford" in solution.method
    assert solution.objective == approx(sc.solve(A, y, 1e-5).objective, rel=2e-6)


@pytest.mark.parametrize("kind", ["dense", "batch", "hadamard", "fourier", "dct"])
def test_other_array_libraries_keep_their_device(kind, rng):
    device = array_api_strict.Device("device1")  # it refuses to become a NumPy array, as a GPU's does
    is_dense = kind in ("dense", "batch")
    n = 256 if is_dense else 8200
    A = sc.Gaussian(0.5).sample(n, rng=rng) if is_dense else getattr(sc.operators, kind)(n, n // 2, rng=rng)
    X = np.stack([sc.Sparse(0.1).sample(n, rng=rng) for _ in range(3)], axis=1)
    y = A @ (X if kind == "batch" else X[:, 0])
    moved = array_api_strict.asarray(A, device=device) if is_dense else A
    solution = sc.solve(moved, array_api_strict.asarray(y, device=device), 0.02)
    assert solution.certified and solution.x.device == device
    on_host = np.asarray(solution.x.to_device(array_api_strict.Device("CPU_DEVICE")))
    assert on_host == approx(sc.solve(A, y, 0.02).x, abs=1e-4)
