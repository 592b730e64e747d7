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
