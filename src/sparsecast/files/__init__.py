"""Arrays to and from disk."""

from .reading import read
from .writing import write

__all__ = ["read", "write"]
