"""A design that `plan` weighed and did not take."""

from dataclasses import dataclass

from ..ensembles import Ensemble


@dataclass(frozen=True)
class Alternative:
    """A design that lost. `measurements` is None if it cannot reach the target."""

    measurements: int | None
    ensemble: Ensemble
    basis: str
    estimator: str
    """The estimator in words, such as "weighted l1"."""
    sampling: str = "random"
    nmse_db: float | None = None
    """In a plan for a budget, its mean error."""
