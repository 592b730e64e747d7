"""Recovery with nothing to tune: learning priors, choosing among them, and error bars."""

from .priors import Prior
from .recover import recover
from .result import Recovery, TooFewReadingsWarning

__all__ = ["Prior", "Recovery", "TooFewReadingsWarning", "recover"]
