"""Recovery with nothing to tune: learning priors, choosing among them, and error bars."""

from .faults import Drift, Faults
from .priors import Prior
from .recover import recover
from .result import Recovery, TooFewReadingsWarning

__all__ = ["Drift", "Faults", "Prior", "Recovery", "TooFewReadingsWarning", "recover"]
