"""Faults of the instrument: finding them in the readings, correcting them, and reporting them."""

from .findings import Drift, Faults
from .run import Run
from .search import Search
from .unchecked import unchecked_error

__all__ = ["Drift", "Faults", "Run", "Search", "unchecked_error"]
