"""A user's penalty, loss, operator and prior, each one file in `extensions/`, in every verb that suits it."""

import ast
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from extensions.berhu import Berhu
from extensions.periodic import Periodic
from extensions.pinball import Pinball
from extensions.scrambled import ScrambledHartley
from judges import error_db, noisy
from pytest import approx
from sklearn.linear_model import QuantileRegressor

import sparsecast as sc
from sparsecast.sklearn import CertifiedLasso

ROOT = Path(__file__).parent


def berhu(x):
    return cp.sum(cp.abs(x) + cp.square(cp.pos(cp.abs(x) - 1)) / 2)


def least(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), constraints).solve(cp.CLARABEL)


def test_extensions_use_public_names_only():
    for file in (ROOT / "extensions").glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            assert not (isinstance(node, ast.ImportFrom) and "sparsecast" in node.module)
            assert not (isinstance(node, ast.Attribute) and node.attr[0] == "_" and node.attr != "__init__")


def test_no_solver_outside_the_lassos_folder_asks_a_penaltys_class():
    for file in (Path(sc.__file__).parent / "solvers").glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "type"):
                assert not any(word in ast.unparse(node.args[0]) for word in ("penalty", "cost")), file.name


def test_a_penalty_in_solve(system):
    A, _, y = system
    x = cp.Variable(100)
    fit, variation = cp.sum_squares(A @ x - y) / 2, cp.norm1(cp.diff(x))
    for options, expected in [
        ({"lam": 0.05}, least(fit + 0.05 * berhu(x))),
        ({"lam": 0}, least(berhu(x), A @ x == y)),
        ({"residual": 0.3}, least(berhu(x), cp.norm(A @ x - y) <= 0.3)),
        ({"lam": 0.5, "loss": "absolute"}, least(cp.norm1(A @ x - y) + 0.5 * berhu(x))),
        ({"lam": 0.05, "bounds": (-1, 1.2)}, least(fit + 0.05 * berhu(x), x >= -1, x <= 1.2)),
        ({"lam": 0.05, "penalty": 2 * Berhu() + sc.TV()}, least(fit + 0.05 * (2 * berhu(x) + variation))),
    ]:
        solution = sc.solve(A, y, **{"penalty": Berhu()} | options)
        assert solution.certified and solution.objective == approx(expected, rel=3e-6), options
    path = sc.solve_path(A, y, [0.5, 0.05], penalty=Berhu())
    assert path.objective[1] == approx(least(fit + 0.05 * berhu(x)), rel=3e-6)


def test_a_penalty_in_predict_simulate_and_plan():
    signal = sc.Sparse(0.1)
    run = sc.simulate(signal, sc.RowOrthogonal(0.5), 512, noise_var=0.01, estimator=Berhu(), trials=32, rng=0)
    assert run.mse == approx(run.prediction.mse, rel=0.15)
    design = sc.plan(signal, 2048, target_nmse_db=-12, snr_db=30, estimator=Berhu())
    x = signal.sample(2048, rng=1)
    A = design.operator()
    assert error_db(design.solve(A, A @ x).x, x) < -12


def test_a_loss_in_solve_and_scikit_learn(rng):
    X, weights = rng.standard_normal((60, 10)), rng.uniform(0.5, 2, 60)
    y, x = X[:, 0] + 2 + rng.standard_normal(60), cp.Variable(10)
    loss = weights @ cp.maximum(0.8 * (y - X @ x), -0.2 * (y - X @ x))
    path = sc.solve_path(X, y, [3, 0.5], loss=Pinball(0.8), sample_weight=weights, penalty=sc.GroupL1(2))
    groups = cp.sum(cp.norm(cp.reshape(x, (5, 2), order="C"), axis=1))
    assert path.certified and path.objective == approx(
        [least(loss + lam * groups) for lam in (3, 0.5)], rel=3e-6
    )
    ours, theirs = CertifiedLasso(0.03, loss=Pinball(0.8)), QuantileRegressor(quantile=0.8, alpha=0.03)
    assert ours.fit(X, y).predict(X) == approx(theirs.fit(X, y).predict(X), abs=1e-3)


@pytest.mark.filterwarnings("ignore::sparsecast.TooFewReadingsWarning")
def test_an_operator_in_every_verb(rng):
    A, signal = ScrambledHartley(1024, 512, rng), sc.Sparse(0.1)
    x = signal.sample(1024, rng=rng)
    y = A @ x + 0.1 * rng.standard_normal(512)
    for options in ({}, {"penalty": Berhu()}, {"penalty": "tv", "shape": (32, 32)}):
        assert sc.solve(A, y, 0.1, **options).objective == approx(
            sc.solve(A.toarray(), y, 0.1, **options).objective, rel=2e-6
        )
    predicted = sc.predict(signal, A, noise_var=0.01)
    assert predicted.mse == approx(sc.predict(signal, sc.RowOrthogonal(0.5), noise_var=0.01).mse, rel=0.02)
    assert sc.simulate(signal, A, noise_var=0.01, trials=32, rng=0).mse == approx(predicted.mse, rel=0.1)
    assert error_db(sc.recover(A, y).x, x) < error_db(sc.solve(A, y, predicted.lam).x, x)


@pytest.mark.filterwarnings("ignore::sparsecast.TooFewReadingsWarning")
def test_a_prior_in_recover_through_a_random_matrix_and_across_a_gap(rng):
    x = np.tile(rng.standard_normal(30), 20)
    for A in (sc.Gaussian(0.1).sample(600, rng=rng), sc.operators.sampling(np.arange(600) < 200)):
        y = noisy(A @ x, 30, rng)
        found = sc.recover(A, y, denoiser=Periodic(30))
        assert found.basis == "periodic" and error_db(found.x, x) < -20
        assert error_db(sc.recover(A, y, basis="local").x, x) > -20
