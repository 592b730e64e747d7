"""Setting up a readout for an experiment."""

import numpy as np

from ..arrays import probe_rng
from ..ensembles import Ensemble
from ..operators import Operator
from ..operators.core import Matrix
from ..readouts import Bits, Poisson, Quantiser, Readout
from ..signals import Signal

_DRAWS = 64  # of the signal, whose readings set a quantiser's range or show that the light is not negative


def fitted(
    readout: Quantiser | Bits | Poisson,
    signal: Signal,
    ensemble: Ensemble | Operator,
    n: int,
    noise_var: float,
) -> Readout:
    """The readout with its range set, once it is seen to suit the readings."""
    if isinstance(ensemble, Ensemble):  # `predict` has checked the light
        parts = 1 + (signal.complex or ensemble.complex)
        variance = (signal.power * n / ensemble.rows(n) + noise_var) / parts
        return readout.ranged(0, variance) if isinstance(readout, Bits) else readout
    return readout.suited_to(ensemble.forward(signal.draw(n, _DRAWS, probe_rng())), noise_var)


def as_masks(patterns: Operator) -> Operator:
    """An ensemble's matrix with the mean and the contrast of 0/1 masks, which it is if its entries are ±."""
    return Matrix((1 + patterns.toarray() * np.sqrt(patterns.shape[0])) / 2)
