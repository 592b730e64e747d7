"""The functions that have a peer, on sizes and kinds that no other row uses."""

import os
from contextlib import contextmanager
from functools import partial

import numpy as np
from scipy.optimize import minimize_scalar
from threadpoolctl import threadpool_limits

import sparsecast as sc

from . import by_hand, peers
from .harness import GAP, Result, instance, lasso_gap, median_time, once, optimal_lam, race
from .page import target
from .peers import TOLERANCES
from .solving import race_lasso, race_matrix_free
from .verbs import race_cross_validation, race_simulation

SIZES = ((31, 67), (503, 1009), (1601, 3203))


@contextmanager
def one_core():
    everyone = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(everyone)})
    try:
        with threadpool_limits(1):
            yield
    finally:
        os.sched_setaffinity(0, everyone)


def problem(A, seed, complex=False):
    return A, instance(A, 0.12, 3e-3, seed + 1, complex=complex), optimal_lam(sc.Gaussian(0.5), 0.12, 3e-3)


@target(1)
def against_peers(seed):
    """Odd sizes, layouts, penalties and ensembles.

    Rates near 0.5, density 0.12 and noise variance 0.003. Penalties other than plain l1 must come within 1e-6
    of the best objective.
    """
    for m, n in SIZES:
        A, y, lam = problem(sc.Gaussian(m / n).sample(n, rng=seed), seed)
        yield race_lasso(f"l1, {m} x {n}", A, y, lam)
        yield race_lasso(f"l1, {m} x {n}, column-major", np.asfortranarray(A), y, lam)
        with one_core():
            result = race_lasso(f"l1, {m} x {n}, one core", A, y, lam)
        yield result
        yield from _other_penalties(A, y, lam)
    for ensemble in (
        sc.Rademacher(0.5),
        sc.RowOrthogonal(0.5),
        sc.TOrthogonal(2),
        sc.Geometric(0.5, 3),
        sc.RotationallyInvariant(0.5, [1, 9]),
    ):
        yield race_lasso(
            f"l1, {type(ensemble).__name__} 503 x 1006", *problem(ensemble.sample(1006, rng=seed), seed)
        )
    for m, n in SIZES[:2]:
        A = sc.operators.as_operator(sc.Gaussian(m / n, complex=True).sample(n, rng=seed))
        yield race_matrix_free(f"l1, complex {m} x {n}", *problem(A, seed, complex=True))
    for kind in ("dct", "hadamard", "fourier"):
        for n in (127, 10_007, 100_003):
            A = getattr(sc.operators, kind)(n, n // 2, rng=seed)
            yield race_matrix_free(f"l1, {kind}, n = {n:,}", *problem(A, seed, complex=A.is_complex))
    for m, n in SIZES[:2]:
        yield race_cross_validation(m, n, seed)
    yield from _library_peers(seed)


def _other_penalties(A, y, lam):
    import spgl1
    from sklearn.linear_model import ElasticNet, Ridge

    X, size = np.asfortranarray(A), "{} x {}".format(*A.shape)

    def by_coordinates(**options):
        kind = partial(ElasticNet, lam / len(y), fit_intercept=False, max_iter=10**6, copy_X=False, **options)
        return lambda tol: kind(tol=tol).fit(X, y).coef_

    for name, penalty, peer in [
        ("elastic net", sc.ElasticNet(0.8), by_coordinates(l1_ratio=0.8)),
        ("non-negative l1", sc.L1(nonnegative=True), by_coordinates(l1_ratio=1, positive=True)),
        ("ridge", sc.L2(), lambda _: Ridge(lam, fit_intercept=False).fit(X, y).coef_),
    ]:
        ours = partial(sc.solve, A, y, lam, penalty=penalty)

        def passes(x, penalty=penalty, best=ours(tol=1e-10).objective):  # noqa: B008
            return np.sum((y - A @ x) ** 2) / 2 + lam * penalty.value(x).sum() <= best * (1 + GAP)

        yield race(
            f"{name}, {size}", lambda ours=ours: ours().x, {"scikit-learn": (peer, TOLERANCES)}, passes
        )
    bound = (3e-3 * len(y)) ** 0.5
    best = sc.solve(A, y, residual=bound, tol=1e-9).objective

    def is_near(x):
        return np.abs(x).sum() <= best * (1 + 2 * GAP) and np.linalg.norm(
            y - A @ x
        ) <= bound + GAP * np.linalg.norm(y)

    spg = partial(spgl1.spg_bpdn, peers.for_spgl1(A), y, bound, iter_lim=10**5)
    peer = {"spgl1": (lambda tol: spg(opt_tol=tol)[0], TOLERANCES)}
    yield race(f"residual form, {size}", lambda: sc.solve(A, y, residual=bound).x, peer, is_near)


def _library_peers(seed):
    from sklearn.linear_model import Lasso

    from sparsecast.sklearn import CertifiedLasso

    A, y, lam = problem(sc.Gaussian(0.5).sample(1006, rng=seed), seed)
    options = {"alpha": lam / len(y), "fit_intercept": False}
    peer = {
        "scikit-learn": (lambda tol: Lasso(tol=tol, max_iter=10**6, **options).fit(A, y).coef_, TOLERANCES)
    }
    yield race(
        "`CertifiedLasso`, 503 x 1006",
        lambda: CertifiedLasso(**options).fit(A, y).coef_,
        peer,
        lambda x: lasso_gap(A, y, lam, x) <= GAP,
    )
    lams = np.geomspace(np.abs(A.T @ y).max() / 2, lam, 13)
    yield race(
        "`solve_path`, 13 values, 503 x 1006", lambda: sc.solve_path(A, y, lams).x,
        peers.lasso_path(A, y, lams), lambda X: lasso_gap(A, y, lams, X) <= GAP,
    )  # fmt: skip


@target(1)
def other_verbs(seed):
    """`predict`, the thresholds, `simulate` and `plan` on other inputs.

    The theory's peers are what one would write with SciPy, a point at a time: closed forms for l1, and
    otherwise state evolution on 201 Gauss-Hermite nodes, which is far less accurate than ours. Those times
    are for one point. `simulate` is as in S10. A plan's peer is a single `simulate` of 1,000 trials at its
    answer, timed on 100.
    """
    for count in (1, 2003, 20_011):
        yield from _theory(count)
    for ensemble, n, trials in [
        (sc.Gaussian(31 / 67), 67, (20_000, 1000)),
        (sc.Gaussian(503 / 1009), 1009, (1000, 60)),
        (sc.Geometric(0.5, 3), 302, (3000, 200)),
    ]:
        case = f"`simulate`, {type(ensemble).__name__}, n = {n}"
        yield race_simulation(case, sc.Sparse(0.12), ensemble, n, 3e-3, trials, seed)
    yield _weights()
    yield from _plans(seed)


def _weights():
    setting = sc.Blocks([sc.Sparse(0.3), sc.Sparse(0.03)]), sc.RowOrthogonal(0.45)

    def error(log_ratio):
        return sc.predict(*setting, snr_db=25, estimator=sc.L1([1, np.exp(log_ratio)])).mse

    search = median_time(lambda: minimize_scalar(error, bounds=(-3, 3), method="bounded"))
    ours = median_time(lambda: sc.optimal_weights(*setting, snr_db=25))
    return Result("`optimal_weights`, two blocks", ours, {"a search over `predict`": search})


def _theory(count):
    densities, ensemble = np.linspace(0.12, 0.02, count), sc.Gaussian(0.45)

    def beside(name, ours, theirs):
        some = densities[:: -(-count // 50)].tolist()
        peer = median_time(lambda: [theirs(density) for density in some], 0.3) / len(some)
        return Result(
            f"{name}, {count:,} point{'s' * (count > 1)}", median_time(ours, 0.3) / count, {"by hand": peer}
        )

    def predict(estimator, lam):
        return partial(
            sc.predict, sc.Sparse(densities), ensemble, noise_var=3e-3, estimator=estimator, lam=lam
        )

    yield beside("`predict`, l1", predict("l1", 0.05), lambda own: by_hand.lasso_error(0.45, own, 3e-3, 0.05))
    best = partial(by_hand.least_lasso_error, 0.45, noise_var=3e-3)
    yield beside("`predict`, l1 at its optimal λ", predict("l1", None), best)
    for name, penalty in [("l2", sc.L2()), ("l0", sc.L0()), ("elastic net", sc.ElasticNet(0.8))]:

        def evolve(density, prox=penalty.prox):
            return by_hand.error(lambda r, step, _: prox(r, np.array(step)), 0.45, density, 3e-3, 0.1)

        yield beside(f"`predict`, {name}", predict(penalty, 0.1), evolve)
    yield beside(
        "`predict`, Bayes", predict("bayes", None),
        lambda density: by_hand.error(by_hand.posterior_mean(density), 0.45, density, 3e-3, 0),
    )  # fmt: skip
    yield beside("`critical_rate`", partial(sc.critical_rate, densities), by_hand.critical_rate)
    yield beside("`critical_density`", partial(sc.critical_density, densities), by_hand.critical_density)


def _plans(seed):
    goal, sparse = {"target_nmse_db": -20, "snr_db": 30}, sc.Sparse(0.12)

    def beside(case, ours, signal, n, m):
        ensemble = sc.RowOrthogonal(m / n, complex=signal.complex)
        check = once(partial(sc.simulate, signal, ensemble, n, trials=100, rng=seed, **goal))[0]
        return Result(f"{case}, n = {n:,}", median_time(ours), {"one `simulate`": 10 * check})

    for name, signal, n in [
        ("real", sparse, 307),
        ("real", sparse, 1009),
        ("complex", sc.Sparse(0.12, complex=True), 307),
        ("two blocks", sc.Blocks([sc.Sparse(0.3), sc.Sparse(0.03)]), 614),
    ]:
        plan = partial(sc.plan, signal, n, **goal)
        yield beside(f"`plan`, {name}", plan, signal, n, plan().measurements)
    yield beside(
        "`max_noise`", partial(sc.max_noise, sparse, 1009, 503, target_nmse_db=-20), sparse, 1009, 503
    )
    yield beside("`max_density`", partial(sc.max_density, 1009, 503, **goal), sparse, 1009, 503)
