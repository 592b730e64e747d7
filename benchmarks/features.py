"""The LASSO on what users bring: real features, blurs, tomography and 0/1 masks."""

import numpy as np
import scipy.sparse

import sparsecast as sc

from . import peers
from .harness import GAP, instance, lasso_gap, race
from .page import target
from .solving import race_lasso, race_matrix_free

_TABLES = {
    "diabetes": (2, 3),
    "wine": (2, 3),
    "breast_cancer": (2, 3),
    "digits": (1, 2),
}  # with their degrees


def race_with_intercept(case, X, y, lam):
    """Each package's estimator fits the intercept. The judge takes it out by centring."""
    from scipy.sparse.linalg import LinearOperator

    from sparsecast.sklearn import CertifiedLasso

    def centred(values):
        return values - values.mean(axis=0)

    A = LinearOperator(X.shape, lambda x: centred(X @ x), lambda r: X.T @ centred(r), dtype=float)
    return race(
        case, lambda: CertifiedLasso(lam / len(y)).fit(X, y).coef_, peers.lasso(X, y, lam, intercept=True),
        lambda x: lasso_gap(A, centred(y), lam, x) <= GAP,
    )  # fmt: skip


def table(name, degree, rng):
    """Standardised terms of a random four fifths or more of the rows, and the target."""
    from sklearn import datasets
    from sklearn.preprocessing import PolynomialFeatures, scale

    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    rows = rng.permutation(len(y))[: round(len(y) * rng.uniform(0.8, 1))]
    X = PolynomialFeatures(degree, include_bias=False).fit_transform(X[rows])
    return np.ascontiguousarray(scale(X[:, X.std(axis=0) > 0])), y[rows].astype(float)


@target(1, mean=2, seeds=3)
def real_features(seed):
    """LASSO on real features.

    scikit-learn's bundled tables with polynomial terms, standardised. The seed picks the rows, and λ between
    λ_max / 10 and / 100. With an intercept, ours is `CertifiedLasso`. The peers are those of S1.
    """
    rng = np.random.default_rng(seed)
    for name, degrees in _TABLES.items():
        for degree in degrees:
            X, y = table(name, degree, rng)
            for runner, depth in zip((race_lasso, race_with_intercept), rng.permutation(2), strict=True):
                divisor, has_intercept = (
                    round(10 ** (1 + (depth + rng.random()) / 2)),
                    runner is not race_lasso,
                )
                case = (
                    f"{name} {X.shape[0]} x {X.shape[1]}, λ_max / {divisor}" + ", intercept" * has_intercept
                )
                yield runner(case, X, y if has_intercept else y - y.mean(), np.abs(X.T @ y).max() / divisor)


def blur(rng):
    n, width = int(rng.integers(4000, 16000)), rng.uniform(1.5, 3)
    lags = np.arange(-round(4 * width), round(4 * width) + 1)
    kernel = np.exp(-(lags**2) / (2 * width**2))
    A = scipy.sparse.diags_array(kernel / np.linalg.norm(kernel), offsets=lags, shape=(n, n), format="csc")
    return f"banded deconvolution, n = {n:,}, deviation {width:.1f}", A, instance(A, 0.02, 1e-4, rng), 0.03


def tomography(rng):
    """Parallel rays through a picture of a few bright points, each pixel shared between its two nearest."""
    side = int(rng.integers(64, 112))
    angles, (rows, columns) = side // 5, np.indices((side, side)).reshape(2, -1) - (side - 1) / 2
    turns = np.pi * np.arange(angles)[:, None] / angles
    places = (
        np.cos(turns) * rows + np.sin(turns) * columns + 0.75 * side + 2 * side * np.arange(angles)[:, None]
    )
    rays, shares, pixels = (
        places.astype(int).ravel(),
        (places % 1).ravel(),
        np.tile(np.arange(side**2), angles),
    )
    A = scipy.sparse.csr_array((np.r_[1 - shares, shares], (np.r_[rays, rays + 1], np.r_[pixels, pixels])))
    A = scipy.sparse.csc_array(A[A.sum(axis=1) > 0])
    y = A @ (1.0 * (rng.random(side**2) < 0.03)) + 1 + 0.15 * rng.standard_normal(A.shape[0])
    return f"tomography {A.shape[0]:,} x {side**2:,}, intercept", A, y, 0.001 * len(y)


def masks(rng):
    n = int(rng.integers(8000, 40000))
    design = sc.plan(
        sc.Sparse(0.05), n, target_nmse_db=-20, snr_db=30, patterns="masks", rng=int(rng.integers(99))
    )
    A = design.operator()
    return (
        f"0/1 masks from `plan`, {A.shape[0]:,} x {n:,}",
        A,
        instance(A, 0.05, design.noise_var, rng),
        design.lam,
    )


@target(2, seeds=3)
def instruments(seed):
    """LASSO through a blur, tomography and 0/1 masks.

    Sizes come from the seed. The first two are sparse matrices, with the peers of S1. The masks are
    matrix-free, with the peers of S2.
    """
    rng = np.random.default_rng(seed)
    yield race_lasso(*blur(rng))
    yield race_with_intercept(*tomography(rng))
    yield race_matrix_free(*masks(rng))
