"""Predictions for masks, and what plans achieve. Nothing here was tuned on these pictures or ECG windows."""

from functools import partial

import numpy as np
from scipy.optimize import brentq, minimize_scalar

import sparsecast as sc
from sparsecast.arrays import standard_normal

from .accuracy import db, error_db
from .harness import Result, median_time, once
from .page import checked, target
from .real_signals import PHOTOGRAPHS, photograph

_DRAWS = 1000


def _pictures(side):
    return [255 * photograph(name, side) for name in PHOTOGRAPHS]


def _examples(side):
    """PyWavelets' three photographs, from which the plans are made."""
    import pywt

    pictures, step = (pywt.data.camera(), pywt.data.ascent(), pywt.data.aero()), 512 // side
    return [own.reshape(side, step, side, step).mean(axis=(1, 3)) for own in pictures]


def _read(A, x, noise_var, rng):
    return A @ x.ravel() + noise_var**0.5 * standard_normal(rng, A.shape[0], A.is_complex)


def _achieved(design, x, rng, **options):
    A = design.operator(rng)
    return design.solve(A, _read(A, x, design.noise_var, rng), **options).x


def _window(record, n, rng):
    start = rng.integers(record.size - n)
    return record[start : start + n]


def confidence(seed, record):
    """Plans at confidence 0.9, with masks, for very sparse signals and from ECGs.

    The share of 1,000 fresh draws of signal and noise that meet the target, at an SNR of 30 dB. The operator
    is drawn afresh for every ten, or every one for `recover`. ECG plans are made from the first half of
    MIT-BIH record 100, and tried on windows of the second.
    """
    rng, (first, second) = np.random.default_rng(seed), np.load(record).astype(float).reshape(2, -1)
    cases = [
        (sc.Sparse(0.1), 64, -15, {"patterns": "masks"}),
        (sc.Sparse(0.05), 256, -20, {"patterns": "masks"}),
        (sc.Sparse(0.005), 256, -20, {}),
        (first, 256, -15, {"sampling": "random"}),
        (first, 256, -18, {"sampling": "random", "patterns": "masks"}),
        (first, 256, -15, {"patterns": "masks"}),
        (first, 1024, -20, {}),
        (first, 512, -20, {"estimator": "recover", "sampling": "random"}),
    ]
    for signal, n, goal, options in cases:
        design, is_law = sc.plan(signal, n, target_nmse_db=goal, snr_db=30, **options), signal is not first
        met, (shared, loose) = 0, (10, {"tol": 1e-3}) if design.penalty else (1, {})
        for _ in range(_DRAWS // shared):
            draws = [signal.sample(n, rng=rng) if is_law else _window(second, n, rng) for _ in range(shared)]
            A, x = design.operator(rng), np.transpose(draws)
            y = np.transpose([_read(A, own, design.noise_var, rng) for own in draws])
            errors = np.mean((design.solve(A, y, **loose).x - x) ** 2, axis=0)
            powers = np.mean(x**2, axis=0) if is_law else x.var(axis=0)
            met += np.sum((errors <= 10 ** (goal / 10) * powers) | (powers == 0))
        yield {
            "signal": signal if is_law else "ECG",
            "n": n,
            "target (dB)": goal,
            "patterns": f"{design.patterns}, {design.sampling}",
            "estimator": design.estimator,
            "m": design.measurements,
            "success": f"{met / _DRAWS:.1%}" + " **missed**" * int(met < 0.88 * _DRAWS),
        }


def _falling(kind, shape, rng):
    """A mask with a random rate and a random power law, which is smooth or steps down by octaves."""
    axes = [np.abs(np.arange(s) - s // 2) * 2 / s if kind == "fourier" else np.arange(s) / s for s in shape]
    grid = np.array(np.meshgrid(*axes, indexing="ij")) + 0.5 / shape[0]
    radius = np.linalg.norm(grid, axis=0) if rng.random() < 0.6 else 2 ** np.ceil(np.log2(grid.max(axis=0)))
    power, rate = rng.uniform(1, 2.5) * len(shape), np.exp(rng.uniform(*np.log([0.05, 0.6])))
    core = brentq(lambda core: np.minimum((core / radius) ** power, 1).mean() - rate, 1e-6, 2)
    return getattr(sc.operators, kind)(shape, mask=rng.random(shape) < (core / radius) ** power)


def masks(seed, record):
    """Predictions for masks, against solves.

    Each case has its own mask, at a rate from 0.05 to 0.6, and is solved at the predicted λ. Pictures are
    scikit-image's at 128 x 128, with noise of 2 to 10 grey levels. ECG windows have 2,048 samples, with noise
    of 5 to 25 µV. Walsh masks go with Haar's basis, and the others with sym8 or db4. A refused mask counts as
    a miss.
    """
    rng, pictures = np.random.default_rng(seed), _pictures(128)
    ecg = 400 * np.load(record).astype(float).reshape(2, -1)[1]
    sources = {
        "one picture": (lambda: [pictures[rng.integers(len(pictures))]], 50),
        "16 ECG windows": (lambda: [_window(ecg, 2048, rng) for _ in range(16)], 20),
        "one ECG window": (lambda: [_window(ecg, 2048, rng)], 20),
    }
    for name, (draw, count) in sources.items():
        for kinds, wavelets, within in (
            (["hadamard"], ["haar"], 0.5),
            (["dct", "fourier"], ["sym8", "db4"], 1),
        ):
            gaps = []
            for _ in range(count):
                signals, wavelet, noise_var = draw(), str(rng.choice(wavelets)), rng.uniform(2, 10) ** 2
                A, x = (
                    _falling(rng.choice(kinds), signals[0].shape, rng),
                    np.reshape(signals, (len(signals), -1)).T,
                )
                try:
                    p = sc.predict(sc.Empirical(signals, wavelet), A, noise_var=noise_var)
                except sc.NotCoveredError:
                    continue
                y = np.transpose([_read(A, own, noise_var, rng) for own in x.T])
                found = sc.solve(A, y, p.lam, basis=wavelet, shape=signals[0].shape, tol=1e-2).x
                gaps.append(p.mse_db - db(np.mean(np.abs(found - x) ** 2)))
            share = np.sum(np.abs(gaps) <= within) / count
            yield {
                "signal": name,
                "masks": f"{count} {' or '.join(kinds)}",
                "refused": count - len(gaps),
                "predicted − solved (dB)": f"{np.mean(gaps):+.2f}, from {min(gaps):+.2f} to {max(gaps):+.2f}",
                "within": f"{within} dB: {share:.0%}" + " **missed**" * int(share < 0.95),
            }


@target(5)
def mask_prediction(seed):
    """`predict` for a mask.

    The peer is our own `solve` at a gap of 1e-3, searching λ to 15% with the true picture in hand.
    """
    rng = np.random.default_rng(seed)
    for kind, wavelet, side in (("hadamard", "haar", 128), ("dct", "sym8", 128), ("fourier", "db4", 256)):
        x, A = _pictures(side)[0], _falling(kind, (side, side), rng)

        def error(log_lam, A=A, x=x, y=_read(A, x, 25, rng), wavelet=wavelet):  # noqa: B008
            return error_db(sc.solve(A, y, np.exp(log_lam), basis=wavelet, shape=x.shape, tol=1e-3).x, x)

        search = partial(minimize_scalar, error, bounds=np.log([1, 50]), options={"xatol": 0.15})
        ours = median_time(
            lambda A=A, x=x, wavelet=wavelet: sc.predict(sc.Empirical(x, wavelet), A, noise_var=25)
        )
        yield Result(f"{kind}, {wavelet}, {side} x {side}", ours, {"solving": once(search)[0]})


def budgets(seed):
    """Plans for a budget, against both rivals.

    Plans for `recover` from PyWavelets' three photographs, tried on scikit-image's eight, at 128 x 128. The
    noise is in grey levels, on orthonormal rows. The gain is over the better rival on each picture. The
    targets are 1 dB on average, and no loss in any setting.
    """
    rng, pictures, n = np.random.default_rng(seed), _pictures(128), 128**2
    order = np.hypot(*np.indices((128, 128))).argsort(axis=None).argsort().reshape(128, 128)
    for rate in (0.02, 0.05, 0.1, 0.25):
        for deviation in (2, 10):
            m, errors = round(rate * n), []
            design = sc.plan(
                _examples(128), measurements=m, noise_var=deviation**2 * n / m, estimator="recover"
            )
            lowest, scrambled = sc.operators.dct(order.shape, mask=order < m), sc.operators.dct(n, m, rng=rng)
            for x in pictures:
                random = sc.recover(scrambled, _read(scrambled, x, design.noise_var, rng), shape=x.shape).x
                inverted = lowest.H @ _read(lowest, x, deviation**2, rng)
                errors.append([error_db(own, x) for own in (_achieved(design, x, rng), random, inverted)])
            ours, random, inverted = np.transpose(errors)
            gain = np.mean(np.minimum(random, inverted) - ours)
            yield {
                "rate": rate,
                "noise": deviation,
                "plan": design.sampling,
                "over random (dB)": f"{np.mean(random - ours):+.2f}",
                "over inverted (dB)": f"{np.mean(inverted - ours):+.2f}",
                "gain (dB)": checked(f"{gain:+.2f}", gain >= 0),
            }


def savings(seed):
    """Readings for a target, against random patterns.

    A plan for each of four of scikit-image's photographs at 64 x 64, for −15 dB at an SNR of 30 dB and
    confidence 0.9. Success is over 25 fresh draws of operator and noise for each, or 10 for `recover`. The
    target is 30% fewer.
    """
    rng = np.random.default_rng(seed)
    for options in ({}, {"patterns": "masks"}, {"estimator": "recover"}):
        saved, met = [], []
        for x in _pictures(64)[:4]:
            best, random = (
                sc.plan(x, target_nmse_db=-15, snr_db=30, sampling=own, **options)
                for own in ("auto", "random")
            )
            saved.append(1 - best.measurements / random.measurements)
            draws, loose = (25, {"tol": 1e-2}) if best.penalty else (10, {})
            met += [error_db(_achieved(best, x, rng, **loose), x) <= -15 for _ in range(draws)]
        yield {
            "patterns": best.patterns,
            "asked for": options.get("estimator", "l1"),
            "fewer readings": checked(
                f"{np.mean(saved):.0%}, from {min(saved):.0%} to {max(saved):.0%}", np.mean(saved) >= 0.3
            ),
            "success": checked(f"{np.mean(met):.0%}", np.mean(met) >= 0.88),
        }


def kspace(seed):
    """Planned k-space, against the usual masks.

    Plans for `recover` from PyWavelets' three photographs, tried with `recover` on four of scikit-image's, at
    128 x 128 with noise of 2 grey levels. The rivals have the same count: SigPy's Poisson disc with a 16 x 16
    centre, and fastMRI's random lines around a full centre of 8% or 4% of the lines.
    """
    import sigpy.mri

    rng, shape = np.random.default_rng(seed), (128, 128)
    for patterns in ("kspace", "lines"):
        for acceleration in (4, 8):
            usual = sigpy.mri.poisson(shape, acceleration, calib=(16, 16), seed=seed).real > 0
            if patterns == "lines":
                is_outer = np.abs(np.arange(128) - 63.75) > 128 * 0.16 / acceleration
                ranks = (is_outer + rng.random(128)).argsort().argsort()
                usual = np.broadcast_to((ranks < 128 // acceleration)[:, None], shape)
            design = sc.plan(
                _examples(128), measurements=usual.sum(), noise_var=4, patterns=patterns, estimator="recover"
            )
            operators = [sc.operators.fourier(shape, mask=mask) for mask in (design.mask, usual)]
            gains = np.diff(
                [
                    [error_db(sc.recover(A, _read(A, x, 4, rng)).x, x) for A in operators]
                    for x in _pictures(128)[:4]
                ]
            )
            yield {
                "patterns": f"{patterns}, {design.sampling}",
                "points": design.measurements,
                "mean, least gain (dB)": f"{gains.mean():+.2f}, {gains.min():+.2f}",
            }


@target(1)
def picture_plans(seed):
    """`plan` for a picture.

    PyWavelets' photographs at 256 x 256 and an SNR of 30 dB, against ten calls of `recover` on the first of
    them through the planned patterns.
    """
    rng, examples = np.random.default_rng(seed), _examples(256)
    for count, goal, estimator in [
        (3, {"measurements": 6554}, "recover"),
        (1, {"target_nmse_db": -20}, "recover"),
        (3, {"measurements": 6554}, "l1"),
        (1, {"target_nmse_db": -20}, "l1"),
    ]:
        spent, design = once(partial(sc.plan, examples[:count], snr_db=30, estimator=estimator, **goal))
        A = design.operator()
        one = median_time(
            partial(sc.recover, A, _read(A, examples[0], design.noise_var, rng), shape=design.shape)
        )
        case = f"{estimator}, {'a budget' if 'measurements' in goal else 'a target'}, from {count}"
        yield Result(case, spent, {"ten recoveries": 10 * one})
