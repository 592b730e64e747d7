"""What a prior is."""

import numpy as np

from ...arrays import probe_rng
from ...message_passing import Denoiser
from ...operators import Operator
from ..blend import Blend
from ..task import Task


class Prior:
    """A belief about signals, as a way to denoise them. Subclass it with `denoise`, and pass it to `recover`.

    It then serves every operator. All else is optional.
    """

    name = "denoiser"
    """What `Recovery.basis` calls it."""
    description = "your denoiser"
    """What `Recovery.method` calls it."""
    has_offset = True
    """Whether adding a constant makes a signal no less likely."""
    is_learned = False
    """Whether its `denoiser` gives a true posterior, which suits a noise that differs from entry to entry."""
    is_simple = False
    """Whether it is a plain rival, which competes only where message passing is in doubt."""
    effort = (60, 0.05, 4)
    """For message passing: the most iterations, the change at which to stop, and the wait for a gain."""
    steepness = 1.55
    """For message passing: the odds of its slope over those of a posterior mean with the same error, on which
    the noise and error estimates rest. This is that of shrinkage filters, on PyWavelets' pictures and ECG."""
    cooling = 0.9
    """For annealing: the factor on the noise's deviation at each step."""
    quench = 0.75
    """The same while the noise level is so high that the denoiser sees little."""
    gains_late = False
    """For annealing: whether it lags at first, so that it should be given longer."""
    restored = 0.0
    """For annealing: the share of what the denoiser removes, and the readings ask for, that is put back."""
    takes_a_noise_map = False
    """Whether `sigma` may also have the shape of the stack, with a deviation for each pixel."""

    def adopt_settings(self, other: Prior) -> None:
        """For a prior that only rearranges what it passes to the `other`."""
        names = "name description has_offset is_simple effort steepness cooling quench gains_late restored"
        vars(self).update({name: getattr(other, name) for name in names.split()})

    def denoise(self, noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        """Estimates of a stack of signals or images, given the deviation of each one's white noise."""
        raise NotImplementedError(f"{type(self).__name__} must define denoise(noisy, sigma)")

    def members(self, noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        """Several such estimates, along a new first axis, which message passing may blend."""
        return self.denoise(noisy, sigma)[None]

    def denoiser(self, task: Task) -> Denoiser:
        """For one run of message passing, which also needs the slope."""
        return Blend(self.members, task, self.steepness)

    def bases(self, task: Task) -> tuple[Operator | None, ...]:
        """Where a matrix must mix well for message passing to suit this prior. None is the identity."""
        return None, task.cosines  # a denoiser keeps both edges and slow waves

    def finisher(self, sides: tuple[int, ...]) -> Prior | None:
        """A slower and finer prior, which goes on from the answer that has won."""
        return None

    def suits(self, task: Task) -> bool:
        """Whether the matrix mixes well enough for message passing with this prior."""
        return not any(map(task.mixing_fault, self.bases(task)))

    def handicap(self, task: Task) -> float:
        """A factor on its held-out error, where that flatters it."""
        return 1.0

    def lost_texture(self, task: Task) -> float:
        """A factor on its error in a rehearsal, where the estimate is easier to recover than the signal."""
        return 1.0

    def look_alike(self, x: np.ndarray, turn: int) -> np.ndarray:
        """Signals as likely as the stack `x`, but placed otherwise. Each `turn` gives others."""
        axes, places = tuple(range(1, x.ndim)), probe_rng().random((turn + 1, x.ndim - 1))[-1]
        margins = [(0, 0), *((side, 0) for side in x.shape[1:])]
        shifts = (places * np.array(x.shape[1:]) / 2).astype(int) + 1
        moved = np.roll(np.pad(x, margins, "symmetric"), tuple(-shifts), axes)
        return moved[tuple(map(slice, x.shape))]
