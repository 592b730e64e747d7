"""Quantisers and counts. Nothing here was tuned on these pictures, ECG windows or sizes."""

import numpy as np
import scipy.sparse
import scipy.stats

import sparsecast as sc
from sparsecast.operators.pieces import Masks

from .accuracy import db
from .real_signals import photograph

_PUBLISHED = {1: -9.21, 2: -16.50, 3: -20.97, 6: -28.36}
_PICTURES = ("astronaut", "coffee", "chelsea", "coins")


def _masks(n, m, rng):
    return Masks(sc.operators.hadamard(n, m, rng=rng) * m**0.5)


def _blur(shape, deviation):
    line = np.exp(-((np.arange(-4, 5) / deviation) ** 2) / 2)
    kernel = line if len(shape) == 1 else np.outer(line, line)
    return sc.operators.convolution(kernel / kernel.sum(), shape)


def _errors(found, x, readout=None):
    """The true error and the claimed one, over the signal's power. Signs are scored at their best scale."""
    estimate, x = found.x.ravel(), x.ravel()
    scale = max(estimate @ x, 0) / (estimate @ estimate) if readout and readout.is_scale_free else 1
    return np.array([np.mean((scale * estimate - x) ** 2), scale**2 * found.mse]) / x.var()


def _verdict(value, most):
    return " **missed**" if value > most else ""


def theory(seed):
    """`predict` with a readout, against reference values and `simulate`.

    The references are those of Bayesian message passing on signs at density 0.125, computed apart from this
    package. Simulations have n = 2,000, density 0.125 and no other noise. A named ensemble is drawn afresh in
    each of 40 trials, and a fast operator serves 192. For counts the non-zeros are exponential. The target is
    0.02 dB from a reference, and 0.5 dB from a simulation.
    """
    signal, light = sc.Sparse(0.125), sc.Sparse(0.125, scipy.stats.expon())

    def row(readout, matrix, against, predicted, found, most, stderr=""):
        return {
            "readout": readout, "matrix": matrix, "against": against, "predicted (dB)": f"{predicted:.3f}",
            "difference": f"{found - predicted:+.3f}{stderr}" + _verdict(abs(found - predicted), most),
        }  # fmt: skip

    for rate, published in _PUBLISHED.items():
        predicted = sc.predict(signal, sc.Gaussian(rate), readout=sc.Quantiser([0])).nmse_db
        yield row(sc.Bits(1), sc.Gaussian(rate), "reference", predicted, published, 0.02)
    cases = [
        (signal, sc.Gaussian(0.8), sc.Bits(1)), (signal, sc.Gaussian(0.6), sc.Bits(2)),
        (signal, sc.Gaussian(0.5), sc.Bits(4)), (light, sc.Rademacher(0.5), sc.Poisson(30)),
        (light, sc.Rademacher(0.3), sc.Poisson(3)),
    ]  # fmt: skip
    for count, m in ((1, 2000), (2, 1500), (4, 1000)):
        cases.append((signal, sc.operators.dct(2000, m, rng=seed), sc.Bits(count)))
    for own, matrix, readout in cases:
        is_named = isinstance(matrix, sc.Ensemble)
        run = sc.simulate(own, matrix, 2000, readout=readout, trials=40 if is_named else 192, rng=seed)
        name, stderr = matrix if is_named else f"{matrix.shape[0]} DCT rows", 4.343 * run.mse_stderr / run.mse
        yield row(readout, name, "simulation", run.prediction.nmse_db, run.nmse_db, 0.5, f" ± {stderr:.2f}")


def bits(seed):
    """`recover` from signs and a few bits, against the Bayes limit.

    n = 2,000 and density 0.125, with the mean error of 16 signals through one Gaussian matrix. `recover` is
    told only the edges. The limit is `optimal_mse`, for endless signals and a known prior, and the target is
    to be within 1 dB of it. The last column is `recover` on the bins' middles, at its best scale.
    """
    rng, signal, n = np.random.default_rng(seed), sc.Sparse(0.125), 2000
    for count, rate in ((1, 1.0), (1, 2.0), (2, 0.75), (3, 0.6), (4, 0.5)):
        A, x = sc.Gaussian(rate).sample(n, rng=rng), signal.draw(n, 16, rng)
        quantiser = sc.Bits(count).ranged(0, signal.power / rate)
        y = quantiser.read(A @ x.T)
        found, plain = sc.recover(A, y, readout=quantiser).x.T, sc.recover(A, y).x.T
        reached = db(np.mean((quantiser.in_scale_of(x, found) - x) ** 2) / signal.power)
        ignored = db(np.mean((sc.Quantiser([0]).in_scale_of(x, plain) - x) ** 2) / signal.power)
        limit = db(sc.predict(signal, sc.Gaussian(rate), readout=quantiser).optimal_mse / signal.power)
        yield {
            "bits": count, "rate": rate, "Bayes limit (dB)": f"{limit:.2f}",
            "recover − limit": f"{reached - limit:+.2f}" + _verdict(reached - limit, 1),
            "with no readout": f"{ignored - limit:+.2f}",
        }  # fmt: skip


def errors(seed, record):
    """`recover` through a quantiser: its error, and its own figure for it.

    Four signals of each kind: sparse ones of 1,024 entries, windows of MIT-BIH record 100 of that length, and
    scikit-image's photographs at 64 x 64. Random patterns have the range that `Bits` gives, and the other
    operators one that spans the readings. Figures are means in decibels.
    """
    rng, record = np.random.default_rng(seed), np.load(record).astype(float)
    sparse = [np.abs(sc.Sparse(0.06).sample(1024, rng=rng)) for _ in range(4)]
    ecgs = [record[start : start + 1024] for start in rng.integers(record.size - 1024, size=4)]
    pictures = [photograph(name, 64) for name in _PICTURES]
    falling = rng.random((64, 64)) < (22 / (1 + np.hypot(*np.indices((64, 64))))) ** 2.5
    cases = [
        ("sparse", sparse, "DCT, rate 1", sc.operators.dct(1024, 1024, rng=rng), 1, True),
        ("sparse", sparse, "0/1 masks, rate 0.5", 1.0 * (rng.random((512, 1024)) < 0.5), 2, True),
        ("ECG", ecgs, "Gaussian, rate 1", sc.Gaussian(1).sample(1024, rng=rng), 1, True),
        ("ECG", ecgs, "0/1 masks, rate 0.4", _masks(1024, 410, rng), 3, True),
        ("ECG", ecgs, "the samples", scipy.sparse.eye(1024), 4, False),
        ("picture", pictures, "Hadamard, rate 1", sc.operators.hadamard(4096, 4096, rng=rng), 1, True),
        ("picture", pictures, "0/1 masks, rate 0.4", _masks(4096, 1638, rng), 3, True),
        ("picture", pictures, "multilevel DCT", sc.operators.dct((64, 64), mask=falling), 8, False),
        (
            "picture",
            pictures,
            "half of the pixels",
            sc.operators.sampling(rng.random((64, 64)) < 0.5),
            3,
            False,
        ),
        ("picture", pictures, "blur", _blur((64, 64), 1.0), 4, False),
    ]
    for kind, signals, name, A, count, is_random in cases:
        levels = []
        for x in signals:
            z = A @ x.ravel()
            quantiser = (
                sc.Bits(count).suited_to(z, 0) if is_random else sc.Quantiser.uniform(count, z.min(), z.max())
            )
            if count == 1:
                quantiser = sc.Quantiser([0])
            y = quantiser.read(z)
            found, plain = (sc.recover(A, y, shape=x.shape, readout=own) for own in (quantiser, None))
            levels.append(db(np.r_[_errors(found, x, quantiser), _errors(plain, x, quantiser)[0]]))
        reached, claimed, ignored = np.transpose(levels)
        yield {
            "signal": kind, "operator": name, "bits": count, "error": f"{reached.mean():.1f}",
            "claimed − true": f"{np.min(claimed - reached):+.1f} to {np.max(claimed - reached):+.1f}",
            "with no readout": f"{ignored.mean():.1f}",
        }  # fmt: skip


def photons(seed):
    """`recover` from few photons, against taking the counts as Gaussian.

    Four signals of each kind: 1,024 entries of which 3% shine, with exponential brightness, and
    scikit-image's photographs at 64 x 64. The rival is `recover` with no readout, with its noise either
    learned or given as the mean count, whichever is better on each signal. Figures are means in decibels.
    """
    rng = np.random.default_rng(seed)
    sources = [sc.Sparse(0.03, scipy.stats.expon()).sample(1024, rng=rng) for _ in range(4)]
    pictures = [photograph(name, 64) for name in _PICTURES]
    cases = [
        ("sources", sources, "masks 3% open, rate 0.5", 1.0 * (rng.random((512, 1024)) < 0.03), 2),
        ("sources", sources, "masks 3% open, rate 0.5", 1.0 * (rng.random((512, 1024)) < 0.03), 10),
        ("sources", sources, "masks half open, rate 0.5", 1.0 * (rng.random((512, 1024)) < 0.5), 30),
        ("sources", sources, "blur", _blur((1024,), 1.0), 2),
        ("picture", pictures, "the pixels", scipy.sparse.eye(4096), 2),
        ("picture", pictures, "the pixels", scipy.sparse.eye(4096), 10),
        ("picture", pictures, "blur", _blur((64, 64), 1.0), 10),
    ]
    for kind, signals, name, A, mean_count in cases:
        levels = []
        for signal in signals:
            x = signal * mean_count / np.mean(A @ signal.ravel())
            y = rng.poisson(np.maximum(A @ x.ravel(), 0))
            found, *rivals = (
                sc.recover(A, y, shape=x.shape, nonnegative=True, **options)
                for options in ({"readout": "poisson"}, {}, {"noise_var": y.mean()})
            )
            levels.append(db(np.r_[_errors(found, x), min(_errors(own, x)[0] for own in rivals)]))
        reached, claimed, gaussian = np.transpose(levels)
        yield {
            "signal": kind, "operator": name, "photons a reading": mean_count,
            "error": f"{reached.mean():.1f}", "gain over Gaussian": f"{np.mean(gaussian - reached):+.1f}",
            "claimed − true": f"{np.min(claimed - reached):+.1f} to {np.max(claimed - reached):+.1f}",
        }  # fmt: skip
