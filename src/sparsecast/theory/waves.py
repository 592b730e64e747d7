"""The Bayes estimator through a coupled matrix, where recovery travels from block to block.

That takes hundreds of plain steps. All blocks share one law, so its error is tabulated once.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..ensembles import ScalarStage
from .scalar import ScalarChannel

if TYPE_CHECKING:
    from .fixed_point import Settings

_LOG_NOISES = np.r_[np.linspace(-50, -11, 14), np.linspace(-10, 8, 120)]  # over the non-zeros' power
_STEPS = 1500  # about what `recover` allows
_SETTLED = 1e-7


def travelled(settings: Settings) -> np.ndarray:
    """The state in which message passing comes to rest, or has come after all its steps."""
    source, count = settings.source, settings.source.channel_count
    first = source.channels == 0
    masses, law_of = np.unique(source.masses[first] * count, axis=1, return_inverse=True)
    fields = {
        name: getattr(source, name)[first] for name in ("means", "variances", "cells", "channels", "blocks")
    }
    one, logs = replace(source, masses=masses, **fields), _LOG_NOISES + 2 * np.log(settings.amplitude)
    noises = np.exp(logs)[None, :, None] + np.zeros(masses.shape[1])
    table = np.log(one.per_channel(ScalarChannel(one, None, noises, noises).basics[0])[0].T + 1e-300)
    # The laws' tables lie end to end, so that one interpolation serves all the settings.
    span = 2 * np.ptp(logs)
    places, state = (logs + span * np.arange(len(table))[:, None]).ravel(), settings.start(1.0)[:, None]
    for _ in range(_STEPS):
        state = np.clip(state, logs[0], logs[-1])
        error, noise = np.exp(np.interp(state + span * law_of, places, table.ravel())), np.exp(state)
        state, before = settings.advance(ScalarStage(noise, noise, error / noise, error)), state
        if np.abs(state - before).max() < _SETTLED:
            break
    return state[:, 0]
