import numpy as np

import sparsecast as sc


class Berhu(sc.Penalty):
    """The reversed Huber penalty: |x| up to 1, and quadratic beyond."""

    convex = True

    def value(self, x):
        return np.abs(x) + np.maximum(np.abs(x) - 1, 0) ** 2 / 2

    def prox(self, v, step):
        return np.sign(v) * np.clip(np.abs(v) - step, 0, np.abs(v) / (1 + step))

    def conjugate(self, v):
        return np.maximum(v**2 - 1, 0) / 2
