"""`predict`, `simulate`, `recover` and `plan` against what one would do without them."""

from functools import partial

import numpy as np
from scipy.stats import ortho_group
from threadpoolctl import threadpool_limits

import sparsecast as sc

from . import by_hand, peers, solving
from .harness import GAP, Result, instance, lasso_gap, median_time, once, peak_memory
from .page import target


@target(20)
def prediction(seed):
    """`predict` on 100,000 points.

    Rates 0.05 to 1, densities 0.005 to 0.5, noise variances 1e-8 to 1 and λ 1e-5 to 3. Times are for one
    point. The peer solves the Gaussian equations through SciPy's `fsolve` on 3,000 of the points.
    """
    rng, count = np.random.default_rng(seed), 100_000
    rate, density = rng.uniform(0.05, 1, count), rng.uniform(0.005, 0.5, count)
    noise_var, lam = 10 ** rng.uniform(-8, 0, count), 10 ** rng.uniform(-5, np.log10(3), count)
    points = np.c_[rate, density, noise_var, lam][:3000].tolist()
    spent, errors = once(lambda: [by_hand.lasso_error(*point) for point in points])
    peer, plain = {f"fsolve ({np.isnan(errors).mean():.0%} fail)": spent / len(points)}, sc.Sparse(density)
    for signal, ensemble in [
        (plain, sc.Gaussian(rate)), (plain, sc.RowOrthogonal(rate)), (plain, sc.TOrthogonal(2)),
        (plain, sc.Geometric(rate, 5)), (plain, sc.RotationallyInvariant(rate, [1, 2, 4])),
    ]:  # fmt: skip

        def run(signal=signal, ensemble=ensemble):
            return sc.predict(signal, ensemble, noise_var=noise_var, lam=lam).mse

        note = f"{np.isnan(run()).sum()} fail"
        yield Result(
            type(ensemble).__name__, median_time(run) / count, peer, memory=peak_memory(run), note=note
        )
    one = median_time(lambda: sc.predict(sc.Sparse(0.1), sc.Gaussian(0.5), noise_var=0.01))
    yield Result(
        "one point at its optimal λ",
        one,
        {"100 fsolve calls": 100 * spent / len(points)},
        target=1,
        note="target 1x",
    )


@target(300)
def transition(seed):
    """`simulate_critical_rate` at density 0.5.

    Times are for one trial. The peer removes rows one by one with HiGHS, and its time is halved for two
    cores.
    """
    rng = np.random.default_rng(seed)

    def by_highs(n):
        A, x = rng.standard_normal((n, n)), np.r_[rng.standard_normal(n // 2), np.zeros(n // 2)]
        return next(
            (m for m in range(n - 1, 0, -1) if np.abs(peers.highs(A[:m], A[:m] @ x) - x).max() > 1e-6), 0
        )

    for n in (10, 20, 30):
        ours = median_time(lambda n=n: sc.simulate_critical_rate(0.5, n, trials=200_000, rng=seed)) / 200_000
        theirs = once(lambda n=n: [by_highs(n) for _ in range(200)])[0] / 200 / 2
        yield Result(f"n = {n}", ours, {"HiGHS": theirs})


@target(20)
def simulation(seed):
    """`simulate` with row-orthogonal matrices.

    The setting of the ensembles paper's Figure 3. Times are to a standard error of 1% of the mean. The peer
    is `ortho_group` with scikit-learn on one thread, at the loosest tolerance that passes the judge, and its
    time is halved for two cores.
    """
    signal = sc.Blocks([sc.Sparse(0.4), sc.Sparse(0)])

    def haar(n, rng):
        return ortho_group.rvs(n, random_state=rng)[: n // 2] * 2**0.5

    for n, trials in ((80, (100_000, 2000)), (400, (20_000, 400))):
        yield race_simulation(f"n = {n}", signal, sc.RowOrthogonal(0.5), n, 10**-1.2, trials, seed, haar)


def race_simulation(case, signal, ensemble, n, noise_var, trials, seed, sampler=None):
    """`trials` is ours and the peer's. Both times are scaled to a standard error of 1%."""
    from sklearn.linear_model import Lasso

    rng, lam = np.random.default_rng(seed), sc.predict(signal, ensemble, noise_var=noise_var).lam

    def trial(tol, judged=False):
        A, x = np.asfortranarray((sampler or ensemble.sample)(n, rng=rng)), signal.sample(n, rng=rng)
        y = A @ x + noise_var**0.5 * rng.standard_normal(len(A))
        found = Lasso(lam / len(y), fit_intercept=False, tol=tol, max_iter=10**5).fit(A, y).coef_
        return lasso_gap(A, y, lam, found) <= GAP if judged else np.mean((found - x) ** 2)

    with threadpool_limits(1):
        tol = next(tol for tol in peers.TOLERANCES if all(trial(tol, True) for _ in range(20)))
        spent, errors = once(lambda: [trial(tol) for _ in range(trials[1])])
    theirs = spent / trials[1] / 2 * np.var(errors) / (0.01 * np.mean(errors)) ** 2
    simulate = partial(sc.simulate, signal, ensemble, n, noise_var=noise_var, trials=trials[0])
    runs = [once(partial(simulate, rng=own)) for own in range(seed, seed + 3)]
    ours = np.median([spent * (run.mse_stderr / (0.01 * run.mse)) ** 2 for spent, run in runs])
    return Result(case, ours, {"scikit-learn": theirs})


def race_cross_validation(m, n, seed):
    from sklearn.linear_model import LassoCV

    A = sc.Gaussian(m / n).sample(n, rng=seed)
    y, X = instance(A, 0.1, 1e-3, seed + 1), np.asfortranarray(A)
    # The folds already fill the cores. Leaving the block also undoes any limit that their threads left on.
    with threadpool_limits(1):
        rivals = {
            "scikit-learn's LassoCV": median_time(lambda: LassoCV(fit_intercept=False, n_jobs=-1).fit(X, y)),
            "celer's cross-validation": median_time(lambda: peers.celer_cross_validation(X, y)),
        }
    ours = median_time(lambda: sc.recover(A, y))
    return Result(f"`recover`, dense {m} x {n}", ours, rivals, memory=peak_memory(lambda: sc.recover(A, y)))


def recovery(seed):
    """`recover`, with no hints but the shape.

    The peers run with their defaults, a fold to a core. celer's `LassoCV` does not start under scikit-learn
    1.9, so the same folds and values of λ go through its `celer_path`. The image is that of S6, with
    PyProximal set as there.
    """
    dense = race_cross_validation(1024, 2048, seed)
    dense.target, dense.note = 5, "target 5x"
    yield dense
    race, A, y = solving.variation_race(seed)
    ours = median_time(lambda: sc.recover(A, y, shape=(256, 256)))
    five = {"five PyProximal solves": 5 * race.peers["PyProximal"]}
    yield Result("`recover`, 256 x 256 image", ours, five, target=1, note="target 1x")


@target(20)
def planning(seed):
    """`plan` from theory.

    Density 0.1, −20 dB at 30 dB SNR. The peer bisects with our own `simulate`, down to 1% of m, with the
    1,000 trials a step that give the success rate to one point, as the plan's own draws do.
    """
    signal, goal = sc.Sparse(0.1), {"target_nmse_db": -20, "snr_db": 30}

    def bisect(n):
        low, high = 1, n
        while high - low > max(1, 0.01 * high):
            m = (low + high) // 2
            passes = (
                sc.simulate(signal, sc.RowOrthogonal(m / n), n, trials=1000, rng=seed, **goal).success_rate
                >= 0.9
            )
            low, high = (low, m) if passes else (m, high)
        return high

    for n in (128, 512, 1024):
        spent, m = once(lambda n=n: bisect(n))
        note = f"m = {sc.plan(signal, n, **goal).measurements} against {m}"
        yield Result(
            f"n = {n}", median_time(lambda n=n: sc.plan(signal, n, **goal)), {"bisection": spent}, note=note
        )
