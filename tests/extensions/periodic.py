import numpy as np

import sparsecast as sc


class Periodic(sc.Prior):
    """The signal repeats, as the vibration of a gear does."""

    name, description = "periodic", "a repeating signal"

    def __init__(self, period):
        self.period = period

    def denoise(self, noisy, sigma):
        turns = noisy.reshape(len(noisy), -1, self.period)
        return np.tile(turns.mean(axis=1), turns.shape[1])
