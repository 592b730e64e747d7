"""Which methods to try on a penalised problem, in order, from the operator's structure."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module

import numpy as np

from ..arrays import Array, is_complex, take_rows
from ..penalties import ElasticNet
from .douglas_rachford import douglas_rachford
from .problem import Problem
from .ridge import ridge
from .run import Reporter, Run
from .vamp import vamp

Method = Callable[[Run], None]

_ROUGH = 1e-3
_TINY_PROBLEM = 160 * 80  # entries, below which the exact method is also the quickest
_MAX_COLUMN_ENTRIES = 2**25  # up to this, the columns of a matrix-free operator may be written out


def minimise(problem: Problem, tol: float, start: Array = None, report: Reporter | None = None) -> Run:
    """Try methods until every signal is within `tol`, or none is left."""
    run = Run(problem, tol, start, report)
    for method in _methods(run):
        method(run)
        if not run.pending.size:
            break
    return run


def sketch(problem: Problem, iterations: int, start: Array = None) -> Array:
    """A rough answer for a fixed effort, with no promise."""
    if problem.separable:
        run = Run(problem, _ROUGH, start)
        douglas_rachford(run, iterations)
        return run.x
    rows = np.arange(problem.lam.size)[:, None]
    runs = [Run(problem.select(row), _ROUGH, None if start is None else start[row]) for row in rows]
    for run in runs:
        variation_splitting(run, iterations=iterations)
    return np.vstack([run.x for run in runs])


def _lazy(module: str, name: str) -> Callable[..., None]:
    """A method whose module is slow to import."""
    return lambda run, **options: getattr(import_module(f".{module}", __package__), name)(run, **options)


amp, homotopy = _lazy("amp", "amp"), _lazy("homotopy", "homotopy")
coordinate_descent, interior = _lazy("coordinate", "coordinate_descent"), _lazy("interior", "interior")
variation_splitting = _lazy("variation", "variation_splitting")
descend_from_bayes = _lazy("bayes_start", "descend_from_bayes")
proximal_gradient = _lazy("proximal_gradient", "proximal_gradient")


def _methods(run: Run) -> Iterator[Method]:
    problem, penalty, operator = run.problem, run.problem.penalty, run.problem.operator
    m, n = operator.shape
    if not problem.separable:
        if len(penalty.sides) == 1 and not is_complex(problem.readings):
            yield from (_try_start, vamp)
        if n <= 1500:
            yield partial(variation_splitting, iterations=300)
            yield interior
        yield variation_splitting
        yield interior
        return
    if not isinstance(penalty, ElasticNet):
        yield from (
            descend_from_bayes,
            _try_start,
            vamp,
            partial(douglas_rachford, iterations=20_000 if penalty.has_conjugate else 500),
        )
        yield proximal_gradient
        return
    is_real = isinstance(problem.readings, np.ndarray) and not is_complex(problem.readings)
    is_stored = is_real and operator.matrix is not None
    has_columns = is_real and (is_stored or m * n <= _MAX_COLUMN_ENTRIES)
    if not penalty.l1_ratio and not penalty.nonnegative:
        yield ridge
    elif is_real and m * n <= _TINY_PROBLEM:
        yield homotopy
    elif is_stored and not operator.is_dense:
        yield partial(coordinate_descent, rounds=5 if m <= 2000 else 200)
    elif is_stored:
        if problem.lam.size == 1 and _few_candidates(problem):
            yield homotopy
        elif penalty.l1_ratio:
            yield amp
    else:
        yield from (_try_start, vamp)
    if has_columns and not (penalty.ridge and n > 2000):
        yield homotopy
    if n <= 1500:
        yield from (partial(douglas_rachford, iterations=300), interior)
    yield from (partial(douglas_rachford, iterations=3000), interior, douglas_rachford)


def _try_start(run: Run) -> None:
    """For λ above its largest useful value, or no signal, zero is already the answer."""
    run.submit("start", run.pending, take_rows(run.x, run.pending), 0)
    if run.pending.size:
        run.methods.clear()


def _few_candidates(problem: Problem) -> bool:
    """Whether so few columns pull harder than λ that it is not worth converting the whole matrix."""
    matrix, y = problem.operator.matrix, problem.readings[0]
    n = matrix.shape[1]
    # A few runs of columns tell enough, and spare a pass over the matrix.
    runs = [slice(None)] if n <= 512 else [slice(start, start + 64) for start in range(0, n, n // 4)]
    thresholds = problem.lam[0] * problem.penalty.l1_weights(n)
    return np.mean([np.mean(np.abs(y @ matrix[:, run]) > thresholds[run]) for run in runs]) <= 1 / 16
