"""Losses: the cost of each fitted reading, given the measured one."""

from typing import Any

from .base import Loss
from .poisson import PoissonLoss
from .robust import AbsoluteLoss, HuberLoss
from .squared import SquaredLoss

__all__ = ["AbsoluteLoss", "HuberLoss", "Loss", "PoissonLoss", "SquaredLoss", "as_loss"]

_BY_NAME: dict[str, Any] = {"squared": SquaredLoss, "absolute": AbsoluteLoss, "poisson": PoissonLoss}


def as_loss(choice: Any) -> Loss:
    """The loss that a user means by a name or an object."""
    if isinstance(choice, Loss):
        return choice
    if isinstance(choice, str) and choice in _BY_NAME:
        return _BY_NAME[choice]()
    error = ValueError if isinstance(choice, str) else TypeError
    raise error(
        f"loss is {choice!r}; it must be 'squared', 'absolute', 'poisson', HuberLoss(delta) or an instance "
        "of a subclass of sparsecast.Loss"
    )
