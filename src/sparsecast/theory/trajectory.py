"""State evolution: the recursion whose fixed point `predict` gives, step by step from no knowledge."""

from dataclasses import replace

import numpy as np

from ..ensembles import ScalarStage
from .fixed_point import EXACT, Settings

_MOST_STEPS = 2000
_SETTLED = 1e-5  # the relative change in the error
_FAINT = 1e-9  # a slope that stands for none
_THRESHOLDS = np.geomspace(0.1, 5, 200)  # in noise deviations


def steps_over_noise(settings: Settings, state: np.ndarray, is_exact: np.ndarray) -> np.ndarray:
    """A penalty's step over `step_for` the noise's deviation, which message passing keeps at every iteration.

    That of the fixed point leads to it (Bayati and Montanari, 2012). Where recovery is exact, many do, and
    the one that cuts the error fastest is taken.
    """
    step, noise = settings.unpack(state)
    ratios = step / settings.step_for(np.sqrt(noise))
    if is_exact.any():
        faint = np.full((len(step), _THRESHOLDS.size, is_exact.size), EXACT * settings.amplitude**2)
        trials = settings.step_for(np.sqrt(faint) * _THRESHOLDS[:, None])
        errors = settings.scalar_stage(np.log(np.concatenate([trials, faint]))).mse
        ratios = np.where(is_exact, settings.step_for(_THRESHOLDS[errors.argmin(axis=1)]), ratios)
    return ratios


def trajectory(settings: Settings, ratios: np.ndarray | None, levels: np.ndarray) -> np.ndarray:
    """The error of the zero start and of each iteration, shaped (setting, iteration), until all have settled.

    `levels` are λ over the step, which a cost that λ shapes keeps too.
    """
    source = settings.source
    power = source.per_channel(
        (source.means**2 + source.variances)[:, None, None] + np.zeros(settings.lam.size)
    )
    # With no estimate yet, the first linear stage is the best one for a signal of this power.
    start = ScalarStage(power / _FAINT + 1e-100, 0 * power, _FAINT + 0 * power, power)
    noise = settings.ensemble.linear_stage(start, settings.noise_var, settings.noise_var)[1]
    errors = [source.over_channels(power[:, 0])]
    for _ in range(_MOST_STEPS):
        noise = noise + 1e-6 * EXACT * settings.amplitude**2
        steps = [] if ratios is None else [ratios[:, None] * settings.step_for(np.sqrt(noise))]
        shaped = replace(settings, lam=levels * steps[0].mean(axis=(0, 1))) if steps else settings
        stage = shaped.scalar_stage(np.log(np.concatenate([*steps, noise])))
        errors.append(source.over_channels(stage.mse[:, 0]))
        is_moving = np.abs(errors[-1] - errors[-2]) > _SETTLED * errors[-1]
        if not np.any(is_moving & (errors[-1] > EXACT * errors[0]) & (errors[-1] * EXACT < errors[0])):
            break
        noise = settings.ensemble.linear_stage(stage, settings.lam, settings.noise_var)[1]
    return np.transpose(errors)
