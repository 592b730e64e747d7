import numpy as np
import scipy.fft

import sparsecast as sc


class ScrambledHartley(sc.operators.Operator):
    """Random rows of the Hartley transform, after random flips of sign."""

    def __init__(self, n, m, rng):
        super().__init__((m, n))
        self.rows, self.signs = rng.choice(n, m, replace=False), rng.choice(np.int8([-1, 1]), n)

    def hartley(self, x):
        spectrum = scipy.fft.fft(x)
        return (spectrum.real - spectrum.imag) / len(self.rows) ** 0.5

    def forward(self, x):
        return self.hartley(x * self.signs)[..., self.rows]

    def backward(self, y):
        full = np.zeros((*y.shape[:-1], self.shape[1]), y.dtype)
        full[..., self.rows] = y
        return self.hartley(full) * self.signs
