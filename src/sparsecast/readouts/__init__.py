"""Readouts: how an instrument turns the linear readings into the numbers that it records."""

from typing import Any

import numpy as np

from .base import Readout, as_parts
from .poisson import Poisson
from .quantiser import Bits, Quantiser

__all__ = [
    "Bits",
    "Poisson",
    "Quantiser",
    "Readout",
    "as_parts",
    "as_readout",
    "require_no_noise_with_counts",
]


def as_readout(choice: Any) -> Quantiser | Bits | Poisson | None:
    """The readout that a user means by a name or an object."""
    if choice is None or isinstance(choice, Quantiser | Bits | Poisson):
        return choice
    if isinstance(choice, str) and choice == "poisson":
        return Poisson()
    error = ValueError if isinstance(choice, str) else TypeError
    raise error(
        f"readout is {choice!r}; it must be 'poisson', Poisson(exposure), Quantiser(edges) or Bits(count)"
    )


def require_no_noise_with_counts(readout: Any, noise_var: Any, *other_noises: Any) -> None:
    if isinstance(readout, Poisson) and (np.any(noise_var) or any(own is not None for own in other_noises)):
        raise ValueError(
            "counts bring their own noise; leave the noise out, and set the light with Poisson(exposure, "
            "background)"
        )
