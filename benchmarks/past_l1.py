"""Groups, concave costs, trajectories and spatial coupling."""

import itertools
from functools import partial

import numpy as np

import sparsecast as sc

from .accuracy import db, error_db
from .harness import allowance, instance, once, race
from .page import checked, target
from .solving import dense_cases

_COSTS = sc.MCP(3), sc.SCAD(3.7), sc.Lp(0.5)


def groups(seed):
    """The group LASSO, simulated against predicted.

    Gaussian matrices and n = 2,000. With no noise, the share of 24 draws that are exact at 10% either side of
    the threshold. With noise, 192 draws at 20 dB SNR and 1.3 times that rate, at the predicted λ: the
    target is 0.3 dB.
    """
    for size, density in ((2, 0.4), (4, 0.2), (10, 0.2)):
        signal, penalty = sc.Sparse(density, group=size), sc.GroupL1(size)
        threshold, run = (
            sc.critical_rate(signal, estimator=penalty),
            partial(sc.simulate, signal, n=2000, rng=seed),
        )
        below, above = (
            run(
                sc.Gaussian(share * threshold),
                noise_var=0,
                lam=1e-4,
                estimator=penalty,
                trials=24,
                target_nmse_db=-50,
            )
            for share in (0.9, 1.1)
        )
        lasso, bayes = (
            run(sc.Gaussian(1.3 * threshold), snr_db=20, estimator=own, trials=192)
            for own in (penalty, "bayes")
        )
        excess = lasso.nmse_db - lasso.prediction.nmse_db
        yield {
            "group, density": f"{size}, {density}",
            "threshold": f"{threshold:.4f}",
            "exact below, above": f"{below.success_rate:.0%}, {above.success_rate:.0%}",
            "group LASSO (dB)": checked(f"{excess:+.2f}", abs(excess) <= 0.3),
            "Bayes (dB)": f"{bayes.nmse_db - bayes.prediction.nmse_db:+.2f}",
        }


def concave(seed):
    """MCP, SCAD and Lp, simulated less predicted, in decibels.

    Gaussian matrices, n = 2,000, 8 draws and the predicted λ. The rates are 0.8, 1.2 and 1.6 times the
    threshold of message passing, so the first is in the hard region and the second below l1's threshold. The
    target is 1 dB.
    """
    for density, share, snr_db in itertools.product((0.1, 0.3), (0.8, 1.2, 1.6), (20, 40)):
        rate = round(share * sc.critical_rate(density, estimator="bayes"), 2)
        row = {"density": density, "rate": rate, "SNR (dB)": snr_db}
        for cost in _COSTS:
            found = sc.simulate(
                sc.Sparse(density), sc.Gaussian(rate), 2000, snr_db=snr_db, estimator=cost, trials=8, rng=seed
            )
            excess = found.nmse_db - found.prediction.nmse_db
            row[type(cost).__name__] = checked(
                f"{excess:+.2f} at {found.prediction.nmse_db:.1f}", abs(excess) <= 1
            )
        yield row


def trajectories(seed):
    """Message passing's error at each iteration, against state evolution.

    n = 10,000, density 0.15, rate 0.5 and 30 dB SNR. The mean of 48 runs must stay within 0.5 dB.
    """
    matrices = {"Gaussian": sc.Gaussian(0.5), "DCT rows": sc.operators.dct(10_000, 5000, rng=seed)}
    for (name, A), estimator in itertools.product(matrices.items(), ("bayes", "l1")):
        found = sc.simulate_trajectory(
            sc.Sparse(0.15), A, 10_000, snr_db=30, estimator=estimator, trials=48, rng=seed
        )
        worst = np.abs(db(found.mse / found.predicted)).max()
        yield {
            "matrix": name,
            "estimator": estimator,
            "iterations": found.predicted.size - 1,
            "largest difference (dB)": checked(f"{worst:.2f}", worst <= 0.5),
        }


def _exact_draws(make, n, density, rate, draws, rng, **options):
    errors, times = [], []
    for _ in range(draws):
        A, x = make(n, round(rate * n), rng=rng), sc.Sparse(density).sample(n, rng=rng)
        seconds, found = once(partial(sc.recover, A, A @ x, **options))
        errors.append(error_db(found.x, x)), times.append(seconds)
    return int(np.sum(np.array(errors) <= -60)), np.median(times)


def coupling(seed):
    """Exact recovery through coupled operators.

    No noise, and −60 dB counts as exact. At n = 2^17 `recover` has no option, and the rate is 0.1 above the
    l0 limit. The shorter signals show where coupling begins to pay, beside plain DCT rows, with
    `basis="identity"`.
    """
    rng = np.random.default_rng(seed)
    for n, density, rate, draws in [
        (2**17, 0.4, 0.5, 10), (2**17, 0.1, 0.2, 2), (2**17, 0.25, 0.35, 2), (2**17, 0.6, 0.7, 2),
        (2**17, 0.8, 0.9, 2), (1024, 0.4, 0.56, 10), (2048, 0.4, 0.53, 10), (1024, 0.1, 0.21, 10),
        (4096, 0.1, 0.19, 10),
    ]:  # fmt: skip
        is_long, trial = n > 10**5, (n, density, rate, draws, rng)
        exact, seconds = _exact_draws(
            sc.operators.coupled, *trial, **{} if is_long else {"basis": "identity"}
        )
        yield {
            "n": f"{n:,}",
            "density": density,
            "rate": rate,
            "uncoupled threshold": f"{sc.critical_rate(density, estimator='bayes'):.3f}",
            "exact": checked(f"{exact} of {draws}", exact >= 0.9 * draws or not is_long),
            "with plain rows": "" if is_long else _exact_draws(sc.operators.dct, *trial, basis="identity")[0],
            "median time (s)": f"{seconds:.1f}",
        }


def coupling_design():
    """The design of the coupled operator, by its theory.

    Thresholds of message passing with the strength ahead and the seed's size as built in, and with the best
    of a grid of both. Weaker coupling gains a little more only by taking far more iterations.
    """
    for density in (0.05, 0.2, 0.4, 0.6, 0.8):
        threshold = partial(sc.critical_rate, density, estimator="bayes")
        grid = itertools.product((0.05, 0.1, 0.2, 0.4), (1, 1.25, 1.5, 2))
        best, design = min((threshold(ensemble=sc.Coupled(1).replace(_design=own)), own) for own in grid)
        yield {
            "density": density,
            "uncoupled": f"{threshold():.3f}",
            "as built": f"{threshold(ensemble=sc.Coupled(1)):.3f}",
            "best of the grid": f"{best:.3f}, with {design[0]} and {design[1]}",
        }


def _race_concave(case, A, y, cost, lam):
    import skglm
    from skglm import datafits, penalties, solvers

    # skglm divides its loss by m, so it gets columns of norm √m.
    X, scaled = np.asfortranarray(A) * len(y) ** 0.5, y * len(y) ** 0.5
    theirs = (penalties.MCPenalty if isinstance(cost, sc.MCP) else penalties.SCAD)(lam, cost.gamma)

    def fit(tol):
        solver = solvers.AndersonCD(tol=tol, fit_intercept=False, max_iter=1000)
        return skglm.GeneralizedLinearEstimator(datafits.Quadratic(), theirs, solver).fit(X, scaled).coef_

    def objective(x):
        return np.sum((y - A @ x) ** 2) / 2 + theirs.value(x)

    def ours():
        return sc.solve(A, y, lam, penalty=cost).x

    settled = objective(fit(1e-10))
    excess = objective(ours()) / settled - 1
    goal = max(settled, objective(ours())) * (1 + 1e-6)
    peer = {"skglm": (fit, lam * 10.0 ** -np.arange(1, 9, 0.5))}
    result = race(f"{type(cost).__name__}, {case}", ours, peer, lambda x: objective(x) <= goal, allowance(A))
    result.note = checked(f"objective {excess:+.0e}", excess <= 1e-6)
    return result


@target(3)
def concave_speed(seed):
    """MCP and SCAD.

    The cases of S1, at the predicted λ, with γ = 3 and 3.7. skglm stops at its loosest setting that comes
    within 1e-6 of its own final objective, or of ours if that is higher. The note has ours over its, less 1.
    """
    for case, A, ensemble, density, noise_var in dense_cases(seed):
        y = instance(A, density, noise_var, seed + 1)
        for cost in _COSTS[:2]:
            lam = sc.predict(sc.Sparse(density), ensemble, noise_var=noise_var, estimator=cost).lam
            yield _race_concave(case, A, y, cost, lam)
