"""Penalties. Each is a sum of terms g(K x), where g has a value, a proximal map and perhaps a conjugate."""

from typing import Any

from .base import Penalty, ThresholdRule
from .concave import MCP, SCAD, Lp
from .elastic_net import L1, L2, ElasticNet
from .groups import GroupL1
from .l0 import L0
from .total_variation import TV

__all__ = [
    "L0",
    "L1",
    "L2",
    "MCP",
    "SCAD",
    "TV",
    "ElasticNet",
    "GroupL1",
    "Lp",
    "Penalty",
    "ThresholdRule",
    "as_penalty",
]

_BY_NAME: dict[str, Any] = {"l1": L1, "l2": L2, "l0": L0, "tv": TV}


def as_penalty(choice: Any, name: str = "penalty", also: str = "") -> Penalty:
    """The penalty that a user means by a name or an object."""
    if isinstance(choice, Penalty):
        return choice
    if isinstance(choice, str) and choice in _BY_NAME:
        return _BY_NAME[choice]()
    error = ValueError if isinstance(choice, str) else TypeError
    raise error(
        f"{name} is {choice!r}; it must be 'l1', 'l2', 'l0', {also or repr('tv')} or an instance of a "
        "subclass of sparsecast.Penalty, such as MCP(3) or GroupL1(4)"
    )
