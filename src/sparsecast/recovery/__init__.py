"""Recovery with nothing to tune: learning priors, choosing among them, and error bars."""

from .recover import recover
from .result import Recovery, TooFewReadingsWarning

__all__ = ["Recovery", "TooFewReadingsWarning", "recover"]
