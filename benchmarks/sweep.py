"""Every public function and subcommand, on sizes and kinds that no other row uses."""

import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import sparsecast as sc

from .harness import GAP, instance, lasso_gap, median_time, optimal_lam, race
from .page import seconds, target
from .peers import TOLERANCES
from .solving import python, race_lasso, race_matrix_free
from .verbs import race_cross_validation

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


def _problem(A, seed, complex=False):
    return A, instance(A, 0.12, 3e-3, seed + 1, complex=complex), optimal_lam(sc.Gaussian(0.5), 0.12, 3e-3)


@target(1)
def against_peers(seed):
    """Odd sizes, layouts, penalties and ensembles.

    Rates near 0.5, density 0.12 and noise variance 0.003. Penalties other than plain l1 must come within 1e-6
    of the best objective.
    """
    for m, n in SIZES:
        A, y, lam = _problem(sc.Gaussian(m / n).sample(n, rng=seed), seed)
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
            f"l1, {type(ensemble).__name__} 503 x 1006", *_problem(ensemble.sample(1006, rng=seed), seed)
        )
    for m, n in SIZES[:2]:
        A = sc.operators.as_operator(sc.Gaussian(m / n, complex=True).sample(n, rng=seed))
        yield race_matrix_free(f"l1, complex {m} x {n}", *_problem(A, seed, complex=True))
    for kind in ("dct", "hadamard", "fourier"):
        for n in (127, 10_007, 100_003):
            A = getattr(sc.operators, kind)(n, n // 2, rng=seed)
            yield race_matrix_free(f"l1, {kind}, n = {n:,}", *_problem(A, seed, complex=A.is_complex))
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

    peer = {"spgl1": (lambda tol: spgl1.spg_bpdn(A, y, bound, opt_tol=tol, iter_lim=10**5)[0], TOLERANCES)}
    yield race(f"residual form, {size}", lambda: sc.solve(A, y, residual=bound).x, peer, is_near)


def _library_peers(seed):
    from sklearn.linear_model import Lasso

    from sparsecast.sklearn import CertifiedLasso

    A, y, lam = _problem(sc.Gaussian(0.5).sample(1006, rng=seed), seed)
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


def _beside_floor(case, run, floor_name, floor):
    ours, least = median_time(run), median_time(floor)
    times = f"{ours / least:.1f}x" + " **missed**" * (ours > 5 * least)
    return {
        "case": case,
        "sparsecast": seconds(ours),
        "floor": f"{floor_name}, {seconds(least)}",
        "over the floor": times,
    }


def against_floors(seed):
    """Functions that have no peer.

    Each stands beside the work that it cannot do without. The target is at most 5 times that floor.
    """
    import scipy.fft
    from scipy.special import erfc

    rng = np.random.default_rng(seed)

    def products(A, count):
        x = np.ones(A.shape[1])
        return f"{count} products with A and Aᴴ", lambda: [A.H @ (A @ x) for _ in range(count)]

    for n in (10_007, 100_003):
        A, y, lam = _problem(sc.operators.dct(n, n // 2, rng=seed), seed)
        steps = np.cumsum(sc.Sparse(0.02).sample(n, rng=seed))
        for name, operator, readings, options in [
            ("l0", A, y, {"penalty": "l0"}),
            (
                "total variation to 1e-4",
                A,
                A @ steps + 0.05 * rng.standard_normal(n // 2),
                {"penalty": "tv", "tol": 1e-4},
            ),
            ("l1, T-orthogonal", *_problem(sc.operators.t_orthogonal(n - 1, 2, rng=seed), seed)[:2], {}),
            ("l1, geometric", *_problem(sc.operators.geometric(n, n // 2, 3, rng=seed), seed)[:2], {}),
        ]:
            run = partial(sc.solve, operator, readings, lam, **options)
            yield _beside_floor(
                f"{name}, n = {n:,}", run, *products(sc.operators.as_operator(operator), run().iterations)
            )
        yield _beside_floor(f"`recover`, sparse, n = {n:,}", partial(sc.recover, A, y), *products(A, 40))
        for kind in ("dct", "hadamard", "fourier"):
            operator, x = getattr(sc.operators, kind)(n, n // 2, rng=seed), rng.standard_normal(n)
            yield _beside_floor(
                f"`{kind}` applied, n = {n:,}",
                partial(operator.matvec, x),
                "an FFT",
                partial(scipy.fft.fft, x + 0j),
            )
    densities = np.linspace(0.01, 0.3, 2000)
    for estimator, lam, count in (
        ("l2", 0.1, 100),
        ("l0", 0.3, 500),
        (sc.ElasticNet(0.8), 0.1, 100),
        ("l1", None, 5000),
        ("bayes", None, 50_000),
    ):
        name = f"`predict`, {estimator}{', optimal λ' * (estimator == 'l1')}, 2,000 points"
        run = partial(
            sc.predict,
            sc.Sparse(densities),
            sc.RowOrthogonal(0.5),
            noise_var=0.01,
            estimator=estimator,
            lam=lam,
        )
        yield _beside_floor(
            name,
            run,
            f"{count:,} erfc calls a point",
            lambda count=count: [erfc(densities) for _ in range(count)],
        )
    yield _beside_floor(
        "`critical_rate`, 2,000 points",
        partial(sc.critical_rate, densities),
        "500 erfc calls a point",
        lambda: [erfc(densities) for _ in range(500)],
    )
    for m, n in SIZES[1:]:
        entries = partial(rng.standard_normal, (n, m))
        yield _beside_floor(
            f"`Gaussian.sample`, n = {n}", partial(sc.Gaussian(m / n).sample, n), "its draws", entries
        )
        yield _beside_floor(
            f"`RowOrthogonal.sample`, n = {n}",
            partial(sc.RowOrthogonal(m / n).sample, n),
            "a QR",
            partial(np.linalg.qr, entries()),
        )
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "A.csv")
            sc.files.write(path, entries().T)
            yield _beside_floor(
                f"`files.read`, {m} x {n} CSV",
                partial(sc.files.read, path),
                "`loadtxt`",
                partial(np.loadtxt, path, delimiter=","),
            )


def commands(seed):
    """Each subcommand in a fresh process.

    The floor is starting Python and importing NumPy and SciPy's operators. The matrix is 503 x 1009.
    """
    with tempfile.TemporaryDirectory() as folder:
        A, y, _ = _problem(sc.Gaussian(503 / 1009).sample(1009, rng=seed), seed)
        sc.files.write(Path(folder, "A.npy"), A)
        sc.files.write(Path(folder, "y.csv"), y)
        sc.files.write(Path(folder, "x.csv"), sc.Sparse(0.1).sample(1009, rng=seed))
        for line in [
            "predict --density 0.1 --rate 0.5 --snr-db 20",
            "plan --density 0.1 --n 1009 --target-nmse-db -20 --snr-db 30 --out d.npz",
            "measure d.npz x.csv --out readings.csv",
            "solve A.npy y.csv --lam 0.05",
            "recover A.npy y.csv",
            "simulate --n 101 --density 0.1 --rate 0.5 --snr-db 20",
            "reproduce lp-2a",
        ]:
            run = partial(
                subprocess.run,
                [sys.executable, "-m", "sparsecast", *shlex.split(line)],
                cwd=folder,
                check=True,
                capture_output=True,
            )
            yield _beside_floor(f"`{line.split()[0]}`", run, "imports", python("import scipy.sparse.linalg"))
