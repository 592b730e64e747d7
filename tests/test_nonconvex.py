"""Non-convex costs: what `solve` reaches, and what `predict` says that it reaches."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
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


BUILT_IN = [sc.MCP(3), sc.SCAD(3.7), sc.Lp(0.5)]


def cost(penalty, lam, size):
    """λ c(x), as the papers write it."""
    if isinstance(penalty, sc.Lp):
        return lam * size**penalty.p
    gamma = penalty.gamma
    if isinstance(penalty, sc.MCP):
        return np.where(size < gamma * lam, lam * size - size**2 / (2 * gamma), gamma * lam**2 / 2)
    middle = (2 * gamma * lam * size - size**2 - lam**2) / (2 * (gamma - 1))
    return np.where(size < lam, lam * size, np.where(size < gamma * lam, middle, (gamma + 1) * lam**2 / 2))


@given(st.sampled_from([*BUILT_IN, sc.Lp(0.1), sc.Lp(0.9)]), st.floats(0.1, 2), st.floats(0.05, 9))
def test_the_proximal_map_is_the_global_minimiser(penalty, lam, step):
    v, grid = np.linspace(-12, 12, 97), np.linspace(-12, 12, 4801)[:, None]
    x = penalty.at(lam).prox(v, np.array(step * lam))
    least = np.min((grid - v) ** 2 / 2 + step * cost(penalty, lam, np.abs(grid)), axis=0)
    assert np.all((x - v) ** 2 / 2 + step * cost(penalty, lam, np.abs(x)) <= least + 1e-9)
    assert lam * penalty.at(lam).value(v) == pytest.approx(cost(penalty, lam, np.abs(v)))


@pytest.mark.parametrize("penalty", BUILT_IN, ids=repr)
@pytest.mark.parametrize(("density", "rate"), [(0.1, 0.5), (0.2, 0.3)], ids=["easy", "hard"])
def test_solve_reaches_the_prediction_for_the_built_in_costs(penalty, density, rate):
    p = sc.predict(sc.Sparse(density), sc.Gaussian(rate), snr_db=30, estimator=penalty)
    assert solved_db(density, rate, p.noise_var, penalty, p.lam, n=600) == pytest.approx(p.nmse_db, abs=1.3)
    assert p.stable == (not isinstance(penalty, sc.Lp))  # a jump is never stable


@pytest.mark.parametrize("penalty", BUILT_IN, ids=repr)
@pytest.mark.parametrize("kind", ["random", "correlated"])
def test_a_solve_is_a_stationary_point_and_says_no_more(penalty, kind, rng):
    A = rng.standard_normal((100, 200))
    A = A if kind == "random" else A + 2 * np.roll(A, 1, axis=1) + 2 * np.roll(A, 2, axis=1) + 3
    A *= rng.uniform(0.8, 1.25, 200) / np.linalg.norm(A, axis=0)
    y, lams = (
        A @ sc.Sparse(0.05).sample(200, rng=rng) + 0.01 * rng.standard_normal(100),
        np.array([0.02, 0.05]),
    )
    found = sc.solve_path(A, y, lams, penalty=penalty)
    assert "stationary point" in found.method and not found.certified and found.gap is None
    sizes, pull = np.abs(found.x), A.T @ (y[:, None] - A @ found.x)
    slopes = (cost(penalty, lams, sizes * (1 + 1e-6)) - cost(penalty, lams, sizes)) / (1e-6 * sizes + 1e-300)
    assert (pull * np.sign(found.x))[sizes > 0] == pytest.approx(slopes[sizes > 0], abs=1e-5)
    assert isinstance(penalty, sc.Lp) or np.all(np.abs(pull) <= lams * (1 + 1e-4))
    misfit = np.sum((y[:, None] - A @ found.x) ** 2, axis=0) / 2
    assert found.objective == pytest.approx(misfit + cost(penalty, lams, sizes).sum(axis=0))


@pytest.mark.parametrize("penalty", BUILT_IN, ids=repr)
def test_the_end_of_the_continuation_is_exact_below_the_l1_threshold(penalty):
    assert sc.critical_rate(0.2, estimator=penalty) < 0.44 < sc.critical_rate(0.2)
    assert sc.predict(sc.Sparse(0.2), sc.Gaussian(0.44), noise_var=0, lam=0, estimator=penalty).mse == 0
    assert solved_db(0.2, 0.44, 0, penalty, 0, n=400, draws=1) < -100


def test_the_scale_of_a_matrix_changes_what_gamma_means(rng):
    A, signal = 1.5 * sc.operators.dct(4000, 2000, rng=0), sc.Sparse(0.1)
    found = sc.simulate(signal, A, snr_db=15, estimator=sc.MCP(3), lam=0.5, trials=4, rng=0)
    assert found.nmse_db == pytest.approx(found.prediction.nmse_db, abs=0.5)


@pytest.mark.parametrize(
    "make",
    [lambda: sc.MCP(1), lambda: sc.SCAD(2), lambda: sc.Lp(0), lambda: sc.Lp(1), lambda: sc.MCP(np.nan)],
)
def test_a_parameter_out_of_range_is_refused(make):
    with pytest.raises(ValueError, match=r"^(gamma|p)\b"):
        make()


def test_the_command_takes_the_costs(run, system):
    A, x, y = system
    np.save("A.npy", A), np.save("y.npy", y)
    assert run("solve A.npy y.npy --penalty mcp:3 --lam 0.05")["x"] == pytest.approx(x, abs=1e-5)
    expected = sc.predict(sc.Sparse(0.1), sc.Gaussian(0.5), snr_db=20, estimator=sc.SCAD(4), lam=0.1).mse
    assert run("predict --density 0.1 --rate 0.5 --snr-db 20 --estimator scad:4 --lam 0.1")["mse"] == expected
    assert "between 0 and 1" in run("solve A.npy y.npy --penalty lp:2 --lam 0.05", 2)


def test_where_message_passing_swings_a_descent_reaches_the_same_minimum(rng):
    signal, ensemble = sc.Sparse(0.2), sc.Gaussian(0.5)
    A, x = ensemble.sample(1000, rng=0), signal.sample(1000, rng=1)
    y, lam = A @ x + 0.1 * rng.standard_normal(500), 0.22
    found = sc.solve(A, y, lam, penalty=sc.MCP(3))
    assert "coordinate descent" in found.method and "Bayes" not in found.method
    assert found.objective <= 1.001 * sc.solve(A, y, lam, penalty=sc.MCP(3), x0=x).objective


def test_a_descent_from_far_off_is_left_for_the_bayes_start():
    A, x = sc.Gaussian(0.25).sample(2000, rng=1), sc.Sparse(0.1).sample(2000, rng=51)
    y = A @ x + 0.1 * np.std(A @ x) * np.random.default_rng(100).standard_normal(500)
    lam = sc.predict(sc.Sparse(0.1), sc.Gaussian(0.25), snr_db=20, estimator=sc.MCP(3)).lam
    assert "Bayes" in sc.solve(A, y, lam, penalty=sc.MCP(3)).method


@pytest.mark.parametrize("penalty", [sc.MCP(3), sc.Lp(0.5)])
def test_a_robust_fit_needs_no_start_among_wild_readings(penalty):
    rng = np.random.default_rng(0)
    A, x = sc.Gaussian(0.5).sample(300, rng=rng), sc.Sparse(0.08).sample(300, rng=rng)
    y = A @ x + 0.01 * rng.standard_normal(150)
    y[::15] += 20 * rng.standard_normal(10)
    lam = 0.03 if penalty.is_folded else 0.005
    found = sc.solve(A, y, lam, penalty=penalty, loss=sc.HuberLoss(0.02))
    assert np.sum((found.x - x) ** 2) < 1e-2 * (x @ x)


def test_a_wide_swing_does_not_end_in_a_poor_minimum():
    """Just above the threshold, in noise, a descent from where message passing stops is 10 dB worse."""
    cost, ensemble, signal = sc.MCP(3), sc.Gaussian(0.25), sc.Sparse(0.1)
    p = sc.predict(signal, ensemble, snr_db=20, estimator=cost)
    errors = []
    for seed in range(6):
        A, x = ensemble.sample(1200, rng=seed), signal.sample(1200, rng=seed + 50)
        y = A @ x + p.noise_var**0.5 * np.random.default_rng(seed + 99).standard_normal(300)
        errors.append(np.mean((sc.solve(A, y, p.lam, penalty=cost).x - x) ** 2) / x.var())
    assert 10 * np.log10(np.median(errors)) < p.nmse_db + 3
