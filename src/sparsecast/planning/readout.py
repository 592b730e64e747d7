"""Plans through a readout. They are for `recover`, so they are made by trial."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Seed, probe_rng
from ..ensembles import Ensemble, RowOrthogonal
from ..ensembles.truncated import Truncated
from ..readouts import Bits, Poisson, Quantiser, as_parts
from ..signals.tabulated import Tabulated
from .alternative import Alternative
from .brief import Brief
from .calibration import Calibration
from .contest import UnreachableError
from .design import Design
from .drafts import draft
from .schedule import Schedule
from .structured import Structured, obstacle

_RANGED_ENTRIES, _RANGED_DRAWS = 2**18, (3, 64)  # of the signals whose readings set a quantiser's range
_HEADROOM = 1.25  # over the range of the examples' readings, of which a lost one would be the strongest
_MANY_BINS = 64  # with fewer, one range cannot hold the low frequencies and still resolve the high ones
_ROUGH, _CAREFUL = (0.3, 0.25), (0.1, 0.15)  # strides and final brackets, relative to m
_SCREENED = 8  # one draw in so many ranks the kinds of design


def plan_through_readout(brief: Brief, rng: Seed) -> Design:
    kinds, goal_db = _kinds(brief), brief.goal_db
    few = max(2, kinds[0].count // _SCREENED)
    counts: list[int | None]
    levels: list[Any] = [None] * len(kinds)
    if brief.budget is None:
        counts = [kind.estimate(brief.n / 2, *_ROUGH, few) for kind in kinds]
        order = np.argsort([count or np.inf for count in counts], kind="stable")
        best, rough = kinds[order[0]], counts[order[0]]
        m = rough and best.fewest(rough, *_CAREFUL)
    else:
        counts = [max(brief.budget // kind.unit, 1) * kind.unit for kind in kinds]
        levels = [kind.mean_db(count or 0, few) for kind, count in zip(kinds, counts, strict=True)]
        order = np.argsort(levels, kind="stable")
        best, rough, m = kinds[order[0]], None, counts[order[0]]
    if not m:
        reached = best.level_db(brief.most_count, None if rough else few)
        raise UnreachableError(
            f"target_nmse_db is {goal_db:g}, but the best reachable is {reached:.1f} dB, with "
            f"{brief.readout} and {brief.most_count} measurements; ease the target or the readout",
            reached,
        )
    others = [(kinds[at].draft(m), counts[at], levels[at]) for at in order[1:]]
    alternatives = tuple(
        Alternative(count and max(count, m), own.ensemble, own.basis, own.estimator, own.sampling, level)
        for own, count, level in others
    )
    return replace(best.design(m, rng), alternatives=alternatives)


def _kinds(brief: Brief) -> list[Calibration]:
    """Random patterns, and the likeliest of those that favour low frequencies, where each makes sense."""
    readout, reason = brief.readout, obstacle(brief)
    needs_structure = brief.is_kspace or brief.sampling in ("multilevel", "lowest")
    if needs_structure and reason:
        raise ValueError(f"patterns is {brief.patterns!r} and sampling is {brief.sampling!r}, but {reason}")
    bins = 2**readout.count if isinstance(readout, Bits) else np.inf
    bins = readout.edges.size + 1 if isinstance(readout, Quantiser) else bins
    kinds = (
        [] if needs_structure else [Calibration(brief, partial(_read_out, brief, partial(_random, brief)))]
    )
    if needs_structure or (brief.sampling == "auto" and not reason and bins >= _MANY_BINS):
        structured = Structured(_with_shot_noise(brief), weighted=False)
        kinds.append(Calibration(brief, partial(_read_out, brief, structured.drafters()[0]), structured.unit))
    return kinds


def _with_shot_noise(brief: Brief) -> Brief:
    """The brief by which a density is shaped. A mask passes half of the light."""
    if not isinstance(brief.readout, Poisson):
        return brief
    light = _signals(brief).sum(axis=1).real.mean() / 2
    return replace(brief, noise=("detector_var", max(float(brief.readout.shot_noise(light)), 0)))


def _random(brief: Brief, m: int, rng: Seed) -> Design:
    """Coarse readings may need to outnumber the entries, and then the signal is padded with zeros."""
    schedule = Schedule.scrambled(brief.transform, brief.n, m, 1, brief.patterns == "masks", True, rng)
    rate, kept, complex_ = m / brief.n, brief.n / schedule.length, brief.signal.complex
    ensemble: Ensemble = (
        RowOrthogonal(rate, complex=complex_) if kept == 1 else Truncated(rate, kept, complex=complex_)
    )
    return draft(brief, "random", schedule, ensemble, Tabulated.of(brief.signal), rng)


def _read_out(brief: Brief, drafter: Callable[[int, Seed], Design], m: int, rng: Seed) -> Design:
    """The design with its readout. The range is set on a fixed draw, so that `rng` does not move it."""
    design, readout = drafter(m, rng), brief.readout
    assert readout is not None
    noise_var = brief.noise_var(m) * brief.gain(m) ** 2
    readings = design.operator(0).forward(_signals(brief))
    if isinstance(readout, Bits) and design.schedule.sides is not None:
        low, high = as_parts(readings).min(), as_parts(readings).max()
        reach = _HEADROOM * (high - low) / 2 + 3 * noise_var**0.5
        readout = Quantiser.uniform(readout.count, (low + high) / 2 - reach, (low + high) / 2 + reach)
    return replace(design, noise_var=noise_var, readout=readout.suited_to(readings, noise_var))


def _signals(brief: Brief) -> np.ndarray:
    return brief.signal.draw(brief.n, int(np.clip(_RANGED_ENTRIES // brief.n, *_RANGED_DRAWS)), probe_rng())
