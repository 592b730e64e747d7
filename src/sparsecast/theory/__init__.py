"""The replica theory: what the error will be, and where recovery becomes exact."""

from .integrals import rotational_integral, t_orthogonal_integral
from .predict import NoFixedPointError, predict
from .prediction import OrderParameters, Prediction
from .thresholds import critical_density, critical_rate, worst_case_rate
from .weights import optimal_weights

__all__ = [
    "NoFixedPointError",
    "OrderParameters",
    "Prediction",
    "critical_density",
    "critical_rate",
    "optimal_weights",
    "predict",
    "rotational_integral",
    "t_orthogonal_integral",
    "worst_case_rate",
]
