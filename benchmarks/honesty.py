"""Whether `recover` tells the truth about its error, on problems of every kind."""

from typing import NamedTuple

import numpy as np

import sparsecast as sc

from .accuracy import db
from .page import checked
from .problems import OPERATORS, draw, one_line_errors

_COUNT = 400
_OPTIMISM_DB, _BEHIND_DB = 3, 1
_EXACT = 1e-12  # of the signal's power: smaller errors are rounding, and all alike


class Outcome(NamedTuple):
    claim_db: float  # the claimed error less the true one
    coverage: float
    width: float  # over that of a Gaussian interval with the true error
    behind_db: float  # the error less that of the best one-line method


def judged(problem, rival_mse):
    found, x = sc.recover(problem.A, problem.y, **problem.options), problem.x
    mse, (low, high) = np.mean((found.x - x) ** 2) + _EXACT * x.var(), found.interval(0.95)
    return Outcome(
        float(found.nmse_db - db(mse / x.var())),
        np.mean((low <= x) & (x <= high)),
        np.median(high - low) / (3.92 * mse**0.5),
        db(mse / (rival_mse + _EXACT * x.var())),
    )


def summary(kind, outcomes, least_honest=0.9):
    claim, coverage, width, behind = np.transpose(outcomes)

    def cell(value, form, is_met):
        return checked(format(value, form), is_met)

    honest, keeping_up = np.mean(claim >= -_OPTIMISM_DB), np.mean(behind <= _BEHIND_DB)
    return {
        "operator": kind,
        "claim at most 3 dB optimistic": cell(honest, ".1%", honest >= least_honest),
        "median claim − error (dB)": cell(np.median(claim), "+.1f", abs(np.median(claim)) <= 2),
        "mean coverage": cell(coverage.mean(), ".1%", coverage.mean() >= 0.9),
        "median width": cell(np.median(width), ".2f", np.median(width) <= 2),
        "within 1 dB of the best rival": cell(keeping_up, ".1%", keeping_up >= 0.95),
        "median gain on it (dB)": f"{-np.median(behind):.1f}",
    }


def every_kind(seed):
    """`recover`'s own error figure, on 400 problems of every kind.

    Spikes, heavy tails, steps, tones, ECGs, photographs and shapes, of 10 to 65,536 entries, at rates from
    0.1 to 3 and SNRs from 5 to 60 dB. Neither the seeds nor the photographs were tuned on. Intervals are 95%
    ones, and their width is over that which the true error calls for. The rivals are least squares, zero
    filling, ridge regression at its best λ given the truth, and the cross-validated LASSO. The targets are
    95% for the claim (90% in one kind), a median within 2 dB, coverage of 90%, a width of 2, and 95% for the
    rivals.
    """
    outcomes = {kind: [] for kind in OPERATORS}
    for problem in map(draw, range(seed * _COUNT, (seed + 1) * _COUNT)):
        outcomes[problem.operator].append(judged(problem, min(one_line_errors(problem).values())))
    yield from (summary(kind, own) for kind, own in outcomes.items())
    yield summary("all", np.vstack(list(outcomes.values())), 0.95)
