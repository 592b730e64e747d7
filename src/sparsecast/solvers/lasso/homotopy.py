"""An exact method for real elastic-net problems, on a growing working set of columns.

Any x is the exact minimiser of a problem whose linear term is slightly off. Moving that term in a straight
line to the true one moves x along straight pieces, and each corner adds or drops one column. From x = 0
this is the classical LASSO path (Osborne, Presnell and Turlach, 2000). From a good x it takes a few steps,
and also mends rounding errors.
"""

from itertools import accumulate

import numpy as np

from ...jit import kernel
from ..run import Run
from .net import net

NAME = "homotopy"
#: Up to this many columns, all are in the working set and the signals share one Gram matrix.
FEW_COLUMNS = 256
_MAX_WORKING_SET = 6000  # its Gram matrix and factor then take over 500 MiB
_POLISHES = 3  # rounds with no new column, which only mend rounding
_LEAST_GROWTH, _NEAR_MISSES = 90, 20  # columns a round: fewer would not repay its pass over the matrix


def homotopy(run: Run) -> None:
    n = run.problem.operator.shape[1]
    rows = run.pending
    if n > FEW_COLUMNS:
        for row in rows:
            _on_working_set(run, np.array([row]))
        return
    operator = run.problem.operator
    columns = operator.matrix.T if isinstance(operator.matrix, np.ndarray) else operator.columns(np.arange(n))
    gram, weights = columns @ columns.T, net(run.problem).l1_weights(n)
    x = run.x[rows] if run.is_warm else np.zeros((rows.size, n))
    gradient = (run.problem.select(rows).readings - (x @ columns if run.is_warm else 0)) @ columns.T
    for _ in range(_POLISHES):
        steps = _follow_all(run, rows, gram, weights, gradient, x)
        check = run.submit(NAME, rows, x, steps)
        going = check.gap > run.tol
        if not going.any():
            return
        rows, x, gradient = rows[going], x[going], check.gradient[going]


def _on_working_set(run: Run, row: np.ndarray) -> None:
    operator, penalty = run.problem.operator, net(run.problem)
    m, n = operator.shape
    weights, lam = penalty.l1_weights(n), run.problem.lam[row[0]]
    x = run.x[row]
    if np.count_nonzero(x) > m and not penalty.ridge:
        is_near = np.count_nonzero(x) < 1.1 * m
        x = x * (np.abs(x) > np.sort(np.abs(x[0]))[-m - 1]) * is_near
    y, is_zero = run.problem.readings[row], not x.any()
    gradient = operator.backward(y if is_zero else y - operator.forward(x))
    members, batches, gram = np.empty(0, int), list[np.ndarray](), np.empty((0, 0))
    polishes = steps = 0
    while True:
        excess = (gradient[0] if penalty.nonnegative else np.abs(gradient[0])) - lam * weights
        excess[x[0] != 0] = np.inf
        excess[members] = -np.inf
        wanted, support = int(np.count_nonzero(excess > 0)), int(np.count_nonzero(x))
        # Near misses come along, since they tend to be the next round's violators.
        room = max(_LEAST_GROWTH, support // 2) + (0 if members.size else support)
        extra = min(2 * wanted + _NEAR_MISSES, room, n - members.size) if wanted else 0
        is_over = members.size + extra > _MAX_WORKING_SET or polishes == _POLISHES
        if is_over or not wanted or run.report or run.is_late:  # a check costs as much as a round
            check, polishes, steps = run.submit(NAME, row, x, steps), polishes + (not wanted), 0
            if is_over or check.gap[0] <= run.tol or not (wanted or members.size):
                return
        if extra:
            fresh, old = np.sort(np.argpartition(-excess, extra - 1)[:extra]), gram
            members, gram = np.concatenate([members, fresh]), np.empty((len(old) + extra,) * 2)
            batches.append(operator.columns(fresh))
            gram[len(old) :] = np.concatenate([batches[-1] @ batch.T for batch in batches], axis=1)
            gram[: len(old), : len(old)], gram[:-extra, -extra:] = old, gram[-extra:, :-extra].T
        part = x[:, members].copy(order="C")
        steps += _follow_all(run, row, gram, weights[members], gradient[:, members], part)
        x = np.zeros_like(x)
        x[:, members] = part
        edges = list(accumulate(map(len, batches), initial=0))
        fit = sum(
            part[:, start:stop] @ own for own, start, stop in zip(batches, edges, edges[1:], strict=False)
        )
        gradient = operator.backward(y - fit)


def _follow_all(
    run: Run, rows: np.ndarray, gram: np.ndarray, weights: np.ndarray, gradient: np.ndarray, x: np.ndarray
) -> int:
    """Move each row of `x` to its minimiser over the columns of `gram`, in place. Returns the most steps."""
    penalty, lam, gradient = net(run.problem), run.problem.lam[rows], np.ascontiguousarray(gradient)
    rank = len(gram) if penalty.ridge else run.problem.operator.shape[0]
    return follow_each(gram, rank, weights, penalty.ridge, penalty.nonnegative, lam, gradient, x)


@kernel
def follow_each(
    gram: np.ndarray, rank: int, weights: np.ndarray, ridge: float, nonnegative: bool, lams: np.ndarray,
    gradients: np.ndarray, iterates: np.ndarray,
) -> int:  # fmt: skip
    p = weights.size
    size = min(p, rank + 1) + 1
    factor = np.empty((size, size))  # the Cholesky factor of the active columns' Gram matrix
    active, state, signs = np.empty(p + 1, np.int64), np.empty(p, np.int8), np.empty(p)
    subgradient, shift, drift = np.empty(p), np.empty(p), np.empty(p)
    half_solved, direction = np.empty(p + 1), np.empty(p + 1)
    most_steps = 0
    for signal in range(lams.size):
        lam, x = lams[signal], iterates[signal]
        k, overshoot, strongest = 0, 1.0, 0.0
        for j in range(p):
            shift[j] = gradients[signal, j] - lam * ridge * x[j]
        for j in range(p):
            state[j], signs[j] = _RESTING, np.sign(x[j])
            if weights[j] == 0 and not nonnegative:
                signs[j] = 0  # unpenalised: it never leaves
            elif x[j] == 0:
                continue
            if k < rank and _append(gram, lam * ridge, factor, active, k, j):
                state[j] = _ACTIVE
                k += 1
            else:
                for i in range(p):
                    shift[i] += gram[j, i] * x[j]
                x[j] = 0
        for j in range(p):
            if state[j] == _RESTING:
                strongest = max(strongest, abs(shift[j]))
                if weights[j] > 0:
                    overshoot = max(
                        overshoot, (shift[j] if nonnegative else abs(shift[j])) / (lam * weights[j])
                    )
        for j in range(p):
            if state[j] == _ACTIVE:
                subgradient[j] = lam * weights[j] * signs[j]
            else:
                subgradient[j] = shift[j] / overshoot if weights[j] > 0 else -strongest * nonnegative
            shift[j] -= subgradient[j]

        remaining, solved, just_left = 1.0, 0, -1
        for step in range(20 * p + 100):
            most_steps = max(most_steps, step + 1)
            for a in range(solved, k):
                half_solved[a] = (shift[active[a]] - _dot(factor[a], half_solved, a)) / factor[a, a]
            solved = k
            for a in range(k):
                direction[a] = half_solved[a]
            for j in range(p):
                drift[j] = shift[j]
            for a in range(k - 1, -1, -1):
                direction[a] /= factor[a, a]
                _subtract(direction, direction[a], factor[a], a)
            for a in range(0, k, 2):  # two rows at a time, to halve the passes over `drift`
                b = min(a + 1, k - 1)
                first, second, one, two = active[a], active[b], direction[a], direction[b] * (b > a)
                for j in range(p):
                    drift[j] -= one * gram[first, j] + two * gram[second, j]

            length, entering, leaving = remaining, -1, -1
            for j in range(p):
                room, speed = lam * weights[j] - np.copysign(1.0, drift[j]) * subgradient[j], abs(drift[j])
                if (room < length * speed) & (state[j] == _RESTING) & (speed > 0):  # one branch, rarely taken
                    backwards = j == just_left and drift[j] * signs[j] > 0
                    if not (backwards or (nonnegative and drift[j] < 0)):
                        length, entering = max(room, 0.0) / speed, j
            for a in range(k):
                speed = -signs[active[a]] * direction[a]
                if abs(x[active[a]]) < length * speed:
                    length, leaving = abs(x[active[a]]) / speed, a
            for a in range(k):
                x[active[a]] += length * direction[a]
            for j in range(p):
                subgradient[j] += length * drift[j]
            remaining -= length

            just_left = -1
            if leaving >= 0:
                entering = -1
            elif entering < 0:
                break
            elif not (_append(gram, lam * ridge, factor, active, k, entering) and k < rank):
                if abs(drift[entering]) * remaining > 1e-10 * lam * weights[entering]:  # not a mere tie
                    leaving = _exchange(factor, active, k, signs, x, entering, np.sign(drift[entering]))
                if leaving < 0:
                    state[entering] = _DEPENDENT
                    continue
            if leaving >= 0:
                just_left = active[leaving]
                for j in range(p):
                    state[j] = _ACTIVE if state[j] == _ACTIVE and j != just_left else _RESTING
                x[just_left], subgradient[just_left] = 0, lam * weights[just_left] * signs[just_left]
                _remove(factor, active, k, leaving)
                k, solved = k - 1, leaving
                if entering >= 0 and not _append(gram, lam * ridge, factor, active, k, entering):
                    break
            if entering >= 0:
                state[entering], signs[entering] = _ACTIVE, np.sign(drift[entering])
                k += 1
        for j in range(p):
            if x[j] * signs[j] < 0:
                x[j] = 0
    return most_steps


_RESTING, _ACTIVE, _DEPENDENT = 0, 1, 2


@kernel
def _dot(a: np.ndarray, b: np.ndarray, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


@kernel
def _subtract(target: np.ndarray, amount: float, source: np.ndarray, count: int) -> None:
    for i in range(count):
        target[i] -= amount * source[i]


@kernel
def _append(gram: np.ndarray, ridge: float, factor: np.ndarray, active: np.ndarray, k: int, j: int) -> bool:
    """Add column j as row k of the factor, unless it depends on the active columns."""
    row = factor[k]
    for a in range(k):
        row[a] = (gram[j, active[a]] - _dot(factor[a], row, a)) / factor[a, a]
    pivot = gram[j, j] + ridge - _dot(row, row, k)
    row[k], active[k] = np.sqrt(max(pivot, 0.0)), j
    return pivot > 1e-13 * gram[j, j]


@kernel
def _exchange(
    factor: np.ndarray, active: np.ndarray, k: int, signs: np.ndarray, x: np.ndarray, j: int, sign: float
) -> int:
    """Column j depends on the active ones, so it takes over their fit until one of them reaches zero.

    This is the simplex method's pivot. It uses the row that `_append` left, and gives the place that leaves.
    """
    mix, length, leaving = factor[k], np.inf, -1
    for a in range(k - 1, -1, -1):
        mix[a] /= factor[a, a]
        _subtract(mix, mix[a], factor[a], a)
        speed = sign * mix[a] * signs[active[a]]
        if speed > 1e-9 and abs(x[active[a]]) < length * speed:
            length, leaving = abs(x[active[a]]) / speed, a
    if leaving >= 0:
        for a in range(k):
            x[active[a]] -= length * sign * mix[a]
        x[j] = length * sign
    return leaving


@kernel
def _remove(factor: np.ndarray, active: np.ndarray, k: int, gone: int) -> None:
    """Drop a row of the factor. Plane rotations, kept in its spare last row, make it triangular again."""
    cosines, sines = factor[-1], np.empty(k)
    for a in range(gone, k - 1):
        row, source = factor[a], factor[a + 1]
        active[a] = active[a + 1]
        for i in range(gone):
            row[i] = source[i]
        carried = source[gone]
        for i in range(gone, a):
            row[i] = cosines[i] * carried + sines[i] * source[i + 1]
            carried = cosines[i] * source[i + 1] - sines[i] * carried
        row[a] = np.sqrt(carried**2 + source[a + 1] ** 2)
        cosines[a], sines[a] = carried / row[a], source[a + 1] / row[a]
