"""The stability of replica symmetry (de Almeida and Thouless, 1978)."""

import numpy as np

from ..ensembles import ScalarStage
from .fixed_point import Settings


def replicon_growth(settings: Settings, state: np.ndarray, steepest: float = np.inf) -> np.ndarray:
    """The factor by which one pass through both stages scales a small difference between two replicas.

    Replica symmetry is stable up to 1. Slopes of the scalar map count as at most `steepest`.
    """

    def compute(part: Settings, points: slice) -> np.ndarray:
        own = state[:, None, points]
        channel, (step, noise) = part.channel(own), part.unpack(own)
        slope, squared_slope = map(
            part.source.per_channel, (channel.basics[1], channel.squared_slope(steepest))
        )
        # The difference passes through the linear stage as the effective noise does.
        difference = np.eye(len(step))[:, :, None]
        probe = ScalarStage(step, difference, slope, squared_slope * difference)
        growth = np.moveaxis(part.ensemble.linear_stage(probe, part.stage_lam, 0.0)[1], -1, 0)
        finite = np.isfinite(growth).all(axis=(1, 2))
        growth = np.where(finite[:, None, None], growth, 0)
        largest = growth[:, 0, 0] if len(step) == 1 else np.linalg.eigvals(growth).real.max(axis=-1)
        least_squares = (part.lam == 0) & (part.ensemble.rank >= 1) & np.isfinite(noise[0, 0])
        return np.where(least_squares, 0, np.where(finite, largest, np.inf))

    return settings.in_chunks(compute, closed_form=not settings.source.complex)
