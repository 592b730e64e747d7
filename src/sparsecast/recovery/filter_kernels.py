"""The filters' inner loops, compiled. Signals are flat rows, so one loop serves any number of axes."""

from typing import Any

import numpy as np

from ..jit import kernel


@kernel
def variation_steps(
    noisy: np.ndarray, strides: np.ndarray, rates: np.ndarray, weight: float, steps: int
) -> np.ndarray:
    """Accelerated steps on total variation's dual. `rates` has a row for each axis, 0 at its far edge."""
    clean, sizes = np.empty_like(noisy), np.empty_like(noisy[0])
    for index in range(len(noisy)):
        field, ahead, x = np.zeros_like(rates), np.zeros_like(rates), clean[index]
        for step in range(steps):
            _add_divergence(noisy[index], ahead, strides, x)
            sizes[:] = 0
            for axis in range(len(rates)):
                there, own, rate = x[strides[axis] :], ahead[axis], rates[axis]
                for i in range(len(there)):
                    own[i] += rate[i] * (there[i] - x[i])
                    sizes[i] += own[i] * own[i]
            for i in range(len(sizes)):
                sizes[i] = weight / max(np.sqrt(sizes[i]), weight)
            momentum = noisy.dtype.type(step / (step + 3))
            for axis in range(len(rates)):
                last, own = field[axis], ahead[axis]
                for i in range(len(sizes)):
                    new = own[i] * sizes[i]
                    own[i], last[i] = new + momentum * (new - last[i]), new
        _add_divergence(noisy[index], field, strides, x)
    return clean


@kernel
def _add_divergence(noisy: np.ndarray, field: np.ndarray, strides: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = noisy[i]
    for axis in range(len(field)):
        own, there = field[axis], out[strides[axis] :]
        for i in range(len(there)):
            out[i] += own[i]
        for i in range(len(there)):
            there[i] -= own[i]


@kernel
def smooth_threshold(energy: Any, knee: Any) -> Any:
    """A gain near 0 for energies below `knee`, and near 1 above. `knee` must have the energies' precision."""
    ratio = knee / energy
    return knee / (knee + knee * ratio * ratio * ratio)


@kernel
def shrink_tiles(
    rows: np.ndarray, guide: np.ndarray, strips: np.ndarray, size: int, knee: Any, by_wiener: bool
) -> np.ndarray:
    """Shrinks all but each tile's mean, in place, by the energy of the `guide`.

    Row i lies in the strip of tiles `strips[i]`, and a strip's first row holds its means. Gives a row for
    each strip, with each tile's weight along it: the inverse of its gains' energy.
    """
    weights, gains = np.zeros((strips[-1] + 1, rows.shape[1]), rows.dtype), np.empty_like(rows[0])
    begun = 0
    for row in range(len(rows)):
        own, seen, total = rows[row], guide[row], weights[strips[row]]
        for i in range(len(own)):
            energy = seen[i] * seen[i]
            gains[i] = energy / (energy + knee) if by_wiener else smooth_threshold(energy, knee)
        if strips[row] == begun:
            gains[::size] = 1
            begun += 1
        for i in range(len(own)):
            own[i] *= gains[i]
            total[i] += gains[i] * gains[i]
    for strip in range(len(weights)):
        for start in range(0, rows.shape[1], size):
            weights[strip, start : start + size] = 1 / weights[strip, start : start + size].sum()
    return weights
