"""What the routes share: their outcome, and readings that each have a noise of their own."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...operators.core import Matrix, Product
from ...operators.pieces import Diagonal
from ..answer import Answer
from ..error import Error
from ..task import Task


class Outcome(NamedTuple):
    answer: Answer
    error: Error
    #: False if the readout lost what the operator measured of the signal's mean.
    keeps_the_mean: bool = True


def unevenness(noise: np.ndarray) -> float:
    """By what factor the right weights would cut the noise in the readings' mean."""
    return float(np.mean(noise) * np.mean(1 / noise))


def whitened(task: Task, readings: np.ndarray, noise: np.ndarray, units: np.ndarray | None = None) -> Task:
    """The task with its rows weighted to make `noise` even, and its unknowns in `units` of their own."""
    operator, typical = task.operator, 1 / float(np.mean(1 / noise))
    weights = np.sqrt(typical / noise)
    if operator.is_dense:
        weighted = Matrix(weights[:, None] * operator.matrix * (1 if units is None else units))
    else:
        weighted = Product(
            Diagonal(weights), operator if units is None else Product(operator, Diagonal(units))
        )
    weighted.sides, weighted.support = operator.sides, operator.support
    weighted.reading_groups = operator.reading_groups
    return replace(task, operator=weighted, readings=readings * weights, noise_var=typical)


def widened(error: Error, mse: float) -> Error:
    """With so much more error in every entry."""
    return Error(error.mse + mse, error.centre, np.sqrt(error.deviation**2 + mse))
