"""Block coordinate descent on a sparse matrix, with each block solved exactly by the homotopy.

Through a blur, neighbouring columns are nearly alike, and single coordinates trade their weight back and
forth for thousands of sweeps. A block of neighbours settles that at once.
"""

from typing import Any

import numpy as np

from ...jit import kernel
from ..problem import Problem
from .homotopy import follow_each
from .net import net

_SIZE = 48  # columns of the working set in a block; blocks overlap by half
_NEAR = 0.01  # a column within this share of its threshold joins the working set
_SWEEPS = 2
_MOST_ENTRIES = 8  # of the working set's Gram matrix, over those of its columns


def settle_blocks(problem: Problem, matrix: Any, x: np.ndarray, gradient: np.ndarray) -> bool:
    """Improve one signal in place, unless the columns of `matrix` overlap too widely. Says whether it did."""
    penalty, lam, m = net(problem), problem.lam, matrix.shape[0]
    weights = penalty.l1_weights(x.size)
    members = np.flatnonzero((x != 0) | (np.abs(gradient) > (1 - _NEAR) * lam * weights))
    columns = matrix[:, members]
    # Where each row meets many of the columns, the Gram matrix is dense unless the same ones keep meeting.
    if np.sum(np.bincount(columns.indices, minlength=m) ** 2.0) > _SIZE * columns.nnz:
        return False
    gram = (columns.T @ columns).tocsr()
    if gram.nnz > _MOST_ENTRIES * columns.nnz:
        return False
    tables = gram.indptr.astype(np.int64), gram.indices.astype(np.int64), gram.data
    own, slopes, weights = x[None, members].copy("C"), gradient[None, members].copy("C"), weights[members]
    for first in [*range(0, members.size, _SIZE // 2)] * _SWEEPS:
        part = slice(first, min(first + _SIZE, members.size))
        block, moved = _dense_block(*tables, part.start, part.stop), own[:, part].copy()
        rank = len(block) if penalty.ridge else m
        follow_each(
            block, rank, weights[part], penalty.ridge, penalty.nonnegative, lam, slopes[:, part].copy(), moved
        )
        _subtract_rows(*tables, first, moved[0] - own[0, part], slopes[0])
        own[:, part] = moved
    x[members] = own[0]
    return True


@kernel
def _dense_block(
    starts: np.ndarray, places: np.ndarray, entries: np.ndarray, first: int, stop: int
) -> np.ndarray:
    block = np.zeros((stop - first, stop - first))
    for row in range(first, stop):
        for k in range(starts[row], starts[row + 1]):
            if first <= places[k] < stop:
                block[row - first, places[k] - first] = entries[k]
    return block


@kernel
def _subtract_rows(
    starts: np.ndarray,
    places: np.ndarray,
    entries: np.ndarray,
    first: int,
    amounts: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(amounts.size):
        for k in range(starts[first + row], starts[first + row + 1]):
            out[places[k]] -= amounts[row] * entries[k]
