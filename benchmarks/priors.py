"""The learned prior for pictures, tiles, spectral lines and shared structure."""

from functools import partial

import numpy as np

import sparsecast as sc

from .accuracy import db, error_db
from .harness import Result, allowance, median_time, once, peak_memory
from .page import checked, target
from .problems import PHOTOGRAPHS, photograph
from .real_signals import readings
from .release import evaluating

_BLOCK = 33
_COLOURED = "astronaut", "coffee", "chelsea", "rocket", "immunohistochemistry"


def pictures(seed, release):
    """The learned prior, against the first release.

    The eight photographs of the `photographs` row, in neither training nor tuning, at 256 x 256 through
    random Hadamard patterns at 30 dB SNR. The targets are mean gains of 1.5, 1 and 0.5 dB, no loss over
    0.3 dB, and at most twice the time.
    """
    rng, call = (
        np.random.default_rng(seed),
        "sc.recover(sc.operators.hadamard(n, m, rng=k), y, shape=shape).x",
    )
    with evaluating(release) as theirs:
        for rate, goal in ((0.1, 1.5), (0.25, 1), (0.5, 0.5)):
            rows = []
            for name in PHOTOGRAPHS[:1] * (rate == 0.1) + PHOTOGRAPHS:  # the very first compiles
                x = photograph(name, 256)
                given = {
                    "n": x.size,
                    "m": round(rate * x.size),
                    "k": int(rng.integers(2**31)),
                    "shape": x.shape,
                }
                given["y"] = readings(sc.operators.hadamard(x.size, given["m"], rng=given["k"]), x, rng)[0]
                (now, ours), (before, old) = (
                    once(partial(eval, call, {"sc": sc} | given)),
                    theirs(call, given),
                )
                rows.append([error_db(old, x) - error_db(ours, x), now, before])
            gain, now, before = np.transpose(rows[-len(PHOTOGRAPHS) :])
            yield {
                "rate": rate,
                "mean gain (dB)": checked(f"{gain.mean():.2f}", gain.mean() >= goal),
                "least gain (dB)": checked(f"{gain.min():.2f}", gain.min() >= -0.3),
                "time (s)": f"{now.mean():.1f}",
                "over the release's": checked(
                    f"{now.sum() / before.sum():.2f}x", now.sum() <= 2 * before.sum()
                ),
            }


def tiles(seed, imager, release):
    """Pictures in blocks, against the first release.

    The same photographs at 264 x 264, in 64 blocks through the Arizona camera's 109 x 1,089 matrix, with
    noise of one grey level in 255. The release takes the blocks apart. The target is a mean gain of 2.5 dB.
    """
    rng, A, gains, claims = np.random.default_rng(seed), sc.files.read(imager / "phi_0_10_1089.mat"), [], []
    with evaluating(release) as theirs:
        for name in PHOTOGRAPHS:
            x = photograph(name, 8 * _BLOCK)
            blocks = x.reshape(8, _BLOCK, 8, _BLOCK).transpose(1, 3, 0, 2).reshape(_BLOCK**2, -1)
            y = A @ blocks + rng.standard_normal((len(A), 64)) / 255
            found = sc.recover(A, y, shape=(_BLOCK, _BLOCK), tiles=(8, 8))
            old = theirs("sc.recover(A, y, shape=(33, 33)).x", {"A": A, "y": y})[1]
            gains.append(error_db(old.reshape(blocks.shape), blocks) - error_db(found.x, x))
            claims.append(found.nmse_db - error_db(found.x, x))
    yield {
        "mean gain (dB)": checked(f"{np.mean(gains):.2f}", np.mean(gains) >= 2.5),
        "least, most": f"{min(gains):.2f}, {max(gains):.2f}",
        "claim − error (dB)": f"{min(claims):+.1f} to {max(claims):+.1f}",
    }


def _lines_trial(n, is_real, is_sampled, rng):
    """The errors over their Cramér-Rao bounds, and the frequencies' errors in standard errors."""
    count, times, decays = rng.integers(1, 9), np.arange(n), rng.random() < 0.5
    slots = np.arange(6, n // 2 - 6, 4) if is_real else np.arange(6 - n // 2, n // 2 - 6, 4)
    frequency = (np.sort(rng.choice(slots, count, replace=False)) + rng.random(count)) / n
    amplitude = rng.uniform(0.5, 1.5, (count, 1)) * np.exp(7j * rng.random((count, 1)))
    waves = np.exp(np.outer(2j * np.pi * frequency - decays * rng.uniform(0, 3 / n, count), times))
    part, ramped = np.real if is_real else np.asarray, times * amplitude * waves
    x, mask = part(np.sum(amplitude * waves, axis=0)), rng.permutation(n) < n // 4
    A = sc.operators.sampling(mask) if is_sampled else rng.standard_normal((n // 4, n))
    deviation = np.std(A @ x) * 10 ** (-rng.uniform(30, 60) / 20) / (2 - is_real) ** 0.5
    found = sc.recover(A, A @ x + deviation * rng.standard_normal((n // 4, 2)) @ [1, 0 if is_real else 1j])
    jacobian = part(np.concatenate([2j * np.pi * ramped, waves, 1j * waves, *[ramped] * decays]))
    seen = A @ jacobian.T
    bound = deviation**2 * np.linalg.inv((seen.conj().T @ seen).real)
    signal = np.sum(np.abs(found.x - x) ** 2) / np.sum(bound * (jacobian.conj() @ jacobian.T).real)
    if found.lines is None or len(found.lines) < count:
        return None
    nearest = np.abs(found.lines.frequency[:, None] - frequency).argmin(axis=0)
    misses = found.lines.frequency[nearest] - frequency
    return [signal], misses**2 / np.diag(bound)[:count], misses / found.lines.frequency_stderr[nearest]


def lines(seed):
    """Spectral lines, against the Cramér-Rao bound.

    One to eight lines at least three bins apart, steady in half of the draws, at 30 to 60 dB SNR from n / 4
    readings. `recover` is told nothing. The bound knows their number, and whether they decay. Means over the
    draws in which all the lines were found, of 30.
    """
    rng = np.random.default_rng(seed)
    for n, is_real, is_sampled in [
        (256, 1, 1),
        (256, 0, 1),
        (256, 1, 0),
        (1024, 1, 1),
        (1024, 1, 0),
        (1024, 0, 0),
    ]:
        trials = [own for _ in range(30) if (own := _lines_trial(n, is_real, is_sampled, rng))]
        signal, frequency, scores = map(np.concatenate, zip(*trials, strict=True))
        yield {
            "signal": f"{'real' if is_real else 'complex'}, n = {n:,}",
            "readings": "samples" if is_sampled else "Gaussian",
            "found": checked(str(len(trials)), len(trials) == 30),
            "signal over bound (dB)": checked(f"{db(signal.mean()):+.1f}", signal.mean() <= 2),
            "frequencies (dB)": checked(f"{db(frequency.mean()):+.1f}", frequency.mean() <= 2),
            "within 1.96 stderr": f"{np.mean(np.abs(scores) < 1.96):.0%}",
        }


def _colour(name, side):
    import skimage

    image = skimage.img_as_float(getattr(skimage.data, name)())
    return skimage.transform.resize(image[: min(image.shape[:2]), : min(image.shape[:2])], (side, side))


def shared(seed):
    """Signals recovered together, against one at a time.

    Six signals of n = 2,000 share a support of density 0.15, at rate 0.26 and 35 dB SNR, with −30 dB due.
    Five colour photographs of 128 x 128 go through random Hadamard patterns at 30 dB SNR, the same for each
    colour but in the last case: the target is a gain of 1.5 dB.
    """
    rng = np.random.default_rng(seed)

    def both(A, x, snr_db):
        columns = x.reshape(A.shape[1], -1)
        y = A @ columns
        y += (
            np.std(A @ (columns - columns.mean(axis=0))) * 10 ** (-snr_db / 20) * rng.standard_normal(y.shape)
        )
        apart = np.stack([sc.recover(A, own, shape=x.shape[:-1]).x for own in y.T], axis=-1)
        return error_db(sc.recover(A, y, shape=x.shape[:-1]).x, x), error_db(apart, x)

    def row(case, errors, is_met):
        together, apart = np.transpose(errors)
        gains = apart - together
        return {
            "case": case,
            "together (dB)": f"{together.mean():.1f}",
            "apart (dB)": f"{apart.mean():.1f}",
            "mean, least gain": checked(f"{gains.mean():.2f}, {gains.min():.2f}", is_met(together, gains)),
        }

    def sparse(supports):
        x = rng.standard_normal((2000, 6)) * (rng.random((2000, supports)).argsort(axis=0) < 300)
        return both(sc.Gaussian(0.26 if supports == 1 else 0.5).sample(2000, rng=rng), x, 35)

    yield row("one support", [sparse(1) for _ in range(4)], lambda together, _: together.max() <= -30)
    yield row("six supports, rate 0.5", [sparse(6) for _ in range(4)], lambda _, gains: gains.min() > -0.1)
    for rate in (0.1, 0.25, 0.5):
        errors = [
            both(sc.operators.hadamard(128**2, round(rate * 128**2), rng=rng), _colour(name, 128), 30)
            for name in _COLOURED
        ]
        yield row(f"colour, rate {rate}", errors, lambda _, gains: gains.mean() >= 1.5)
    errors = []
    for x in (_colour(name, 128) for name in _COLOURED):
        A, B = (sc.operators.hadamard(size, size // 4, rng=rng) for size in (x.size, 128**2))
        apart = [sc.recover(B, readings(B, x[..., own], rng)[0], shape=(128, 128)).x for own in range(3)]
        together = sc.recover(A, readings(A, x, rng)[0], shape=x.shape).x
        errors.append([error_db(together, x), error_db(np.stack(apart, axis=-1), x)])
    yield row("colour, rate 0.25, patterns over all colours", errors, lambda _, gains: gains.mean() >= 1.5)


def _soft_thresholding(times, y, n):
    """As NMR software runs it: 200 steps, with a threshold that falls from each column's peak."""
    record = np.zeros((y.shape[1], n), complex)
    record[:, times] = y.T
    peaks = np.abs(np.fft.fft(record)).max(axis=1, keepdims=True)
    for share in np.geomspace(0.99, 2e-3, 200):
        spectrum = np.fft.fft(record)
        record = np.fft.ifft(spectrum * np.maximum(1 - share * peaks / (np.abs(spectrum) + 1e-300), 0))
        record[:, times] = y.T
    return record.T


@target(1)
def nmr(seed):
    """`recover` on 1,024 NMR-like columns, from 64 of 256 times.

    A third of the columns hold one to five decaying lines, and all hold noise. The unknown is the record or
    its spectrum. The peer is 200 steps of soft thresholding in NumPy. Ours must have the lower error.
    """
    rng, n, count = np.random.default_rng(seed), 256, 1024
    times = np.sort(np.argsort(rng.exponential(size=n) * np.arange(n) ** 0.5)[:64])
    poles = 2j * np.pi * rng.random((5, 1, count)) - 1 / rng.uniform(40, 200, (5, 1, count))
    sizes = rng.uniform(0.2, 1.5, poles.shape) * (np.arange(5)[:, None, None] <= rng.integers(5, size=count))
    x = np.sum(sizes * np.exp(poles * np.arange(n)[:, None]), axis=0) * (rng.random(count) < 1 / 3)
    y = x[times] + 0.03 * rng.standard_normal((64, count, 2)) @ [1, 1j]
    peer, inverse = partial(_soft_thresholding, times, y, n), np.fft.ifft(np.eye(n), norm="ortho")
    for case, A, synthesis in [
        ("the record", sc.operators.sampling(np.isin(np.arange(n), times)), np.eye(n)),
        ("the spectrum", inverse[times], inverse),
    ]:
        ours = partial(sc.recover, A, y)
        own, theirs = error_db(synthesis @ ours().x, x), error_db(peer(), x)
        yield Result(
            case, median_time(ours), {"soft thresholding": median_time(peer)}, peak_memory(ours),
            allowance(A, count), checked(f"{own:.1f} dB against {theirs:.1f}", own < theirs),
        )  # fmt: skip
