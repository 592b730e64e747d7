"""Planning: how many measurements to take, and of which kind."""

from .design import Alternative, Design
from .limits import NoiseLimit, max_density, max_noise
from .plan import UnreachableError, plan
from .storage import load

__all__ = [
    "Alternative",
    "Design",
    "NoiseLimit",
    "UnreachableError",
    "load",
    "max_density",
    "max_noise",
    "plan",
]
