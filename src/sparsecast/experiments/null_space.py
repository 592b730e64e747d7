"""The number of rows at which basis pursuit first fails, without solving it once.

Recovery is exact when some u with |u| < 1 off the support, and the signal's signs on it, is orthogonal to
the null space. Each row removed adds one null direction, and so one linear equation on u. A small simplex
method meets the equations one after another until one cannot be met.
"""

import numpy as np

from ..jit import kernel

_BOUND = 1 - 1e-9  # on the boundary the minimiser is not unique, which counts as failure


@kernel
def equations_met(equations: np.ndarray) -> int:
    """How many leading rows [b, a] can have b·u + a = 0 for one u in the cube. The rows are overwritten."""
    size = equations.shape[1] - 1
    u, basic, used = np.zeros(size), np.empty(len(equations), np.int64), np.empty(len(equations), np.int64)
    count = 0
    for index in range(len(equations)):
        row = equations[index, :size]
        missing = -equations[index, size]
        for j in range(size):
            missing -= row[j] * u[j]
        for k in range(count):
            _eliminate(row, equations[used[k]], basic[k])
        for _ in range(100 * size + 1):
            entering, promise = -1, 1e-11
            for j in range(size):
                reach = abs(row[j]) * _BOUND - np.copysign(1.0, missing) * row[j] * u[j]
                if reach > promise:
                    entering, promise = j, reach
            if entering < 0:
                if abs(missing) > 1e-10:
                    return index
                break
            sign = np.copysign(1.0, missing * row[entering])
            length, blocking = _BOUND - sign * u[entering], -1
            if abs(missing) <= length * abs(row[entering]):
                length, blocking = abs(missing / row[entering]), count
            for k in range(count):
                speed = -sign * equations[used[k], entering]
                room = _BOUND - np.copysign(1.0, speed) * u[basic[k]]
                if room < length * abs(speed) and abs(speed) > 1e-11:
                    length, blocking = max(room, 0.0) / abs(speed), k
            u[entering] += sign * length
            missing -= sign * length * row[entering]
            for k in range(count):
                u[basic[k]] -= sign * length * equations[used[k], entering]
            if blocking >= 0:
                used[count], basic[blocking] = index, entering
                pivot_row = equations[used[blocking], :size]
                scale = 1 / pivot_row[entering]
                for j in range(size):
                    pivot_row[j] *= scale
                for k in range(count + 1):
                    if k != blocking:
                        _eliminate(equations[used[k], :size], pivot_row, entering)
                if blocking == count:
                    count += 1
                    break
    return len(equations)


@kernel
def _eliminate(row: np.ndarray, pivot_row: np.ndarray, place: int) -> None:
    amount = row[place]
    for j in range(row.size):
        row[j] -= amount * pivot_row[j]
    row[place] = 0


@kernel
def rows_needed_gaussian(equations: np.ndarray, n: int) -> np.ndarray:
    """For each trial's equations, which come straight from Gaussian null directions."""
    needed = np.empty(len(equations), np.int64)
    for trial in range(len(equations)):
        needed[trial] = n - equations_met(equations[trial])
    return needed


@kernel
def rows_needed(matrix: np.ndarray, signal: np.ndarray) -> int:
    """The fewest leading rows of `matrix` that recover `signal`, or one more than all if they do not."""
    m, n = matrix.shape
    # Gram-Schmidt gives the direction that each row alone covers. Unit rows stand for those never measured.
    directions, owners, found = np.zeros((n + 1, n)), np.empty(n, np.int64), 0
    for i in range(m + n):
        if found == n:
            break
        new, before, after = directions[found], 0.0, 0.0
        for j in range(n):
            new[j] = matrix[i, j] if i < m else 1.0 * (j == i - m)
            before += new[j] ** 2
        for k in range(2 * found):
            old, overlap = directions[k % found], 0.0
            for j in range(n):
                overlap += new[j] * old[j]
            for j in range(n):
                new[j] -= overlap * old[j]
        for j in range(n):
            after += new[j] ** 2
        if after > 1e-24 * before:
            for j in range(n):
                new[j] /= np.sqrt(after)
            owners[found] = min(i, m)
            found += 1
    zeros = 0
    for j in range(n):
        zeros += signal[j] == 0
    equations = np.zeros((n, zeros + 1))
    for k in range(n):
        place = 0
        for j in range(n):
            if signal[j] == 0:
                equations[k, place] = directions[n - 1 - k, j]
                place += 1
            else:
                equations[k, zeros] += np.sign(signal[j]) * directions[n - 1 - k, j]
    met = equations_met(equations)
    return owners[n - 1 - met] + 1 if met < n else 0
