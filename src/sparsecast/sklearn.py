"""scikit-learn estimators, with its conventions: X is the matrix, and `coef_` is the signal."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from . import checks
from .losses import as_loss
from .operators import Operator, as_operator
from .operators.centred import centred
from .operators.core import Matrix
from .operators.offset import Offset
from .penalties import L1
from .recovery import recover
from .solvers import solve
from .solvers.posing import sample_weights, scaled_rows

__all__ = ["CertifiedLasso", "SparseRecovery"]


def _are_ready(X: Any, y: Any, least_samples: int) -> bool:
    """Whether scikit-learn's conversion would change nothing. It takes as long as a small fit."""
    if not all(type(own) is np.ndarray and own.dtype == float and own.size for own in (X, y)):
        return False
    if (X.ndim, y.ndim) != (2, 1) or not len(X) == len(y) >= least_samples:
        return False
    with np.errstate(all="ignore"):
        return bool(np.isfinite((X @ np.ones(X.shape[1]) + y).sum()))


class _Linear(MultiOutputMixin, RegressorMixin, BaseEstimator):
    fit_intercept: bool

    def _checked(self, X: Any, y: Any, least_samples: int) -> tuple[Any, np.ndarray]:
        least_samples += bool(self.fit_intercept)
        X, y = validate_data(
            self, X, y, skip_check_array=_are_ready(X, y, least_samples), accept_sparse="csc",
            dtype=np.float64, multi_output=True, y_numeric=True, ensure_min_samples=least_samples,
        )  # fmt: skip
        return X, np.asarray(y.toarray() if scipy.sparse.issparse(y) else y, float)

    def _fit_least_squares(
        self,
        A: Operator,
        y: np.ndarray,
        ones: np.ndarray,
        estimate: Callable[[Operator, np.ndarray], np.ndarray],
    ) -> Self:
        """Fit by `estimate`, without the direction `ones` in which an intercept moves the readings."""
        if not self.fit_intercept:
            return self._fitted(estimate(A, y), 0.0)
        offset = Offset(A, ones)
        x = estimate(offset.operator, offset.remove(y.T).T)
        return self._fitted(x, offset.best(y.T, x.T))

    def _fitted(self, x: np.ndarray, intercept: Any) -> Self:
        """As in scikit-learn's `Lasso`, a lone target's coefficients are flat even if it came as a column."""
        self.coef_, self.intercept_ = x.ravel() if x.size == len(x) else x.T, intercept
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return (
            validate_data(self, X, accept_sparse=["csr", "csc"], reset=False) @ self.coef_.T + self.intercept_
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class CertifiedLasso(_Linear):
    """Minimises ‖y − X w‖² / (2 n_samples) + alpha ‖w‖₁, as scikit-learn's `Lasso` does.

    With another `loss`, as in `sparsecast.solve`, the first part is that loss's mean over the samples.
    `alpha="auto"` picks it from the data. `tol` is the relative duality gap, and a fit that misses it raises
    `sparsecast.ConvergenceError`. Fitting sets `coef_`, `intercept_`, `alpha_`, `dual_gap_` and `n_iter_`.
    """

    def __init__(
        self, alpha: float | str = 1.0, *, loss: Any = "squared", fit_intercept: bool = True,
        positive: bool = False, tol: float = 1e-6,
    ) -> None:  # fmt: skip
        self.alpha, self.loss, self.tol = alpha, loss, tol
        self.fit_intercept, self.positive = fit_intercept, positive

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to `y` of shape (n_samples,) or (n_samples, n_targets). Weights act as repeats of a sample."""
        X, y = self._checked(X, y, 1)
        weights = sample_weights(sample_weight, len(y))
        lam = self.alpha if self.alpha == "auto" else checks.number("alpha", self.alpha, 0) * weights.sum()
        if not weights.all():
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        penalty = L1(nonnegative=self.positive)

        def solved(A: Any, y: np.ndarray, **options: Any) -> np.ndarray:
            solution = solve(A, y, lam, loss=self.loss, tol=self.tol, **options)
            self.alpha_, self.n_iter_ = solution.lam / weights.sum(), solution.iterations
            self.dual_gap_ = solution.gap * solution.objective / weights.sum()
            return solution.x

        if as_loss(self.loss).is_squared and len(y) > 1:
            roots = np.sqrt(weights)
            A = as_operator(X) if scipy.sparse.issparse(X) else Matrix(X)  # it has been checked
            A = A if sample_weight is None else scaled_rows(A, roots)
            y, estimate = (y.T * roots).T, partial(solved, penalty=penalty)
            if self.alpha == "auto" or not self.fit_intercept:
                return self._fit_least_squares(A, y, roots, estimate)
            # With no noise to learn, the intercept's reading may stay, and a sparse matrix stays sparse.
            (A, means), level = centred(A, roots), roots @ y / weights.sum()
            x = estimate(A, y - np.multiply.outer(roots, level))
            return self._fitted(x, level - means @ x)
        if not self.fit_intercept:
            return self._fitted(solved(X, y, penalty=penalty, sample_weight=weights), 0.0)
        # Only least squares can project an intercept out. Here it is one more feature, free of cost and sign.
        stack, means = scipy.sparse.hstack, np.zeros(X.shape[1])
        if not scipy.sparse.issparse(X):  # features far from 0 would be all but parallel to it
            A, means = centred(Matrix(X), np.ones(len(y)))
            stack, X = np.hstack, A.matrix
        charged = np.r_[np.ones(X.shape[1]), 0]
        bounds = (np.where(charged, 0, -np.inf), None) if self.positive else None
        x = solved(
            stack([X, np.ones((len(y), 1))]), y, penalty=L1(charged), bounds=bounds, sample_weight=weights
        )
        return self._fitted(x[:-1], x[-1] - means @ x[:-1])


class SparseRecovery(_Linear):
    """`sparsecast.recover` as a regressor: the prior and the noise are learned, so there is nothing to tune.

    Features have no order by default. If they are samples or pixels, pass `basis="auto"`, and `shape` for an
    image. Fitting sets `coef_`, `intercept_`, `noise_var_` and `recovery_`, which has the error bars.
    Samples are no instrument's run, so `faults` are not looked for by default.
    """

    def __init__(
        self, *, basis: str = "identity", shape: Any = None, noise_var: float | None = None,
        fit_intercept: bool = True, positive: bool = False, faults: bool = False,
    ) -> None:  # fmt: skip
        self.basis, self.shape, self.noise_var, self.faults = basis, shape, noise_var, faults
        self.fit_intercept, self.positive = fit_intercept, positive

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to `y` of shape (n_samples,) or (n_samples, n_targets)."""
        X, y = self._checked(X, y, 2)
        return self._fit_least_squares(as_operator(X), y, np.ones(len(y)), self._recovered)

    def _recovered(self, A: Operator, y: np.ndarray) -> np.ndarray:
        self.recovery_ = recover(
            A, y, basis=self.basis, shape=self.shape, noise_var=self.noise_var, nonnegative=self.positive,
            faults=self.faults,
        )  # fmt: skip
        self.noise_var_ = self.recovery_.noise_var
        return self.recovery_.flattened(A.shape[1]).x
