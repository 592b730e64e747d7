import numpy as np

import sparsecast as sc


class Pinball(sc.Loss):
    """The loss of quantile regression."""

    def __init__(self, quantile):
        self.quantile = quantile

    def value(self, z, y):
        return np.maximum(self.quantile * (y - z), (1 - self.quantile) * (z - y))

    def prox(self, v, y, step):
        return v - np.clip(v - y, -step * self.quantile, step * (1 - self.quantile))

    def conjugate(self, v, y):
        return np.where((v >= -self.quantile) & (v <= 1 - self.quantile), v * y, np.inf)
