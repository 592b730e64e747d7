"""Compressed sensing: predict the error, plan the measurements, solve with a certificate.

Names are imported on first use, so that the command's help and a lone `predict` start quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import files as files
    from . import operators as operators
    from . import plots as plots
    from .ensembles import Ensemble as Ensemble
    from .ensembles import Gaussian as Gaussian
    from .ensembles import Geometric as Geometric
    from .ensembles import Rademacher as Rademacher
    from .ensembles import RotationallyInvariant as RotationallyInvariant
    from .ensembles import RowOrthogonal as RowOrthogonal
    from .ensembles import TOrthogonal as TOrthogonal
    from .ensembles.measured import NotCoveredError as NotCoveredError
    from .experiments import CriticalRateEstimate as CriticalRateEstimate
    from .experiments import Extrapolation as Extrapolation
    from .experiments import Simulation as Simulation
    from .experiments import SuccessMap as SuccessMap
    from .experiments import extrapolate as extrapolate
    from .experiments import reproduce as reproduce
    from .experiments import simulate as simulate
    from .experiments import simulate_critical_rate as simulate_critical_rate
    from .experiments import success_map as success_map
    from .penalties import L0 as L0
    from .penalties import L1 as L1
    from .penalties import L2 as L2
    from .penalties import TV as TV
    from .penalties import ElasticNet as ElasticNet
    from .penalties import Penalty as Penalty
    from .signals import Blocks as Blocks
    from .signals import Empirical as Empirical
    from .signals import Sparse as Sparse
    from .solvers import ConvergenceError as ConvergenceError
    from .solvers import Solution as Solution
    from .solvers import solve as solve
    from .solvers import solve_path as solve_path
    from .theory import NoFixedPointError as NoFixedPointError
    from .theory import OrderParameters as OrderParameters
    from .theory import Prediction as Prediction
    from .theory import critical_density as critical_density
    from .theory import critical_rate as critical_rate
    from .theory import optimal_weights as optimal_weights
    from .theory import predict as predict
    from .theory import rotational_integral as rotational_integral
    from .theory import t_orthogonal_integral as t_orthogonal_integral
    from .theory import worst_case_rate as worst_case_rate

__version__ = "0.1.0"

_SUBMODULES = ['files', 'operators', 'plots']
_NAMES = {
    'ensembles': ['Ensemble', 'Gaussian', 'Geometric', 'Rademacher', 'RotationallyInvariant', 'RowOrthogonal', 'TOrthogonal'],
    'ensembles.measured': ['NotCoveredError'],
    'experiments': ['CriticalRateEstimate', 'Extrapolation', 'Simulation', 'SuccessMap', 'extrapolate', 'reproduce', 'simulate', 'simulate_critical_rate', 'success_map'],
    'penalties': ['L0', 'L1', 'L2', 'TV', 'ElasticNet', 'Penalty'],
    'signals': ['Blocks', 'Empirical', 'Sparse'],
    'solvers': ['ConvergenceError', 'Solution', 'solve', 'solve_path'],
    'theory': ['NoFixedPointError', 'OrderParameters', 'Prediction', 'critical_density', 'critical_rate', 'optimal_weights', 'predict', 'rotational_integral', 't_orthogonal_integral', 'worst_case_rate'],
}
_HOME = {name: module for module, names in _NAMES.items() for name in names}
__all__ = [*_SUBMODULES, *_HOME]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f".{name}", __name__)
    if name not in _HOME:
        raise AttributeError(f"module 'sparsecast' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f".{_HOME[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
