"""Fast paths for least squares with an elastic net, a group norm, MCP or SCAD, known here by class."""

import numpy as np

from ...arrays import is_foreign
from ...operators.centred import Centred
from ...operators.columnwise import Columnwise
from ...operators.transforms import Subsampled
from ...penalties import ElasticNet
from ...penalties.concave import Folded
from ...penalties.groups import GroupNorm
from ..problem import Problem
from ..run import Method, lazy
from .look import Look
from .net import net
from .ridge import ridge
from .shuffled import unshuffled_vamp

_TINY_PROBLEM = 160 * 80  # entries, below which the exact method is also the quickest
_NARROW = 100  # columns of a dense matrix, up to which that holds for any number of rows
_MAX_COLUMN_ENTRIES = 2**25  # up to this, the columns of a matrix-free operator may be written out
_MAX_RIDGED_COLUMNS = 2000  # with a ridge the support, and so the homotopy's factor, may grow to all columns
_QUICK_HOMOTOPY_ROWS = 2000  # up to here the homotopy is a quick way out of slow coordinate descent
_FEW_CANDIDATES = 1 / 16  # of the columns
_SLOW_FACTORISATION = 100  # rows, from which it costs more than it saves one signal
_SAMPLED_COLUMNS = 64  # in each of four runs


def _is_net(problem: Problem) -> bool:
    return isinstance(problem.penalty, ElasticNet) and problem.is_least_squares


def _is_ridge(problem: Problem) -> bool:
    return _is_net(problem) and not net(problem).l1_ratio and not problem.penalty.nonnegative


def _is_real_net(problem: Problem) -> bool:
    is_real = isinstance(problem.readings, np.ndarray) and problem.is_real
    return is_real and _is_net(problem)


def _is_tiny(problem: Problem) -> bool:
    m, n = problem.operator.shape
    return (m * n <= _TINY_PROBLEM or (n <= _NARROW and problem.operator.is_dense)) and _is_real_net(problem)


def _is_stored(problem: Problem) -> bool:
    is_stored = problem.operator.matrix is not None or isinstance(problem.operator, Centred)
    return is_stored and _is_real_net(problem) and not _is_ridge(problem)


def _is_sparse(problem: Problem) -> bool:
    return not problem.operator.is_dense and _is_stored(problem) and not _is_tiny(problem)


def _suits_amp(problem: Problem) -> bool:
    if not (problem.operator.is_dense and _is_stored(problem) and net(problem).l1_ratio) or _is_tiny(problem):
        return False
    look = _look(problem)
    mixes = look.is_random or look.is_loosely_chained
    return mixes and (problem.lam.size > 1 or not _has_few_candidates(problem))


def _suits_folded_amp(problem: Problem) -> bool:
    is_dense = problem.operator.is_dense and problem.is_least_squares and problem.is_real
    return is_dense and isinstance(problem.penalty, Folded) and _look(problem).is_random


def _look(problem: Problem) -> Look:
    return problem.workspace.once("look", lambda: Look(problem.operator.matrix))


def _suits_array_amp(problem: Problem) -> bool:
    operator = problem.operator
    if not (operator.is_dense and _is_net(problem) and problem.penalty.typical_weight > 0):
        return False
    is_large = operator.is_complex and min(operator.shape) >= _SLOW_FACTORISATION * problem.lam.size**0.5
    return is_foreign(problem.readings) or (is_large and _look(problem).is_random)


def _suits_group_amp(problem: Problem) -> bool:
    """Groups are of columns of one signal, or of one row across several."""
    norm, operator = problem.penalty, problem.operator
    if not (isinstance(norm, GroupNorm) and problem.is_least_squares and problem.is_real):
        return False
    if isinstance(operator, Columnwise):
        operator = operator.inner
        return operator.is_dense and norm.layout[2] == operator.shape[1]
    return operator.is_dense


def _has_few_candidates(problem: Problem) -> bool:
    """Whether so few columns' correlations exceed λ that it is not worth converting the whole matrix."""
    matrix, y = problem.operator.matrix, problem.readings[0]
    n = matrix.shape[1]
    # A few runs of columns tell enough, and spare a pass over the matrix.
    runs = [slice(start, start + _SAMPLED_COLUMNS) for start in range(0, n, max(n // 4, 1))]
    runs = [slice(None)] if n <= 8 * _SAMPLED_COLUMNS else runs
    thresholds = problem.lam[0] * net(problem).l1_weights(n)
    exceed = np.concatenate([np.abs(y @ matrix[:, run]) > thresholds[run] for run in runs])
    return bool(np.count_nonzero(exceed) <= _FEW_CANDIDATES * exceed.size)


def _is_shuffled(problem: Problem) -> bool:
    if not (isinstance(problem.operator, Subsampled) and _is_net(problem)) or _is_tiny(problem):
        return False
    return problem.penalty.typical_weight > 0 and not problem.penalty.nonnegative


def _has_columns(problem: Problem) -> bool:
    m, n = problem.operator.shape
    is_affordable = _is_stored(problem) or problem.operator.matrix is not None or m * n <= _MAX_COLUMN_ENTRIES
    return is_affordable and _is_real_net(problem) and not (net(problem).ridge and n > _MAX_RIDGED_COLUMNS)


def has_own_start(problem: Problem) -> bool:
    """Whether a fast path has done what plain vector message passing could."""
    return _is_ridge(problem) or _is_tiny(problem) or _is_stored(problem) or _is_shuffled(problem)


def _is_short(problem: Problem) -> bool:
    return problem.operator.shape[0] <= _QUICK_HOMOTOPY_ROWS


_homotopy = lazy("lasso.homotopy", "homotopy")

FAST_PATHS = [
    Method(_is_ridge, ridge),
    Method(
        lambda p: _is_sparse(p) and _is_short(p), lazy("lasso.coordinate", "coordinate_descent", rounds=5)
    ),
    Method(lambda p: _is_sparse(p) and not _is_short(p), lazy("lasso.coordinate", "coordinate_descent")),
    Method(_suits_group_amp, lazy("lasso.group_amp", "group_amp")),
    Method(_suits_amp, lazy("lasso.amp", "amp")),
    Method(_suits_array_amp, lazy("lasso.array_amp", "array_amp")),
    Method(lambda p: _is_tiny(p) or (_is_stored(p) and _has_columns(p)), _homotopy),
]
FOLDED = Method(_suits_folded_amp, lazy("lasso.folded", "folded_amp"))
FOLDED_DESCENT = Method(_suits_folded_amp, lazy("lasso.folded", "coordinate_descent"))
SHUFFLED = Method(_is_shuffled, unshuffled_vamp)
EXACT = Method(lambda p: _has_columns(p) and not (_is_tiny(p) or _is_stored(p)), _homotopy)
