"""The compiled iteration of approximate message passing, in units where columns have norm 1.

    x ← prox(x + t Aᵀz, t·s·λ)        z ← y − A x + b z        s ← 1 + b s

This is the heavy-ball method, and its fixed point is the minimiser for any b. Message passing says which b
is best, the support's size over m, and how to lower the threshold on the way there (Donoho, Maleki and
Montanari, 2009).
"""

from typing import NamedTuple

import numpy as np

from ...jit import kernel

MAX_ITERATIONS = 1500  # by then an exact method is quicker
PATIENCE = 150  # iterations in which the change must halve
_FOLDED_PATIENCE = 40  # the same for a concave cost, which a descent can finish
SAFE_OCCUPANCY = 0.66  # the share of the readings that noise alone may fill at the start
SAFETY_DECAY = 0.99  # that limit is eased at this rate, since the answer's own support may be larger
STABLE, SAFE = (
    1.85,
    1.6,
)  # step times curvature, over 1 + b: when to shorten the step, and to what. 2 diverges
SHORTEST_STEP = 0.1  # a matrix that needs less is no place for message passing
RESOLUTION = 3e-5  # of the 16-bit copy
_SHARED_BLOCK = 16  # columns that stay in the first-level cache while several signals use them
_LEEWAY = 0.1  # how far b may stray from the theory's, to keep the fixed point exact
_FIRST_WIDTH, _NARROWING, _NARROWEST = 3.0, 0.9, 1.1  # of a concave cost's bend, in thresholds
_OVERSHOOT = 0.6  # of each coordinate step (Young, 1954): the bend makes the support ill-conditioned
_FULL_SWEEPS = 12  # one sweep of coordinate descent in so many visits the zeros too
WARINESS = 1.2  # an entry's gradient is taken to move by at most this many times the mean


class Columns(NamedTuple):
    entries: np.ndarray  # 16-bit, one column to a row
    quanta: np.ndarray
    weights: np.ndarray
    ridge: np.ndarray
    #: For MCP and SCAD, where each entry's cost begins to bend and where it is flat, over λ. Otherwise empty.
    knees: np.ndarray
    nonnegative: bool
    safe_threshold: float  # in noise deviations: it keeps the support below m


class Signals(NamedTuple):
    """Each has one entry or row for each signal. The last three are written to."""

    readings: np.ndarray
    lams: np.ndarray
    gradients: np.ndarray  # Aᵀ(y − A x) at the start, or 0 for a cold one
    x: np.ndarray
    steps: np.ndarray  # t, which becomes 0 on a failure
    spent: np.ndarray


@kernel
def iterate(columns: Columns, signals: Signals, cold: bool, accuracy: float) -> None:
    """A cold start begins at zero and steers s. A warm one begins at rest, and z holds only the change."""
    entries, quanta, weights, ridge, knees, nonnegative, safe_threshold = columns
    n, m = entries.shape
    block = max(32, 2**17 // m)  # columns that stay in cache between their two uses
    z, drive = np.empty(m, np.float32), np.empty(m, np.float32)
    fit, previous_fit = np.empty(m, np.float32), np.empty(m, np.float32)
    due_at, origin = np.empty(n), np.empty(n)
    due, moved = np.zeros(n + 4, np.uint32), np.zeros(block + 4, np.uint32)
    correlations, amounts = np.empty(block + 4, np.float32), np.empty(block + 4, np.float32)
    typical_weight, has_ridge = weights.sum() / n + 1e-300, ridge.sum() > 0
    for signal in range(signals.lams.size):
        y, gradient, x = signals.readings[signal], signals.gradients[signal], signals.x[signal]
        lam, t = signals.lams[signal], signals.steps[signal]
        level, unit, support = lam * typical_weight, 1e-300, 0.0
        for i in range(m):
            unit += y[i] * y[i] / m
        unit = np.sqrt(unit)  # z is kept over this, for float32's range
        for i in range(m):
            z[i] = drive[i] = cold * y[i] / unit
            previous_fit[i] = 0
        for j in range(n):
            origin[j] = x[j]
            support += (x[j] != 0) / (1 + lam * ridge[j])
            room = lam * weights[j] - (gradient[j] if nonnegative else abs(gradient[j]))
            due_at[j] = 0 if cold or x[j] != 0 else room
        s = max(1, safe_threshold * unit / level) if cold else 1.0
        momentum = 1 - _slack(min(support / m, 0.99), t)
        clock, least, least_at = 0.0, np.inf, 0
        signals.steps[signal] = 0
        for iteration in range(MAX_ITERATIONS):
            # An entry that stays at zero is looked at again only once z has drifted far enough to lift it.
            count = 0
            for j in range(n):
                due[count] = j
                count += due_at[j] <= clock
            fit[:] = 0
            gradient_gain, gain, threshold, per_t, per_unit = t * s, t * unit, t * s * lam, 1 / t, 1 / unit
            width = _NARROWEST + cold * _FIRST_WIDTH * _NARROWING**iteration
            support = change = largest_change = largest_move = 0.0
            for first in range(0, count, block):
                size, active = min(block, count - first), np.uint64(0)
                _correlate(entries, due, first, size, z, correlations)
                for k in range(size):
                    j = due[np.uint64(first + k)]
                    value = x[j] + gradient_gain * gradient[j] + gain * quanta[j] * correlations[k]
                    excess = (value if nonnegative else abs(value)) - threshold * weights[j]
                    slope = 1 / (1 + threshold * ridge[j]) if has_ridge else 1.0
                    new = np.copysign(excess * (excess > 0), value) * slope
                    if knees.size and excess > lam * knees[j, 0]:
                        new, slope = _firm(
                            value, threshold * weights[j], lam * knees[j, 0], lam * knees[j, 1], width
                        )
                    step, move = abs(new - x[j]), new - origin[j]
                    x[j], due_at[j] = new, (clock - excess * per_t) * (move == 0)
                    support += (excess > 0) * slope
                    change += step * step
                    largest_change, largest_move = max(largest_change, step), max(largest_move, abs(move))
                    moved[active], amounts[active] = j, move * quanta[j] * per_unit
                    active += np.uint64(move != 0)
                _accumulate(entries, moved, np.int64(active), amounts, fit)
            signals.spent[signal] = iteration + 1

            power = bend = 0.0
            for i in range(m):
                power += z[i] * z[i]
                bend += (fit[i] - previous_fit[i]) ** 2 * unit**2
                previous_fit[i] = fit[i]
            next_s = 1 + momentum * s
            if cold:
                noise, onsager = np.sqrt(power / m) * unit / level + 1e-300, 1 - _slack(support / m, t)
                momentum, next_s = steer(s, onsager, noise, safe_threshold * SAFETY_DECAY**iteration)
            is_still = largest_change <= max(accuracy * level * t, RESOLUTION * largest_move)
            if iteration and is_still and abs(momentum * s + 1 - next_s) < 1e-9 * s:
                signals.steps[signal] = t
                break
            if largest_change > 1e-4 * largest_move and t * bend > STABLE * (1 + momentum) * change:
                t = SAFE * (1 + momentum) * change / bend  # the matrix is stiffer than a Gaussian one
            if change < 0.5 * least:
                least, least_at = change, iteration
            if not (
                t > SHORTEST_STEP and iteration < least_at + (_FOLDED_PATIENCE if knees.size else PATIENCE)
            ):
                break
            drift = 0.0
            for i in range(m):
                updated = drive[i] - fit[i] + momentum * z[i]
                drift += (updated - z[i]) ** 2
                z[i] = updated
            clock += WARINESS * np.sqrt(drift / m) * unit + max(s - next_s, 0) * level
            s = next_s


@kernel
def descend(columns: Columns, signals: Signals, cold: bool, accuracy: float) -> None:
    """Coordinate descent for MCP and SCAD (Breheny and Huang, 2011), which cannot swing. It is never cold."""
    entries, quanta, weights, _, knees, nonnegative, _ = columns
    n, m = entries.shape
    z = np.empty(m, np.float32)
    for signal in range(signals.lams.size):
        gradient, x, lam = signals.gradients[signal], signals.x[signal], signals.lams[signal]
        level, origin, is_still = lam * weights.sum() / n, x.copy(), False
        z[:] = 0  # the change in the residual, over `level`
        for sweep in range(MAX_ITERATIONS):
            is_full, largest_change, largest_move = is_still or sweep % _FULL_SWEEPS == 0, 0.0, 0.0
            for j in range(n):
                if x[j] == 0 and not is_full:
                    continue
                correlation, threshold = np.float32(0), lam * weights[j]
                for i in range(m):
                    correlation += np.float32(entries[j, i]) * z[i]
                value = x[j] + gradient[j] + level * quanta[j] * correlation
                excess = (value if nonnegative else abs(value)) - threshold
                new = np.copysign(max(excess, 0.0), value)
                if excess > lam * knees[j, 0]:
                    new = _firm(value, threshold, lam * knees[j, 0], lam * knees[j, 1], _NARROWEST)[0]
                further = new + _OVERSHOOT * (new - x[j])
                if min(further * new, x[j] * new) > 0:
                    new = further
                if new != x[j]:
                    amount = np.float32((new - x[j]) * quanta[j] / level)
                    for i in range(m):
                        z[i] -= amount * np.float32(entries[j, i])
                largest_change = max(largest_change, abs(new - x[j]))
                x[j], largest_move = new, max(largest_move, abs(new - origin[j]))
            signals.spent[signal] = sweep + 1
            is_still = largest_change <= max(accuracy * level, RESOLUTION * largest_move)
            if is_still and is_full:
                break


@kernel
def _firm(value: float, threshold: float, first: float, last: float, width: float) -> tuple[float, float]:
    """The proximal map of MCP or SCAD past the `first` knee, and its slope.

    The bend is kept at least `width` thresholds wide, so narrowing that is a continuation from l1.
    """
    bend = max(last - first, width * threshold)
    if abs(value) >= first + bend:
        return value, 1.0
    slope = bend / (bend - threshold)
    return np.copysign(first + (abs(value) - threshold - first) * slope, value), slope


@kernel
def steer(s: float, onsager: float, noise: float, least_threshold: float) -> tuple[float, float]:
    """b and the next s, given the theory's b and the noise's deviation over λ."""
    # The plain recursion s ← 1 + b s oscillates at low rates. This is Newton's step instead.
    next_s = s + (1 + onsager * s - s) / (1 + max(onsager, 0.1) * min((s / noise) ** 2, 6.0))
    next_s = max(next_s, 1.0, least_threshold * noise)
    return min(max((next_s - 1) / s, onsager - _LEEWAY), onsager + _LEEWAY, 0.999), next_s


@kernel
def _slack(occupancy: float, step: float) -> float:
    """1 − b. A matrix that needs a shorter step also has smaller eigenvalues, which need more momentum."""
    return (1 - occupancy) * step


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
def correlate(columns: np.ndarray, chosen: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Each row of z times each of the chosen columns."""
    count, block = chosen.size, _SHARED_BLOCK
    padded, out = np.zeros(count + 4, np.uint32), np.empty((len(z), count + 4), np.float32)
    padded[:count] = chosen
    for first in range(0, count, block):
        for row in range(len(z)):
            _correlate(columns, padded, first, min(block, count - first), z[row], out[row, first:])
    return out[:, :count]


@kernel
def combine(columns: np.ndarray, chosen: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """For each row of `amounts`, that mixture of the chosen columns."""
    block, out = _SHARED_BLOCK, np.zeros((len(amounts), columns.shape[1]), np.float32)
    places, own = np.zeros(block + 4, np.uint32), np.zeros(block + 4, np.float32)
    for first in range(0, chosen.size, block):
        size = min(block, chosen.size - first)
        for k in range(size):
            places[k] = chosen[first + k]
        for row in range(len(amounts)):
            for k in range(size):
                own[k] = amounts[row, first + k]
            _accumulate(columns, places, size, own, out[row])
    return out
