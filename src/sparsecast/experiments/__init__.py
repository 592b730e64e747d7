"""Experiments at finite size, which check the theory."""

from .extrapolation import Extrapolation, extrapolate
from .figures import reproduce
from .simulate import Simulation, simulate
from .transition import CriticalRateEstimate, SuccessMap, simulate_critical_rate, success_map

__all__ = [
    "CriticalRateEstimate",
    "Extrapolation",
    "Simulation",
    "SuccessMap",
    "extrapolate",
    "reproduce",
    "simulate",
    "simulate_critical_rate",
    "success_map",
]
