"""What a loss is."""

import numpy as np

from ..penalties.conic import Conic


class Loss:
    """A convex cost f(z, y) of fitting z where y was read. Subclass it with `value`, `prox` and `conjugate`.

    Each method works entry by entry on NumPy arrays. The least value must be 0, at z = y.
    """

    #: Whether f is |z − y|² / 2, for which there are faster methods.
    is_squared = False

    def value(self, z: np.ndarray, y: np.ndarray) -> np.ndarray:
        """f of each entry."""
        raise NotImplementedError(f"{type(self).__name__} must define value(z, y)")

    def prox(self, v: np.ndarray, y: np.ndarray, step: np.ndarray) -> np.ndarray:
        """The z that minimises |z − v|² / 2 + step · f(z, y). `step` broadcasts against `v`."""
        raise NotImplementedError(f"{type(self).__name__} must define prox(v, y, step)")

    def conjugate(self, v: np.ndarray, y: np.ndarray) -> np.ndarray:
        """sup of v·z − f(z, y), infinite outside its domain."""
        raise NotImplementedError(f"{type(self).__name__} must define conjugate(v, y)")

    def gradient(self, z: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Optional, where f is smooth and its curvature bounded: ∂f/∂z. It lets gradient methods run."""
        raise NotImplementedError

    def check(self, y: np.ndarray) -> None:
        """Optional: raise `ValueError` for readings that the loss has no meaning for."""

    def nearest(self, z: np.ndarray) -> np.ndarray:
        """Optional, where f is infinite for some z: the nearest point of the closure of its domain."""
        return z

    def conic(self, y: np.ndarray) -> Conic | None:
        """The loss for the interior-point method, if it has such a form."""
        return None

    @property
    def is_smooth(self) -> bool:
        return type(self).gradient is not Loss.gradient

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in vars(self).items())})"
