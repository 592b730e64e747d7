"""`solve`'s answers against CVXPY's, on the test suite's random problems."""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from sparsecast.parallel import one_blas_thread

_VERDICTS = {
    "agrees": "certified, and agree", "no reference": "certified, where CVXPY failed",
    "silent miss": "silent misses", "raised": "`ConvergenceError`",
}  # fmt: skip


def _tally(seed, count, plain):
    from tests.random_problems import verdict

    with one_blas_thread(), ProcessPoolExecutor() as pool:
        seeds = range(seed * count, (seed + 1) * count)
        found = Counter(pool.map(partial(verdict, plain=plain), seeds, chunksize=10))
    yield {"problems": f"{count:,}"} | {column: f"{found[name]:,}" for name, column in _VERDICTS.items()}


def plain(seed):
    """Least squares with one penalty, against CVXPY.

    Elastic nets with weights, and total variation, on ill-conditioned, 0/1, sparse, repeated and uneven
    columns, in units from 1e-6 to 1e6, at λ down to 1e-8 of its largest, at `lam=0` and with `residual=`. An
    answer agrees if it meets its constraints, and its objective is within its own gap of CVXPY's or lower.
    """
    return _tally(seed, 2000, plain=True)


def combined(seed):
    """Combinations of options, against CVXPY.

    Each draws an operator, a sum of up to three penalties, a loss, sample weights, bounds, a basis or
    dictionary, a shape of up to three axes, a field and a number of columns. They are judged as above.
    """
    return _tally(seed, 1000, plain=False)
