"""The LASSO on correlated features, blurs, sparse matrices with an intercept, and awkward lengths."""

import numpy as np
import pytest
import scipy.fft
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from judges import lasso_gap
from sklearn.datasets import load_wine
from sklearn.linear_model import Lasso
from sklearn.preprocessing import PolynomialFeatures, scale

import sparsecast as sc
from sparsecast.sklearn import CertifiedLasso


def test_correlated_features_go_straight_to_the_working_set(rng):
    X, y = load_wine(return_X_y=True)
    X, y = scale(PolynomialFeatures(3, include_bias=False).fit_transform(X)), y - y.mean()
    for A, method in ((X, "homotopy"), (rng.standard_normal(X.shape), "message passing")):
        lam = np.abs(A.T @ y).max() / (50 if A is X else 3)
        found = sc.solve(A, y, lam)
        assert found.method == method and lasso_gap(A, y, lam, found.x) < 1e-6


@pytest.mark.parametrize(("correlation", "method"), [(0.8, "message passing"), (0.99, "homotopy")])
def test_columns_that_only_resemble_their_neighbours(correlation, method, rng):
    lags = np.abs(np.subtract.outer(np.arange(600), np.arange(600)))
    A = rng.standard_normal((300, 600)) @ np.linalg.cholesky(correlation**lags).T
    y = A @ sc.Sparse(0.1).sample(600, rng=rng)
    lam = np.abs(A.T @ y).max() / 100
    found = sc.solve(A, y, lam)
    assert found.method == method and lasso_gap(A, y, lam, found.x) < 1e-6


@settings(max_examples=5)
@given(st.floats(1.5, 3), st.booleans(), st.integers(0, 99))
def test_a_banded_blur_settles_in_few_sweeps(width, nonnegative, seed):
    lags, rng = np.arange(-12, 13), np.random.default_rng(seed)
    A = scipy.sparse.diags_array(np.exp(-(lags**2) / (2 * width**2)), offsets=lags, shape=(2500, 2500))
    y = A @ np.abs(sc.Sparse(0.02).sample(2500, rng=rng)) + 0.01 * rng.standard_normal(2500)
    found = sc.solve(A, y, 0.1, penalty=sc.L1(nonnegative=nonnegative))
    assert found.iterations < 500 and (nonnegative or lasso_gap(A.toarray(), y, 0.1, found.x) < 1e-6)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_sparse_matrix_with_an_intercept_matches_scikit_learn(is_weighted, rng):
    X = scipy.sparse.random_array((300, 500), density=0.05, rng=rng, format="lil")
    X[:, 0] = 1  # a feature that only repeats the intercept
    X, weights = X.tocsc(), rng.uniform(0.5, 2, 300) if is_weighted else None
    y = X @ sc.Sparse(0.04).sample(500, rng=rng) + 5 + 0.01 * rng.standard_normal(300)
    ours = CertifiedLasso(1e-3, tol=1e-10).fit(X, y, weights)
    theirs = Lasso(1e-3, tol=1e-12, max_iter=10**5).fit(X.toarray(), y, weights)
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-5)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-5)


@pytest.mark.parametrize("n", [4099, 2 * 4099, 2 * 2053, 3 * 4099])
def test_transforms_of_awkward_lengths_match_scipy(n, rng):
    x = rng.standard_normal(n)
    for make, theirs in ((sc.operators.dct, scipy.fft.dct), (sc.operators.fourier, scipy.fft.fft)):
        A = make(n, rows=np.arange(n))
        assert np.allclose(A @ x, theirs(x, norm="ortho")) and np.allclose(A.H @ (A @ x), x)
        assert np.allclose(A.forward(x.astype(np.float32)), A @ x, atol=1e-4)
