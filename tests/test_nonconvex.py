"""Non-convex costs: what `solve` reaches, and what `predict` says that it reaches."""

import numpy as np
import pytest
from judges import error_db

import sparsecast as sc


class MinimaxConcave(sc.Penalty):
    """A user's own MCP, which is flat beyond 0.3."""

    def value(self, x):
        size = np.minimum(np.abs(x), 0.3)
        return size - size**2 / 0.6

    def prox(self, v, step):
        firm = np.sign(v) * np.maximum(np.abs(v) - step, 0) / np.maximum(1 - step / 0.3, 1e-12)
        hard = v * (np.abs(v) > np.sqrt(0.3 * step))
        return np.where(step < 0.3, np.where(np.abs(v) > 0.3, v, firm), hard)


def solved_db(density, rate, noise_var, penalty, lam, n=1000, draws=3):
    """The median error of `solve` through Gaussian matrices."""
    errors = []
    for rng in map(np.random.default_rng, range(draws)):
        A = sc.Gaussian(rate).sample(n, rng=rng)
        x = sc.Sparse(density).fill(rng.permutation(n) < density * n, rng)
        y = A @ x + noise_var**0.5 * rng.standard_normal(len(A))
        errors.append(error_db(sc.solve(A, y, lam, penalty=penalty).x, x))
    return np.median(errors)


@pytest.mark.parametrize("penalty", ["l0", MinimaxConcave()], ids=["l0", "MCP"])
def test_solve_reaches_the_prediction_far_below_the_l1_threshold(penalty):
    p = sc.predict(sc.Sparse(0.2), sc.Gaussian(0.4), snr_db=40, estimator=penalty)
    assert p.nmse_db < -35
    assert solved_db(0.2, 0.4, p.noise_var, penalty, p.lam) == pytest.approx(p.nmse_db, abs=1.5)


@pytest.mark.parametrize("penalty", ["l0", MinimaxConcave()], ids=["l0", "MCP"])
def test_exact_readings_give_the_signal_below_the_l1_threshold(penalty):
    assert solved_db(0.2, 0.44, 0, penalty, 0, n=400) < -100


@pytest.mark.parametrize("penalty", ["l0", MinimaxConcave()], ids=["l0", "MCP"])
def test_below_the_threshold_of_message_passing_the_optimum_is_not_promised(penalty):
    setting = {"signal": sc.Sparse(0.2), "ensemble": sc.Gaussian(0.3), "snr_db": 40, "estimator": penalty}
    p = sc.predict(**setting)
    assert p.optimal_mse < 0.002 * p.power
    assert solved_db(0.2, 0.3, p.noise_var, penalty, p.lam, n=600) == pytest.approx(p.nmse_db, abs=1.5)
    assert solved_db(0.2, 0.3, p.noise_var, penalty, p.optimal_lam, n=600, draws=1) > -10
    with pytest.raises(sc.NotCoveredError, match="out of reach"):
        sc.predict(**setting, lam=p.optimal_lam)
    grid = sc.predict(**setting, lam=[p.optimal_lam])
    assert np.isnan(grid.mse[0])
    assert not grid.stable[0]
    assert grid.optimal_mse[0] == pytest.approx(p.optimal_mse)


def test_a_figure_among_unlike_local_minima_is_refused():
    # The solver ends near -15 dB here, and the replica-symmetric figure is -11.
    assert solved_db(0.4, 0.8, 0.005, "l0", 0.03, n=500) < -13
    with pytest.raises(sc.NotCoveredError, match="local minima"):
        sc.predict(sc.Sparse(0.4), sc.Gaussian(0.8), noise_var=0.005, estimator="l0", lam=0.03)


def test_exact_recovery_by_l0_is_promised_from_the_threshold_of_message_passing():
    p = sc.predict(sc.Sparse(0.2), sc.Gaussian([0.3, 0.44]), noise_var=0, lam=0, estimator="l0")
    assert p.optimal_mse.tolist() == [0, 0]
    assert np.isnan(p.mse[0])
    assert p.mse[1] == 0
