"""One trial: measure known signals in noise, estimate them, and score the estimates."""

from collections.abc import Callable

import numpy as np

from ..arrays import Array, energy, standard_normal
from ..metrics import nmse_db
from ..operators import Operator
from ..readouts import Readout

#: Takes the operator, the readings and the true signals, as rows, and gives the estimates.
Estimator = Callable[[Operator, np.ndarray, np.ndarray], np.ndarray]

FARTHEST_DB = 300.0  # beyond rounding, and finite so that levels can be averaged and interpolated


def squared_errors(
    operator: Operator,
    truth: np.ndarray,
    noise_var: float,
    estimator: Estimator,
    rng: np.random.Generator,
    readout: Readout | None = None,
) -> np.ndarray:
    """The mean squared error for each row of `truth`."""
    clean = operator.forward(truth)
    readings = clean + np.sqrt(noise_var) * standard_normal(rng, clean.shape, np.iscomplexobj(clean))
    if readout is None:
        x = estimator(operator, readings, truth)
    else:
        x = readout.in_scale_of(truth, estimator(operator, readout.read(readings, rng), truth))
    return energy(x - truth) / truth.shape[1]


def levels_db(errors: Array, powers: Array) -> np.ndarray:
    """Each draw's error over its own power, in decibels, to be held against a target.

    A draw with no error figure has failed. One that is all zeros has nothing to recover, and has not.
    """
    errors = np.where(powers == 0, 0, np.where(np.isnan(errors), np.inf, errors))
    return np.clip(nmse_db(errors, powers), -FARTHEST_DB, FARTHEST_DB)
