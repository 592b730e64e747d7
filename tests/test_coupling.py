"""Trajectories of message passing, and spatial coupling."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from judges import error_db
from pytest import approx

import sparsecast as sc


def test_the_trajectory_is_that_of_a_plain_loop_of_message_passing(rng):
    density, n, m, noise_var = 0.15, 3000, 1500, 1e-3
    A = rng.standard_normal((m, n)) / m**0.5
    truth = sc.Sparse(density).fill(rng.random((20, n)).argsort() < density * n, rng)
    y = truth @ A.T + noise_var**0.5 * rng.standard_normal((20, m))
    x, z, errors = 0 * truth, y, [truth.var()]
    for _ in range(15):
        r, tau = x + z @ A, np.mean(z**2, axis=1, keepdims=True)
        odds = (1 - density) / density * np.sqrt(1 + 1 / tau) * np.exp(-(r**2) / (2 * tau * (1 + tau)))
        x = r / (1 + tau) / (1 + odds)
        slope = (1 / (1 + odds) / (1 + tau) + odds * x**2 / tau).sum(axis=1, keepdims=True) / m
        z = y - x @ A.T + slope * z
        errors.append(np.mean((x - truth) ** 2))
    p = sc.predict(sc.Sparse(density), sc.Gaussian(0.5), noise_var=noise_var, estimator="bayes")
    assert 10 * np.log10(errors / p.trajectory[:16]) == approx(0, abs=0.5)
    assert p.trajectory[-1] == approx(p.mse, rel=1e-3)


@pytest.mark.parametrize("estimator", ["l1", "bayes", sc.GroupL1(4), sc.MCP(4)], ids=str)
def test_real_runs_follow_the_trajectory(estimator):
    signal, A = sc.Sparse(0.1, group=4), sc.operators.dct(20_000, 10_000, rng=0)
    found = sc.simulate_trajectory(signal, A, snr_db=25, estimator=estimator, trials=6, rng=0)
    assert 10 * np.log10(found.mse / found.predicted) == approx(0, abs=0.6)
    assert found.predicted[-1] == approx(sc.predict(signal, A, snr_db=25, estimator=estimator).mse, rel=1e-3)


def test_a_trajectory_has_the_shape_of_its_grid_and_falls_to_exact_recovery():
    p = sc.predict(sc.Sparse([[0.1, 0.3]]), sc.Gaussian(0.5), noise_var=0, lam=0)
    assert p.trajectory[0, :, 0] == approx([0.1, 0.3])
    assert p.trajectory[0, :, -1] == approx([0, p.mse[0, 1]], abs=1e-9, rel=0.01)


@settings(max_examples=3)
@given(st.integers(1024, 1100), st.floats(0.1, 1))
def test_the_operator_has_the_variances_that_it_declares(n, rate):
    A = sc.operators.coupled(n, round(rate * n), rng=0)
    sc.operators.check_adjoint(A)
    rows, columns, variances, _ = A.coupling
    squares, declared = A.toarray() ** 2, variances[np.ix_(rows, columns)]
    assert not squares[declared == 0].any() and squares.sum() == approx(n, rel=0.02)
    assert np.bincount(columns, squares.sum(axis=0)) == approx(
        np.bincount(columns, declared.sum(axis=0)), rel=0.05
    )
    assert (2 * A[::-3]).toarray() == approx(2 * A.toarray()[::-3])


def test_coupling_recovers_what_plain_rows_cannot():
    n, m = 4096, 2130
    assert sc.critical_rate(0.4, estimator="bayes", ensemble=sc.Coupled(1)) < 0.47
    assert sc.predict(sc.Sparse(0.4), sc.Gaussian(m / n), noise_var=0, estimator="bayes").mse > 0.05
    A, x = sc.operators.coupled(n, m, rng=0), np.sort(sc.Sparse(0.4).sample(n, rng=0))  # in any order
    assert sc.predict(sc.Sparse(0.4), A, noise_var=0, estimator="bayes").mse == 0
    assert error_db(sc.recover(3 * A, 3 * (A @ x), basis="identity").x, x) < -60


@pytest.mark.parametrize("estimator", ["l1", "bayes"])
def test_the_coupled_theory_holds_in_noise(estimator):
    A = sc.Coupled(0.5).sample(1536, rng=0) if estimator == "l1" else sc.Coupled(0.5)
    p = sc.predict(sc.Sparse(0.05), sc.Coupled(0.5), noise_var=0.003, estimator=estimator)
    lam = p.lam if estimator == "l1" else None
    found = sc.simulate(
        sc.Sparse(0.05), A, 1536, noise_var=0.003, estimator=estimator, lam=lam, trials=12, rng=0
    )
    assert found.nmse_db == approx(p.nmse_db, abs=0.8)


@pytest.mark.parametrize("deviation", [0, 0.002])
def test_a_complex_signal_of_one_phase_travels_too(deviation, rng):
    A, x = sc.operators.coupled(1200, 660, rng=0), (1 + 1j) * sc.Sparse(0.3).sample(1200, rng=0)
    found = sc.recover(A, A @ x + deviation * rng.standard_normal((660, 2)) @ [1, 1j], basis="identity")
    assert error_db(found.x, x) < -40 and found.noise_var == approx(2 * deviation**2, rel=0.5, abs=1e-9)


@pytest.fixture(scope="module")
def noisy():
    A, rng = sc.operators.coupled(2500, 800, rng=22), np.random.default_rng(23)
    x = sc.Sparse(0.1).sample(2500, rng=rng)
    y = A @ x + 0.002 * rng.standard_normal(800)
    return A, x, y, sc.recover(A, y, basis="identity")


def test_clean_coupled_readings_show_their_noise_and_no_fault(noisy):
    _, x, _, clean = noisy
    assert clean.noise_var == approx(4e-6, rel=0.2) and not clean.faults and error_db(clean.x, x) < -40


@pytest.mark.parametrize(("level", "drift", "gain"), [(0.1, 0, 0), (0, 0.1, 0), (0, 0, 0.1)])
def test_the_wave_passes_through_a_drift(noisy, level, drift, gain):
    A, x, y, clean = noisy
    time = np.linspace(0, 1, y.size)
    found = sc.recover(A, y * (1 + gain * time) + level + drift * time, basis="identity")
    assert error_db(found.x, x) < error_db(clean.x, x) + 3 and not found.faults.wild.size


@pytest.mark.parametrize("ranks", [[1150], [350, 550]])
def test_blocks_that_see_few_spikes_or_none_have_no_faults(ranks):
    A, x = sc.operators.coupled(1200, 660, rng=0), np.zeros(1200)
    x[A.places[ranks]] = 1
    found = sc.recover(A, A @ x, basis="identity")
    assert error_db(found.x, x) < -60 and not found.faults


@pytest.mark.parametrize("seed", [5, 8, 9])
def test_a_wave_that_barely_passes_knows_its_error_and_blames_no_reading(seed):
    A, rng = sc.operators.coupled(2048, 1130, rng=seed), np.random.default_rng(seed + 1)
    x = sc.Sparse(0.36).sample(2048, rng=rng)
    found = sc.recover(A, A @ x + 0.001 * rng.standard_normal(1130), basis="identity")
    assert found.nmse_db > error_db(found.x, x) - 3.5 and not found.faults.wild.size


def test_plan_offers_coupling_where_it_pays_and_saves_it(tmp_path):
    offered = sc.plan(sc.Sparse(0.4), 4096).alternatives[0]
    assert isinstance(offered.ensemble, sc.Coupled) and 0.47 < offered.measurements / 4096 < 0.53
    noisy = sc.plan(sc.Sparse(0.1), 4096, target_nmse_db=-15, snr_db=25)
    assert not any(isinstance(own.ensemble, sc.Coupled) for own in noisy.alternatives)


def test_a_coupled_design_opens_whole():
    design = sc.load(Path(__file__).parent / "stored" / "design-2-coupled.npz")
    x, A = sc.Sparse(0.3).sample(design.n, rng=0), design.operator()
    assert isinstance(design.ensemble, sc.Coupled) and design.operator(rng=5).shape == A.shape
    assert error_db(design.solve(A, A @ x).x, x) < -60


def test_too_small_a_problem_is_refused():
    with pytest.raises(ValueError, match="too small to couple"):
        sc.operators.coupled(500, 250)
    with pytest.raises(ValueError, match="too small to couple"):
        sc.simulate(sc.Sparse(0.4), sc.Coupled(0.5), 100, noise_var=0, estimator="bayes")


def test_the_command_gives_trajectories_and_every_threshold(run):
    rows = run("simulate --n 400 --density 0.1 --rate 0.5 --snr-db 20 --trajectory --plot t.png")
    predicted = run("predict --density 0.1 --rate 0.5 --snr-db 20 --trajectory --plot p.png")
    assert [row["predicted_mse"] for row in rows] == [row["mse"] for row in predicted]
    assert rows[-1]["mse"] == approx(predicted[-1]["mse"], rel=0.4) and Path("t.png").exists()
    run("reproduce thresholds")
    table = np.genfromtxt("figures/thresholds.csv", delimiter=",", dtype=str, usecols=-2, skip_header=1)
    assert table.astype(float).max() <= 1
