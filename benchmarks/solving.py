"""`solve` against its peers."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from itertools import count

import numpy as np
import scipy.sparse

import sparsecast as sc

from . import peers
from .harness import GAP, Result, allowance, instance, lasso_gap, median_time, once, optimal_lam, race
from .page import target


def race_lasso(case, A, y, lam):
    def passes(x):
        return lasso_gap(A, y, lam, x) <= GAP

    limit = None if scipy.sparse.issparse(A) else allowance(A)
    return race(case, lambda: sc.solve(A, y, lam).x, peers.lasso(A, y, lam), passes, limit)


def race_matrix_free(case, A, y, lam):
    def passes(x):
        return lasso_gap(A, y, lam, x) <= GAP

    rivals = peers.lasso_matrix_free(A, y, lam, sc.solve(A, y, lam, tol=1e-10).x)
    # The judge's dual point comes from x alone, so it may ask for more than our own certificate does.
    tol = next((own for own in (GAP, GAP / 10) if passes(sc.solve(A, y, lam, tol=own).x)), GAP / 100)
    return race(case, lambda: sc.solve(A, y, lam, tol=tol).x, rivals, passes, allowance(A))


def dense_cases(seed):
    """Each one's name, matrix, ensemble, density and noise. The seed moves each size by up to a fifth."""
    rng = np.random.default_rng(seed)
    for kind, m, n, density, noise_var in [
        (sc.Gaussian, 256, 512, 0.1, 1e-3),
        (sc.Gaussian, 2048, 4096, 0.1, 1e-3),
        (sc.Gaussian, 2048, 4096, 0.2, 1e-2),
        (sc.Gaussian, 1024, 2048, 0.18, 1e-4),
        (sc.Gaussian, 1000, 10000, 0.01, 1e-3),
        (sc.RowOrthogonal, 2048, 4096, 0.2, 1e-2),
        (partial(sc.Geometric, kappa=5), 2048, 4096, 0.15, 1e-3),
    ]:
        ensemble, n = kind(m / n), round(n * 1.2 ** rng.uniform(-1, 1))
        A = ensemble.sample(n, rng=seed)
        case = f"{type(ensemble).__name__} {len(A)} x {n}, density {density}, noise {noise_var:g}"
        yield case, A, ensemble, density, noise_var


@target(1, mean=12, seeds=3)
def dense(seed):
    """Dense LASSO.

    The peers are scikit-learn, skglm, celer and adelie.
    """
    for case, A, ensemble, density, noise_var in dense_cases(seed):
        y, lam = instance(A, density, noise_var, seed + 1), optimal_lam(ensemble, density, noise_var)
        yield race_lasso(case, A, y, lam)


_DCT_SETTINGS = (0.5, 0.1, 1e-3), (0.25, 0.03, 1e-3), (0.5, 0.2, 1e-2), (0.1, 0.015, 1e-3), (0.5, 0.18, 1e-4)


def _race_dct(sizes, seed):
    for n, (rate, density, noise_var) in zip(sizes, _DCT_SETTINGS, strict=False):
        A = sc.operators.dct(n, round(rate * n), rng=seed)
        y, lam = (
            instance(A, density, noise_var, seed + 1),
            optimal_lam(sc.RowOrthogonal(rate), density, noise_var),
        )
        yield race_matrix_free(f"n = {n:,}, rate {rate}, density {density}, noise {noise_var:g}", A, y, lam)


def _falling_sizes(largest, stretches, seed):
    """One from each of so many stretches down to 20,000, so that the hardest cases are the shortest."""
    return largest * (2e4 / largest) ** (
        (np.arange(stretches) + np.random.default_rng(seed).random(stretches)) / stretches
    )


@target(1, mean=15, seeds=3)
def matrix_free(seed):
    """Subsampled DCT.

    The seed draws n between 20,000 and a million, in whole thousands. The peers are PyLops' FISTA, told its
    step, and spgl1, told the solution's l1 norm. They use our own operator, and an oracle stops them as soon
    as they reach the gap.
    """
    yield from _race_dct([round(own / 1000) * 1000 for own in _falling_sizes(1e6, 5, seed)], seed)


@target(1, mean=8, seeds=3)
def prime(seed):
    """Subsampled DCT of a prime length.

    As S2, with n between 20,000 and 200,000.
    """
    starts = _falling_sizes(2e5, 5, seed).astype(int).tolist()
    yield from _race_dct([next(n for n in count(at) if np.all(n % np.arange(2, 500))) for at in starts], seed)


@target(10)
def batch(seed):
    """Many signals through one matrix.

    Density 0.1 and noise variance 0.001. The peer has a precomputed Gram matrix.
    """
    A, lam = sc.Gaussian(0.5).sample(512, rng=seed), optimal_lam(sc.Gaussian(0.5), 0.1, 1e-3)
    Y = instance(A, 0.1, 1e-3, seed + 1, signals=1000)
    yield race(
        "1,000 signals, 256 x 512", lambda: sc.solve(A, Y, lam).x, peers.lasso_batch(A, Y, lam),
        lambda X: lasso_gap(A, Y, lam, X) <= GAP, allowance(A, 1000),
    )  # fmt: skip


@target(5)
def basis_pursuit(seed):
    """Basis pursuit, to 1e-8 of x.

    The peers are `lars_path`, spgl1 and HiGHS. Ours is certified too.
    """
    for n, nonzeros in [(512, 70), (2048, 300)]:
        A, rng, x = sc.Gaussian(0.5).sample(n, rng=seed), np.random.default_rng(seed + 1), np.zeros(n)
        x[rng.choice(n, nonzeros, replace=False)] = rng.standard_normal(nonzeros)
        yield _race_recovery(f"{n // 2} x {n}, {nonzeros} non-zeros", A, x)


def _race_recovery(case, A, truth):
    y = A @ truth
    return race(
        case, lambda: sc.solve(A, y, 0).x, peers.basis_pursuit(A, y),
        lambda x: np.linalg.norm(x - truth) <= 1e-8 * np.linalg.norm(truth), allowance(A),
    )  # fmt: skip


@target(3)
def path(seed):
    """A path of λ, down to the optimal one.

    Density 0.1 and noise variance 0.001. The peers are those of S1.
    """
    A = sc.Gaussian(0.5).sample(2048, rng=seed)
    y = instance(A, 0.1, 1e-3, seed + 1)
    lams = np.geomspace(np.abs(A.T @ y).max(), optimal_lam(sc.Gaussian(0.5), 0.1, 1e-3), 50)
    yield race(
        "50 values, 1024 x 2048", lambda: sc.solve_path(A, y, lams).x, peers.lasso_path(A, y, lams),
        lambda X: lasso_gap(A, y, lams, X) <= GAP, allowance(A, 50),
    )  # fmt: skip


def variation_race(seed):
    """The race of row S6, with its operator and readings. λ is near the one of least error."""
    import pywt

    image = pywt.data.camera().reshape(256, 2, 256, 2).mean(axis=(1, 3)) / 255
    A, noise = sc.operators.hadamard(image.size, image.size // 4, rng=seed), np.sqrt(4e-3 * image.var())
    y = A @ image.ravel() + noise * np.random.default_rng(seed + 1).standard_normal(A.shape[0])
    problem = A, y, 0.3 * noise, image.shape
    objective = partial(peers.variation_objective, *problem)
    ours = partial(sc.solve, *problem[:3], penalty="tv", shape=image.shape)
    goal = objective(ours().x) * (1 + 1e-4)

    def iterations_needed(balance):
        history = []
        peers.primal_dual_variation(*problem, 1000, balance, lambda x: history.append(objective(x)))
        return np.argmax(np.r_[history, 0] <= goal) + 1, balance

    setting = min(iterations_needed(balance) for balance in (0.3, 1, 3, 10))
    rival = {"PyProximal": (lambda best: peers.primal_dual_variation(*problem, *best), [setting])}
    result = race(
        "256 x 256, Hadamard at rate 0.25",
        lambda: ours(tol=1e-4).x,
        rival,
        lambda x: objective(x) <= goal,
        allowance(A),
    )
    return result, A, y


@target(6, seeds=3)
def variation(seed):
    """Total variation, to 1e-4 of the best objective.

    PyProximal's primal-dual method gets its best ratio of steps and is stopped by an oracle. We stop on our
    own gap.
    """
    yield variation_race(seed)[0]


@target(1)
def hostile(seed):
    """Matrices that are hostile to message passing.

    1024 x 2048 unless stated, with the peers of S1.
    """
    rng, (m, n) = np.random.default_rng(seed), (1024, 2048)
    gaussian = rng.standard_normal((m, n))
    chained = gaussian.copy()
    for j in range(1, n):
        chained[:, j] = 0.9 * chained[:, j - 1] + np.sqrt(0.19) * gaussian[:, j]
    matrices = {
        "neighbouring columns correlated at 0.9": chained,
        "all columns correlated at 0.9": np.sqrt(0.1) * gaussian + np.sqrt(0.9) * rng.standard_normal((m, 1)),
        "0/1 entries": 1.0 * (gaussian > 0),
        "sparse 4096 x 8192, 1% filled": scipy.sparse.random_array(
            (4 * m, 4 * n), density=0.01, format="csc", rng=rng, data_sampler=rng.standard_normal
        ),
        "tall 4096 x 1024": rng.standard_normal((4 * m, m)),
    }
    for case, A in matrices.items():
        A = A * np.sqrt(A.shape[1] / (A * A).sum())
        lam = optimal_lam(sc.Gaussian(A.shape[0] / A.shape[1]), 0.1, 1e-3)
        yield race_lasso(case, A, instance(A, 0.1, 1e-3, rng), lam)
    A = gaussian / np.sqrt(m)
    y = instance(A, 0.1, 1e-3, rng)
    yield race_lasso("λ = λ_max / 2", A, y, np.abs(A.T @ y).max() / 2)


_SET_UP = """
import numpy as np
r = np.random.default_rng({})
A = r.standard_normal((256, 512)) / 16
y = A @ (r.standard_normal(512) * (r.random(512) < 0.1)) + 0.001**0.5 * r.standard_normal(256)
"""
_OURS = "import sparsecast; sparsecast.solve(A, y, 0.0256)"
_THEIRS = "from {} import Lasso; Lasso(1e-4, fit_intercept=False, tol=1e-8).fit(A, y)"


def python(code, **environment):
    return lambda: subprocess.run(
        [sys.executable, "-c", code], check=True, env=os.environ | environment, capture_output=True
    )


@target(1)
def start_up(seed):
    """A fresh process, with the kernel cache warm."""
    ours, theirs = (
        python(_SET_UP.format(seed) + code) for code in (_OURS, _THEIRS.format("sklearn.linear_model"))
    )
    ours(), theirs()
    yield Result(
        "import and one 256 x 512 solve", median_time(ours, 5), {"scikit-learn": median_time(theirs, 5)}
    )


@target(1)
def cold_start(seed):
    """The first run after installation."""

    def uncompiled(code):
        with tempfile.TemporaryDirectory() as cache:
            return once(python(_SET_UP.format(seed) + code, NUMBA_CACHE_DIR=cache))[0]

    yield Result(
        "first solve, nothing compiled", uncompiled(_OURS), {"skglm": uncompiled(_THEIRS.format("skglm"))}
    )
    usage = python("import sys; from sparsecast.cli import main; sys.argv[1:] = ['--help']; main()")
    yield Result(
        "`sparsecast --help`",
        median_time(usage),
        {"importing scikit-learn": median_time(python("import sklearn.linear_model"))},
        target=2,
        note="target 2x",
    )
