"""From finite sizes to the large-system limit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from .. import checks
from ..arrays import describe


@dataclass(frozen=True, repr=False, eq=False)
class Extrapolation:
    """A polynomial in 1/n, and its value at 1/n = 0."""

    limit: float
    stderr: float
    interval: tuple[float, float]
    """The confidence interval for `limit`. It covers sampling error, not the terms beyond `degree`."""
    coefficients: np.ndarray
    """From the constant term up."""

    def at(self, n: Any) -> np.ndarray:
        return np.polynomial.polynomial.polyval(1 / np.asarray(n, float), self.coefficients)

    def __repr__(self) -> str:
        return describe(self, "limit", "stderr")


def extrapolate(
    sizes: Any, values: Any, stderrs: Any, *, degree: int = 2, confidence: float = 0.95
) -> Extrapolation:
    """Fit `values`, measured independently at `sizes`, by weighted least squares with a polynomial in 1/n."""
    sizes, stderrs = (
        checks.in_range(name, v, 0, open_low=True) for name, v in (("sizes", sizes), ("stderrs", stderrs))
    )
    values, degree = checks.in_range("values", values, -np.inf), checks.count("degree", degree, 0)
    if not sizes.shape == values.shape == stderrs.shape or sizes.ndim != 1 or np.unique(sizes).size <= degree:
        raise ValueError(
            f"sizes, values and stderrs must be lists of one length, with over {degree} distinct sizes"
        )
    solver = np.linalg.pinv(np.vander(sizes.min() / sizes, degree + 1, increasing=True) / stderrs[:, None])
    coefficients = solver @ (values / stderrs) * sizes.min() ** np.arange(degree + 1)
    limit, stderr = float(coefficients[0]), float(np.linalg.norm(solver[0]))
    reach = float(ndtri((1 + checks.number("confidence", confidence, 0, 1, open_low=True)) / 2)) * stderr
    return Extrapolation(limit, stderr, (limit - reach, limit + reach), coefficients)
