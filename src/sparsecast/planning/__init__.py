"""Planning: how many measurements to take, and of which kind."""

from .alternative import Alternative
from .contest import UnreachableError
from .design import Design, load
from .limits import NoiseLimit, max_density, max_noise
from .plan import plan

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
