"""Faults of the instrument: what they cost `recover`, and what the search for them costs clean readings."""

import time
from functools import partial

import numpy as np

import sparsecast as sc

from .page import checked
from .problems import PHOTOGRAPHS, draw, photograph

_CURVES = (
    lambda t, rng: t,
    lambda t, rng: 1 - np.exp(-t / rng.uniform(0.1, 0.5)),
    lambda t, rng: np.sin(2 * np.pi * rng.uniform(0.5, 2) * t),
)


def _size(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def _curve(y, rng, kinds):
    return (
        rng.choice([-1, 1])
        * _size(rng, 0.003, 0.06)
        * _CURVES[rng.choice(kinds)](np.linspace(0, 1, y.size), rng)
    )


def _some(y, rng, count):
    return np.isin(np.arange(y.size), rng.choice(y.size, count, replace=False))


def _wild(y, rng):
    errors = rng.choice([-1, 1], y.size) * rng.uniform(0.5, 1.5, y.size) * _size(rng, 2, 20)
    return y + _some(y, rng, round(rng.uniform(0.01, 0.02) * y.size)) * errors * y[y > np.median(y) / 2].std()


#: Each takes clean readings through masks, and draws its own size.
FAULTS = {
    "straight drift of gain": lambda y, rng: y * (1 + _curve(y, rng, [0])),
    "curved drift of gain": lambda y, rng: y * (1 + _curve(y, rng, [1, 2])),
    "drift of offset": lambda y, rng: y + y.mean() * _curve(y, rng, [0, 1, 2]),
    "dark level": lambda y, rng: y + y.mean() * _size(rng, 0.01, 0.15),
    "wild readings": _wild,
    "clipping": lambda y, rng: np.minimum(y, np.quantile(y, 1 - rng.uniform(0.01, 0.05))),
    "dropped readings": lambda y, rng: y * ~_some(y, rng, rng.integers(1, 4)),
}


def all_together(y, rng):
    for name in list(FAULTS)[1:]:
        y = FAULTS[name](y, rng)
    return y


def _camera():
    import pywt

    return pywt.data.camera().reshape(64, 8, 64, 8).mean(axis=(1, 3))


def _error_db(r, x):
    return 10 * np.log10(np.mean((r.x - x) ** 2) / x.var())


def _trials(design, names, rng):
    """For each fault and photograph: the loss against clean readings, and the claim less the true error."""
    losses, gaps = {}, {}
    for name in names:
        x, A = photograph(name, 64), design.operator(rng)
        clean = A @ x.ravel() + (x.var() * x.size / 4e3) ** 0.5 * rng.standard_normal(A.shape[0])
        for fault, spoil in ({"none": lambda y, rng: y} | FAULTS | {"all together": all_together}).items():
            r = sc.recover(A, spoil(clean, rng), shape=x.shape)
            losses.setdefault(fault, []).append(_error_db(r, x))
            gaps.setdefault(fault, []).append(r.nmse_db - _error_db(r, x))
    return {fault: (np.subtract(losses[fault], losses["none"]), np.array(gaps[fault])) for fault in losses}


def cost(seed):
    """Faults of the instrument, against clean readings.

    Six 64 x 64 photographs through masks that were planned for PyWavelets' camera at −15 dB, at an SNR of
    30 dB. Each fault's size is drawn afresh: drifts of 0.3 to 6%, straight, settling or swinging; a dark
    level of 1 to 15%; 1 to 2% of the readings wild by 1 to 30 deviations; the top 1 to 5% clipped; 1 to 3
    dropped.
    The targets are a loss of 1 dB, or 2 dB for all together, and a claim within 3 dB. A positive claim
    is cautious.
    """
    rng, camera = np.random.default_rng(seed + 8), _camera()  # the search was tuned on lower seeds
    for sampling in ("random", "multilevel"):
        design = sc.plan(camera, target_nmse_db=-15, snr_db=30, patterns="masks", sampling=sampling)
        for fault, (losses, gaps) in _trials(design, rng.choice(PHOTOGRAPHS, 6, replace=False), rng).items():
            met = losses <= 1 + (fault == "all together")
            yield {
                "masks": f"{design.measurements} {sampling}",
                "fault": fault,
                "mean loss, dB": f"{losses.mean():.2f}",
                "worst loss, dB": f"{losses.max():.2f}",
                "loss within target": checked(f"{met.sum()} of {met.size}", met.all()),
                "claim less error, dB": f"{gaps.min():+.1f} to {gaps.max():+.1f}",
            }


def _any_kind(seed):
    problem = draw(seed, 4096)
    return problem.A, problem.y, problem.x, problem.options


def _planned(designs, seed):
    """A photograph, or every other time a test target, which may lie across the pixels."""
    rng = np.random.default_rng(seed)
    angle, period = rng.choice([0, rng.uniform(0, np.pi)]), rng.uniform(6, 24)
    along, across = np.tensordot(
        [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]], np.indices((64, 64)) - 31.5, 1
    )
    waves = np.sin(2 * np.pi * along / period), np.sin(2 * np.pi * across / period)
    targets = (1 + waves[0]) / 2, waves[0] > 0, waves[0] * waves[1] > 0, np.hypot(along, across) < period
    x = photograph(rng.choice(PHOTOGRAPHS), 64) if seed % 2 else targets[rng.integers(len(targets))]
    design, x = designs[rng.integers(len(designs))], 255.0 * x
    A = design.operator(rng)
    return A, A @ x.ravel() + design.noise_var**0.5 * rng.standard_normal(A.shape[0]), x, {"shape": x.shape}


def _timed(problem, faults):
    A, y, x, options = problem()  # afresh, since an operator remembers what was learned of it
    start = time.process_time()
    r = sc.recover(A, y, faults=faults, **options)
    return r, time.process_time() - start, _error_db(r, x)


def _searched(case, make, seeds):
    reported, losses, seconds = 0, [], []
    for at, problem in enumerate(partial(make, own) for own in seeds):
        is_timed = at % 5 == 0
        runs = {looks: _timed(problem, looks) for looks in ([False, True] if is_timed and at % 2 else [True])}
        if False not in runs and (is_timed or runs[True][0].faults):
            runs[False] = _timed(problem, False)
        reported += bool(runs[True][0].faults)
        losses.append(runs[True][2] - runs[False][2] if False in runs else 0.0)
        if is_timed:
            seconds.append((runs[True][1], runs[False][1]))
    searched, plain = np.transpose(seconds[1:])  # the first loads the compiled kernels
    return {
        "problems": case,
        "faults reported": checked(f"{reported} of {len(seeds)}", reported <= 0.02 * len(seeds)),
        "mean loss, dB": checked(f"{np.mean(losses):.3f}", np.mean(losses) <= 0.1),
        "worst loss, dB": f"{np.max(losses):.2f}",
        "more time, in all": checked(
            f"{searched.sum() / plain.sum() - 1:+.1%}", searched.sum() <= 1.25 * plain.sum()
        ),
        "more time, median": f"{np.median(searched / plain) - 1:+.1%}",
    }


def invented(seed):
    """The search for faults, on clean readings.

    The problems of every kind have up to 4,096 unknowns. The planned ones are 64 x 64 photographs, gratings,
    bars, chequerboards and discs, through 200 or 800 multilevel cosines, Walsh patterns or masks. Where no
    fault is reported, the estimate is that of `faults=False`. Every fifth problem is run both ways in
    alternating order, for processor time. The targets are 2% reported, 0.1 dB and 25% more time.
    """
    seeds = range(10_300 + 300 * seed, 10_600 + 300 * seed)
    yield _searched("every kind", _any_kind, seeds)
    designs = [
        sc.plan(_camera(), measurements=m, snr_db=30, patterns=patterns, sampling="multilevel")
        for m in (200, 800)
        for patterns in ("any", "binary", "masks")
    ]
    yield _searched("planned", partial(_planned, designs), seeds[:150])
