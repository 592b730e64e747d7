"""Recovery with nothing to tune: learning priors, choosing among them, and error bars."""

from .faults import Drift, Faults
from .lines import Lines
from .priors import Prior
from .recover import recover
from .result import Recovery, TooFewReadingsWarning

__all__ = ["Drift", "Faults", "Lines", "Prior", "Recovery", "TooFewReadingsWarning", "recover"]
