"""How close each verb comes to the truth, on synthetic signals."""

from itertools import combinations

import numpy as np
import scipy.stats

import sparsecast as sc

ENSEMBLES = [
    sc.Gaussian(0.5), sc.RowOrthogonal(0.5), sc.TOrthogonal(2), sc.Geometric(0.5, 3),
    sc.RotationallyInvariant(0.5, [1, 4]),
]  # fmt: skip


def db(ratio):
    return 10 * np.log10(ratio)


def error_db(estimate, truth):
    return db(np.mean(np.abs(estimate.ravel() - truth.ravel()) ** 2) / truth.var())


def draw(A, signal, noise_var, rng):
    x = signal.sample(A.shape[1], rng=rng)
    return x, A @ x + noise_var**0.5 * rng.standard_normal(A.shape[0])


def theory(seed):
    """Simulation against prediction.

    n = 2,000, density 0.1, noise variance 0.01 and the optimal λ, over 192 trials.
    """
    signal, halves = sc.Sparse(0.1), sc.Blocks([sc.Sparse(0.2), sc.Sparse(0.02)])
    cases = [(signal, ensemble, "l1") for ensemble in [*ENSEMBLES, sc.Rademacher(0.5), sc.Gaussian(1.5)]]
    cases += [(signal, sc.Gaussian(0.5), own) for own in ("l2", sc.ElasticNet(0.8), "bayes")]
    cases += [(sc.Sparse(0.1, scipy.stats.expon()), sc.Gaussian(0.5), sc.L1(nonnegative=True))]
    cases += [(halves, sc.TOrthogonal(2), own) for own in ("l1", sc.L1([1, 2]), "bayes")]
    cases += [(sc.Sparse(0.1, complex=True), sc.Gaussian(0.3, complex=True), own) for own in ("l1", "bayes")]
    for own_signal, ensemble, estimator in cases:
        run = sc.simulate(
            own_signal, ensemble, 2000, noise_var=0.01, estimator=estimator, trials=192, rng=seed
        )
        difference, stderr = run.mse_db - run.prediction.mse_db, 4.343 * run.mse_stderr / run.mse
        yield {
            "signal": own_signal,
            "ensemble": ensemble,
            "estimator": estimator,
            "predicted (dB)": f"{run.prediction.mse_db:.2f}",
            "simulated − predicted": f"{difference:+.2f} ± {stderr:.2f}",
        }


def thresholds(seed):
    """Extrapolated thresholds.

    `simulate_critical_rate` at density 0.5 and n = 12 to 60, with 20,000 trials each, and a quadratic in 1/n.
    The theory says 0.8313 for all.
    """
    sizes, rng = [12, 16, 20, 28, 40, 60], np.random.default_rng(seed)
    cases = [(None, ensemble) for ensemble in ENSEMBLES if ensemble.blocks == 1]
    for law, ensemble in [*cases, ([-1, 1], ENSEMBLES[0]), (scipy.stats.expon(), ENSEMBLES[1])]:
        signal = sc.Sparse(0.5, law)
        runs = [
            sc.simulate_critical_rate(signal, n, ensemble=ensemble, trials=20_000, rng=rng) for n in sizes
        ]
        fit = sc.extrapolate(sizes, [run.rate for run in runs], [run.stderr for run in runs])
        yield {
            "signal": signal,
            "ensemble": type(ensemble).__name__,
            "threshold": f"{fit.limit:.4f} ± {fit.stderr:.4f}",
        }


def subset_search(seed):
    """l0 against exhaustive search.

    Gaussian 10 x 20, density 0.15, noise variance 0.01, 300 draws.
    """
    rng = np.random.default_rng(seed)
    for lam in (0.02, 0.05):
        hits = 0
        for _ in range(300):
            A = sc.Gaussian(0.5).sample(20, rng=rng)
            y = draw(A, sc.Sparse(0.15), 0.01, rng)[1]
            found, best = sc.solve(A, y, lam, penalty="l0").objective, y @ y / 2
            for size in range(1, min(int(found / lam), 10) + 1):
                spans = np.linalg.qr(A[:, list(combinations(range(20), size))].swapaxes(0, 1))[0]
                best = min(best, (y @ y - np.sum((y @ spans) ** 2, axis=1).max()) / 2 + lam * size)
            hits += found <= best + 1e-9
        yield {"λ": lam, "finds the optimum": f"{hits / 300:.1%}"}


def sparse_recovery(seed):
    """`recover` on sparse signals.

    n = 2,000, with no hints. The density is 0.1, or that which puts the rate 0.05 above the Bayes threshold.
    Errors and noise are medians over 50 draws; coverage and width are means. The width is relative to 3.92√τ.
    """
    rng, tight = np.random.default_rng(seed), round(sc.critical_density(0.45, estimator="bayes"), 3)
    for ensemble in ENSEMBLES:
        for density, noise_var in ((0.1, 1e-2), (0.1, 1e-4), (tight, 1e-4)):
            signal, rows = sc.Sparse(density), []
            bayes = sc.predict(signal, ensemble, noise_var=noise_var, estimator="bayes")
            for index in range(50):
                if index % 10 == 0:
                    A = ensemble.sample(2000, rng=rng)
                x, y = draw(A, signal, noise_var, rng)
                found = sc.recover(A, y)
                (low, high), mse = found.interval(0.95), np.mean((found.x - x) ** 2)
                covered, width = (
                    (low <= x) & (x <= high),
                    np.mean(high - low) / bayes.effective_noise_var**0.5,
                )
                failed = mse > 4 * bayes.mse
                silent = failed and not found.too_few_readings and found.mse < mse / 2
                rows.append(
                    [
                        db(mse / bayes.mse),
                        db(found.mse / mse),
                        found.noise_var / noise_var,
                        covered.mean(),
                        covered[x != 0].mean(),
                        width / 3.92,
                        failed,
                        silent,
                    ]
                )
            (error, estimate, noise), means = np.median(rows, axis=0)[:3], np.mean(rows, axis=0)[3:]
            yield {
                "ensemble": type(ensemble).__name__,
                "density": density,
                "noise": f"{noise_var:g}",
                "over Bayes (dB)": f"{error:+.2f}",
                "estimate (dB)": f"{estimate:+.2f}",
                "noise ratio": f"{noise:.2f}",
                "covers all, non-zeros": f"{means[0]:.1%}, {means[1]:.1%}",
                "width": f"{means[2]:.2f}",
                "6 dB failures, silent": f"{50 * means[3]:.0f}, {50 * means[4]:.0f}",
            }


def automatic_lam(seed):
    """`solve(A, y, "auto")` against each draw's best λ.

    The mean loss over 20 draws, with Gaussian matrices.
    """
    rng = np.random.default_rng(seed)
    for m, n, density, noise_var in (
        (40, 100, 0.05, 1e-3),
        (250, 500, 0.1, 1e-2),
        (500, 2000, 0.03, 1e-3),
        (1000, 2000, 0.15, 1e-4),
    ):
        losses, centre = [], sc.predict(sc.Sparse(density), sc.Gaussian(m / n), noise_var=noise_var).lam
        for _ in range(20):
            A = sc.Gaussian(m / n).sample(n, rng=rng)
            x, y = draw(A, sc.Sparse(density), noise_var, rng)
            best = min(
                error_db(own, x)
                for own in sc.solve_path(A, y, centre * np.geomspace(0.1, 5, 30), tol=1e-4).x.T
            )
            losses.append(error_db(sc.solve(A, y, "auto").x, x) - best)
        yield {
            "matrix": f"{m} x {n}",
            "density": density,
            "noise": f"{noise_var:g}",
            "loss (dB)": f"{np.mean(losses):.2f}",
        }


def plans(seed):
    """Plans at confidence 0.9.

    The share of 300 fresh draws that meet the target, with the design's own operators and solve. If 1/1.1 of
    the measurements reach less than 90%, the plan is within 10% of the least. That column has 2^15 / n
    draws, and at least 16.
    """
    rng, halves = np.random.default_rng(seed), sc.Blocks([sc.Sparse(0.4), sc.Sparse(0)])
    cases = [
        (sc.Sparse(0.1), n, goal)
        for n in (128, 1024, 4096)
        for goal in ({}, {"target_nmse_db": -20, "snr_db": 30})
    ]
    cases += [(sc.Sparse(0.05), 512, {"target_nmse_db": -10, "snr_db": 12}), (halves, 256, {})]
    cases += [(sc.Sparse(0.2), 2048, {"target_nmse_db": -13, "noise_var": 0.005})]
    for signal, n, goal in cases:
        design, shares = sc.plan(signal, n, **goal), []
        for m in (design.measurements, int(design.measurements / 1.1)):
            noise_var, met = design.noise_var * (design.measurements / m if "snr_db" in goal else 1), []
            lam = sc.predict(sc.Sparse(signal.density), sc.RowOrthogonal(m / n), noise_var=noise_var).lam
            for _ in range(300 if m == design.measurements else max(16, 2**15 // n)):
                A = sc.operators.t_orthogonal(n, design.ensemble.blocks, m=m, rng=rng)
                A = design.operator(rng) if m == design.measurements else A
                x, y = draw(A, signal, noise_var, rng)
                found = (
                    design.solve(A, y)
                    if m == design.measurements
                    else sc.solve(A, y, lam, penalty=design.penalty)
                )
                met.append(
                    np.sum((found.x - x) ** 2) <= 10 ** (goal.get("target_nmse_db", -80) / 10) * (x @ x)
                )
            shares.append(f"{np.mean(met):.0%}")
        yield {
            "signal": signal,
            "n": n,
            "target": ", ".join(f"{name} {value}" for name, value in goal.items()) or "exact",
            "m": design.measurements,
            "success": shares[0],
            "at m / 1.1": shares[1],
        }
