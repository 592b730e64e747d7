"""Models of the signal."""

from .base import Signal
from .empirical import Empirical
from .mixture import Mixture
from .sparse import Blocks, Sparse

__all__ = ["Blocks", "Empirical", "Mixture", "Signal", "Sparse"]
