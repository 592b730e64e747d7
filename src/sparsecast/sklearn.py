"""scikit-learn estimators, with its conventions: X is the matrix, and `coef_` is the signal."""

from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from . import checks
from .operators import as_operator
from .operators.core import Product
from .operators.pieces import Complement
from .penalties import L1
from .recovery import recover
from .solvers import solve

__all__ = ["CertifiedLasso", "SparseRecovery"]

_MAX_DENSIFIED = 2**22


class _Linear(MultiOutputMixin, RegressorMixin, BaseEstimator):
    fit_intercept: bool

    def _coefficients(self, A: Any, y: np.ndarray, samples: int) -> np.ndarray:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to `y` of shape (n_samples,) or (n_samples, n_targets)."""
        X, y = validate_data(
            self, X, y, accept_sparse="csc", dtype=np.float64, multi_output=True, y_numeric=True,
            ensure_min_samples=self._least_samples(),
        )  # fmt: skip
        y = np.asarray(y.toarray() if scipy.sparse.issparse(y) else y, float)
        A, readings = _without_intercept(X, y) if self.fit_intercept else (X, y)
        self.coef_ = self._coefficients(A, readings, len(y)).T
        self.intercept_ = (y - X @ self.coef_.T).mean(axis=0) if self.fit_intercept else 0.0
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return (
            validate_data(self, X, accept_sparse=["csr", "csc"], reset=False) @ self.coef_.T + self.intercept_
        )

    def _least_samples(self) -> int:
        return 1 + bool(self.fit_intercept)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class CertifiedLasso(_Linear):
    """Minimises ‖y − X w‖² / (2 n_samples) + alpha ‖w‖₁, as scikit-learn's `Lasso` does.

    `alpha="auto"` picks it from the data. `tol` is the relative duality gap, and a fit that misses it raises
    `sparsecast.ConvergenceError`. Fitting sets `coef_`, `intercept_`, `alpha_`, `dual_gap_` and `n_iter_`.
    """

    def __init__(
        self,
        alpha: float | str = 1.0,
        *,
        fit_intercept: bool = True,
        positive: bool = False,
        tol: float = 1e-6,
    ) -> None:
        self.alpha, self.fit_intercept, self.positive, self.tol = alpha, fit_intercept, positive, tol

    def _coefficients(self, A: Any, y: np.ndarray, samples: int) -> np.ndarray:
        lam = self.alpha if self.alpha == "auto" else checks.number("alpha", self.alpha, 0) * samples
        solution = solve(A, y, lam, penalty=L1(nonnegative=self.positive), tol=self.tol)
        self.alpha_, self.n_iter_ = solution.lam / samples, solution.iterations
        self.dual_gap_ = solution.gap * solution.objective / samples
        return solution.x


class SparseRecovery(_Linear):
    """`sparsecast.recover` as a regressor: the prior and the noise are learned, so there is nothing to tune.

    Features have no order by default. If they are samples or pixels, pass `basis="auto"`, and `shape` for an
    image. Fitting sets `coef_`, `intercept_`, `noise_var_` and `recovery_`, which has the error bars.
    """

    def __init__(
        self, *, basis: str = "identity", shape: Any = None, noise_var: float | None = None,
        fit_intercept: bool = True, positive: bool = False,
    ) -> None:  # fmt: skip
        self.basis, self.shape, self.noise_var = basis, shape, noise_var
        self.fit_intercept, self.positive = fit_intercept, positive

    def _least_samples(self) -> int:
        return 1 + super()._least_samples()

    def _coefficients(self, A: Any, y: np.ndarray, samples: int) -> np.ndarray:
        self.recovery_ = recover(
            A, y, basis=self.basis, shape=self.shape, noise_var=self.noise_var, nonnegative=self.positive
        )
        self.noise_var_ = self.recovery_.noise_var
        return self.recovery_.flattened(A.shape[1]).x


def _without_intercept(X: Any, y: np.ndarray) -> tuple[Any, np.ndarray]:
    """Centring, but with the one lost direction dropped, so that the noise stays white."""
    centre = Complement(np.ones(len(y)))
    if scipy.sparse.issparse(X) and np.prod(X.shape) > _MAX_DENSIFIED:
        return Product(centre, as_operator(X)), centre @ y
    return centre @ (X.toarray() if scipy.sparse.issparse(X) else X), centre @ y
