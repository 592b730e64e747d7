"""What a readout is."""

import numpy as np

from ..arrays import inner


class Readout:
    """The law of a recorded value `y`, given its input: a linear reading plus any Gaussian noise.

    A *cavity* is what all the other readings say of one reading's input: a Gaussian `mean` and `variance`.
    """

    #: What `Recovery.method` calls the readings.
    description: str
    #: For a comparator, which records only on which side of this each input lies.
    threshold: float | None = None

    @property
    def is_scale_free(self) -> bool:
        """Whether every positive multiple of a signal is recorded alike."""
        return self.threshold == 0

    def read(self, inputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """What the instrument records."""
        raise NotImplementedError

    def suited_to(self, readings: np.ndarray, noise_var: float) -> Readout:
        """Itself, if it can record such noiseless `readings`."""
        return self

    def posterior(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, ...]:
        """The mean and the variance of each real input, given its cavity and its recorded value."""
        raise NotImplementedError

    def cavity_variance(self, y: np.ndarray, mean: np.ndarray, guess: float) -> float:
        """The one variance about `mean` that best explains the recorded values."""
        raise NotImplementedError

    def own_noise(self, y: np.ndarray) -> float:
        """The variance by which recorded values would scatter about inputs that were known exactly."""
        return 0.0

    def in_scale_of(self, truth: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Each row of `x` as it is scored: at its best positive scale, if the readings cannot show that."""
        if not self.is_scale_free:
            return x
        return x * (np.maximum(inner(x, truth), 0) / (inner(x, x) + np.finfo(float).tiny))[:, None]


def as_parts(values: np.ndarray) -> np.ndarray:
    """Real values as they are, and complex ones as each real part followed by its imaginary part."""
    return np.ascontiguousarray(values, np.result_type(values, float)).view(float)
