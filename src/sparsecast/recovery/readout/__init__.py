"""Recovery through a readout, by way of a Gaussian equivalent that every prior and method can take."""

from copy import copy

import numpy as np

from ...readouts import Bits, Poisson, Quantiser
from ..answer import Answer
from ..error import Error
from ..priors import Prior
from ..task import Task
from .bins import from_bins
from .counts import from_counts

__all__ = ["through_readout"]


def through_readout(
    readout: Quantiser | Bits | Poisson, task: Task, priors: list[Prior]
) -> tuple[Answer, Error]:
    """The answer and its error, for a task whose readings are what `readout` recorded.

    Signals are taken one at a time, since a readout costs each a different noise.
    """
    if isinstance(readout, Bits):
        raise ValueError(
            f"readout is {readout}, which has no range; give the instrument's own Quantiser(edges), "
            "Quantiser.uniform(bits, low, high), or a design's readout"
        )
    singles = [task.with_readings(row[None], task.noise_var) for row in task.readings]
    if isinstance(readout, Poisson):
        readout.require_counts(task.readings)
        answers, errors = zip(*(from_counts(readout, own, priors) for own in singles), strict=True)
    else:
        answers, errors = zip(*(from_bins(readout, own, priors) for own in singles), strict=True)
    names = [answer.leader.prior.name for answer in answers]
    whole = copy(answers[names.index(max(names, key=names.count))])
    whole.x = np.vstack([answer.x for answer in answers])
    whole.noise_var = float(np.mean([answer.noise_var for answer in answers]))
    return whole, Error(*map(np.concatenate, zip(*errors, strict=True)))
