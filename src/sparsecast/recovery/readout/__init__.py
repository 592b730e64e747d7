"""Recovery through a readout, by way of a Gaussian equivalent that every prior and method can take."""

from copy import copy
from typing import Any

import numpy as np

from ...readouts import Bits, Poisson, as_readout, require_no_noise_with_counts
from ..error import Error
from ..priors import Prior
from ..task import Task
from .bins import from_bins
from .counts import from_counts
from .shared import Outcome

__all__ = ["through_readout"]


def through_readout(choice: Any, task: Task, priors: list[Prior], *, is_split: bool = False) -> Outcome:
    """The answer and its error, for a task whose readings are what the chosen readout recorded.

    Signals are taken one at a time, since a readout costs each a different noise. With `is_split`,
    the readings are the parts of complex ones.
    """
    readout = as_readout(choice)
    require_no_noise_with_counts(readout, task.noise_var)
    if isinstance(readout, Bits):
        raise ValueError(
            f"readout is {readout}, which has no range; give the instrument's own Quantiser(edges), "
            "Quantiser.uniform(bits, low, high), or a design's readout"
        )
    assert readout is not None
    readout.require_informative(task.readings * (1 + 1j) if is_split else task.readings)
    route: Any = from_counts if isinstance(readout, Poisson) else from_bins
    singles = (task.with_readings(row[None], task.noise_var) for row in task.readings)
    answers, errors, means = zip(*(route(readout, own, priors) for own in singles), strict=True)
    names = [answer.leader.prior.name for answer in answers]
    whole = copy(answers[names.index(max(names, key=names.count))])
    whole.x = np.vstack([answer.x for answer in answers])
    tables = [own for answer in answers for own in answer.lines or []]
    whole.lines = tables if len(tables) == len(answers) else None
    whole.noise_var = float(np.mean([answer.noise_var for answer in answers]))
    whole.leader = copy(whole.leader)
    whole.leader.description += f", from {readout.description}"
    return Outcome(whole, Error(*map(np.concatenate, zip(*errors, strict=True))), all(means))
