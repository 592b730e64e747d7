"""Approximate message passing for a dense real matrix and an elastic-net penalty.

    x ← prox(x + t Aᵀz, t·s·λ)        z ← y − A x + b z

With b = 1 − 1/s this is the heavy-ball method, and its fixed point is the minimiser for any s. Message
passing says which b is best, the support's size over m, and how to lower the threshold on the way there.

The passes over A are bound by memory, so they read a 16-bit copy and sum in float32. Once that is exhausted,
the float64 check doubles as a new origin, and the copy has only the small correction to get right.
"""

from contextlib import nullcontext

import numpy as np
from scipy.special import ndtri

from ..jit import kernel
from ..parallel import cores, one_blas_thread, thread_map
from .quantised import quantised_columns
from .run import Run

NAME = "message passing"
_ROUNDS = 12
_MANY_SIGNALS = 8
_MAX_ITERATIONS = 1500
_RESOLUTION = 3e-5  # of the 16-bit copy
_LEEWAY = 0.1  # how far b may stray from the theory's, to keep the fixed point exact
_WARINESS = 1.2  # an entry's pull is taken to move by at most this many times the mean


def amp(run: Run) -> None:
    # Idle BLAS threads spin, and would take the cores from those that share out the signals.
    with one_blas_thread() if run.pending.size >= _MANY_SIGNALS else nullcontext():
        _refine(run)


def _refine(run: Run) -> None:
    workspace, penalty = run.problem.workspace, run.problem.penalty
    columns, quanta, norms = workspace.once("columns", lambda: quantised_columns(workspace.operator.matrix))
    n, m = columns.shape
    if not 1e-15 < norms.max() < 1e15:
        return
    scales = np.divide(1, norms, out=np.zeros(n), where=norms > 1e-15)
    weights, ridge = penalty.l1_weights(n) * scales, penalty.ridge * scales**2
    safe_threshold = -ndtri(0.33 * min(m / n, 1))  # in noise deviations: it keeps the support below m
    rows = run.pending
    x, steps, accuracy = run.x[rows] * norms, np.ones(rows.size), 0.5 * run.tol
    gradient = run.submit(NAME, rows, run.x[rows], 0).gradient * scales if run.is_warm else None
    for _ in range(_ROUNDS):
        problem, spent = run.problem.select(rows), np.zeros(rows.size, np.int64)
        readings, lam = np.ascontiguousarray(problem.readings), problem.lam
        pull = np.zeros_like(x) if gradient is None else np.ascontiguousarray(gradient)
        fixed = (
            columns,
            quanta * scales,
            weights,
            ridge,
            penalty.nonnegative,
            gradient is None,
            safe_threshold,
            accuracy,
        )
        share = max(1, min(64, -(-rows.size // (4 * cores())), 2**24 // columns.size))
        parts = [slice(start, start + share) for start in range(0, rows.size, share)]
        arguments = [(*fixed, readings[p], lam[p], pull[p], x[p], steps[p], spent[p]) for p in parts]
        thread_map(lambda own: _iterate_each(*own), arguments)
        check = run.submit(NAME, rows, x * scales, int(spent.max()))
        going = (check.gap > run.tol) & (steps > 0)
        if not going.any():
            return
        accuracy *= 0.3 if check.gap.max() < 10 * run.tol else 1
        rows, x, steps, gradient = rows[going], x[going], steps[going], check.gradient[going] * scales


@kernel
def _correlate(
    columns: np.ndarray, chosen: np.ndarray, first: int, count: int, z: np.ndarray, out: np.ndarray
) -> None:
    """Four columns at a time, to load z once for all four. `chosen` is padded with valid indices."""
    for k in range(0, count, 4):
        a, b, c, d = chosen[first + k], chosen[first + k + 1], chosen[first + k + 2], chosen[first + k + 3]
        p = q = r = s = np.float32(0)
        for i in range(z.size):
            p += np.float32(columns[a, i]) * z[i]
            q += np.float32(columns[b, i]) * z[i]
            r += np.float32(columns[c, i]) * z[i]
            s += np.float32(columns[d, i]) * z[i]
        out[k], out[k + 1], out[k + 2], out[k + 3] = p, q, r, s


@kernel
def _accumulate(
    columns: np.ndarray, chosen: np.ndarray, count: int, amounts: np.ndarray, out: np.ndarray
) -> None:
    for k in range(count, count + 3):
        chosen[k], amounts[k] = chosen[0], 0
    for k in range(0, count, 4):
        a, b, c, d = chosen[k], chosen[k + 1], chosen[k + 2], chosen[k + 3]
        p, q, r, s = amounts[k], amounts[k + 1], amounts[k + 2], amounts[k + 3]
        for i in range(out.size):
            out[i] += (
                p * np.float32(columns[a, i])
                + q * np.float32(columns[b, i])
                + r * np.float32(columns[c, i])
                + s * np.float32(columns[d, i])
            )


@kernel
def _iterate_each(
    columns: np.ndarray, scales: np.ndarray, weights: np.ndarray, ridge: np.ndarray, nonnegative: bool,
    cold: bool, safe_threshold: float, accuracy: float, readings: np.ndarray, lams: np.ndarray,
    gradients: np.ndarray, iterates: np.ndarray, steps: np.ndarray, spent: np.ndarray,
) -> None:  # fmt: skip
    """Iterate on each signal, in units where columns have norm 1. A step of 0 reports a failure.

    A cold start begins at zero and steers s. Otherwise s stays put, `gradients` is Aᵀ(y − A x) at the
    origin, and z holds only the change since.
    """
    n, m = columns.shape
    block = max(32, 2**17 // m)  # columns that stay in cache between their two uses
    z, fit, previous_fit = np.empty(m, np.float32), np.empty(m, np.float32), np.empty(m, np.float32)
    due_at, origin = np.empty(n), np.empty(n)
    due, moved = np.zeros(n + 4, np.uint32), np.zeros(block + 4, np.uint32)
    correlations, amounts = np.empty(block + 4, np.float32), np.empty(block + 4, np.float32)
    typical_weight, has_ridge = weights.sum() / n + 1e-300, ridge.sum() > 0
    for signal in range(lams.size):
        y, lam, pull, x, t = (
            readings[signal],
            lams[signal],
            gradients[signal],
            iterates[signal],
            steps[signal],
        )
        level = lam * typical_weight
        unit = 1e-300  # z is kept over this, for float32's range
        for i in range(m):
            unit += y[i] * y[i] / m
        unit = np.sqrt(unit)
        support = 0.0
        for j in range(n):
            origin[j] = x[j]
            support += (x[j] != 0) / (1 + lam * ridge[j])
        s = max(1, safe_threshold * unit / level) if cold else 1.0
        momentum = 1 - _slack(min(support / m, 0.99), t)
        for j in range(n):
            due_at[j] = (
                0
                if cold or x[j] != 0
                else s * (lam * weights[j] - (pull[j] if nonnegative else abs(pull[j])))
            )
        for i in range(m):
            z[i], previous_fit[i] = y[i] / unit if cold else 0, 0
        clock, least, least_at = 0.0, np.inf, 0
        steps[signal] = 0
        for iteration in range(_MAX_ITERATIONS):
            # A zero entry is looked at again only once z has drifted far enough to lift it.
            count = 0
            for j in range(n):
                due[count] = j
                count += due_at[j] <= clock
            fit[:] = 0
            pull_gain, gain, threshold, per_t, per_unit = t * s, t * unit, t * s * lam, 1 / t, 1 / unit
            support = change = largest_change = largest_move = 0.0
            for first in range(0, count, block):
                size, active = min(block, count - first), np.uint64(0)
                _correlate(columns, due, first, size, z, correlations)
                for k in range(size):
                    j = due[first + k]
                    value = x[j] + pull_gain * pull[j] + gain * scales[j] * correlations[k]
                    excess = (value if nonnegative else abs(value)) - threshold * weights[j]
                    slope = 1 / (1 + threshold * ridge[j]) if has_ridge else 1.0
                    new = np.copysign(excess * (excess > 0), value) * slope
                    step, move = abs(new - x[j]), new - origin[j]
                    x[j], due_at[j] = new, (clock - excess * per_t) * (move == 0)
                    support += (excess > 0) * slope
                    change += step * step
                    largest_change, largest_move = max(largest_change, step), max(largest_move, abs(move))
                    moved[active], amounts[active] = j, move * scales[j] * per_unit
                    active += np.uint64(move != 0)
                _accumulate(columns, moved, np.int64(active), amounts, fit)
            spent[signal] = iteration + 1
            power = bend = 0.0
            for i in range(m):
                power += z[i] * z[i]
                bend += (fit[i] - previous_fit[i]) ** 2
                previous_fit[i] = fit[i]
            onsager = 1 - _slack(support / m, t)
            next_s = 1 + momentum * s
            if cold:
                # The plain recursion s ← 1 + b s oscillates at low rates. This is Newton's step instead.
                noise = np.sqrt(power / m) * unit + 1e-300
                next_s = s + (1 + onsager * s - s) / (
                    1 + max(onsager, 0.1) * min((s * level / noise) ** 2, 6.0)
                )
                next_s = max(next_s, 1.0, safe_threshold * 0.99**iteration * noise / level)
                momentum = min(max((next_s - 1) / s, onsager - _LEEWAY), onsager + _LEEWAY, 0.999)
            settled = abs(momentum * s + 1 - next_s) < 1e-9 * s
            if (
                settled
                and iteration
                and largest_change <= max(accuracy * level * t, _RESOLUTION * largest_move)
            ):
                steps[signal] = t
                break
            if largest_change > 1e-4 * largest_move and t * bend * unit**2 > 1.85 * (1 + momentum) * change:
                t = (
                    1.6 * (1 + momentum) * change / (bend * unit**2)
                )  # the matrix is stiffer than a Gaussian one
            if change < 0.5 * least:
                least, least_at = change, iteration
            if not (t > 0.1 and iteration < least_at + 150):
                break
            drift = 0.0
            for i in range(m):
                updated = (y[i] / unit if cold else 0) - fit[i] + momentum * z[i]
                drift += (updated - z[i]) ** 2
                z[i] = updated
            clock += _WARINESS * np.sqrt(drift / m) * unit + max(s - next_s, 0) * level
            s = next_s


@kernel
def _slack(occupancy: float, step: float) -> float:
    """1 − b. A matrix that needs a shorter step also has smaller eigenvalues, which need more momentum."""
    return (1 - occupancy) * step
