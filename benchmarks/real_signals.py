"""`recover` on measured data. Readings have an SNR of 30 dB, unless they are a real camera's."""

import numpy as np
from scipy.optimize import minimize_scalar

import sparsecast as sc

from .accuracy import db, error_db
from .problems import PHOTOGRAPHS, photograph


def readings(A, x, rng):
    noise = (1e-3 * x.var() * x.size / A.shape[0]) ** 0.5
    return A @ x.ravel() + noise * rng.standard_normal(A.shape[0]), noise


def least_error(A, y, truth, guess, **options):
    """The least error of `solve` over λ, peeking at the truth."""

    def error(log_lam):
        return error_db(sc.solve(A, y, np.exp(log_lam), **options).x, truth)

    return minimize_scalar(error, bounds=np.log(guess) + np.array([-4, 3]), options={"xatol": 0.15}).fun


def ecg(seed, record):
    """`recover` on ECGs.

    1,024 samples at rate 0.4, against the sym8 wavelet LASSO at its best λ, which is told the mean. Means
    over 16 draws.
    """
    import pywt

    rng = np.random.default_rng(seed)
    for name, signals in [
        ("PyWavelets", [pywt.data.ecg().astype(float)] * 16),
        ("MIT-BIH record 100", np.load(record).astype(float).reshape(16, -1)[:, :1024]),
    ]:
        errors = []
        for x in signals:
            A = sc.operators.dct(1024, 410, rng=rng)
            y, noise = readings(A, x, rng)
            centred = y - A @ np.full(1024, x.mean())
            lasso = least_error(A, centred, x - x.mean(), noise, basis="sym8")
            errors.append([error_db(sc.recover(A, y).x, x), lasso])
        (ours, lasso), gains = np.mean(errors, axis=0), np.diff(errors)
        yield {
            "signal": name,
            "recover (dB)": f"{ours:.1f}",
            "LASSO (dB)": f"{lasso:.1f}",
            "mean, least gain": f"{gains.mean():.1f}, {gains.min():.1f}",
        }


def photographs(seed):
    """`recover` on photographs.

    Eight of scikit-image's, none of which the filters were tuned on, through Hadamard patterns. The gain is
    over total variation at its best λ. The last column is for the same patterns shown as 0/1 masks.
    """
    from sparsecast.operators.pieces import Masks

    rng = np.random.default_rng(seed)
    for side, rate in ((128, 0.1), (128, 0.25), (128, 0.5), (256, 0.1), (256, 0.25), (256, 0.5)):
        rows, m = [], round(rate * side**2)
        for name in PHOTOGRAPHS:
            x, A = photograph(name, side), sc.operators.hadamard(side**2, m, rng=rng)
            y, noise = readings(A, x, rng)
            variation = least_error(A, y, x, 0.3 * noise, penalty="tv", shape=x.shape, tol=1e-3)
            found, masked = (
                sc.recover(A, y, shape=x.shape),
                sc.recover(Masks(A * m**0.5), (y * m**0.5 + x.sum()) / 2, shape=x.shape),
            )
            error = error_db(found.x, x)
            rows.append([variation - error, db(found.mse / x.var()) - error, error_db(masked.x, x) - error])
        gain, estimate, loss = np.transpose(rows)
        yield {
            "side": side,
            "rate": rate,
            "mean, least gain (dB)": f"{gain.mean():.2f}, {gain.min():.2f}",
            "estimate − error (dB)": f"{estimate.min():+.1f} to {estimate.max():+.1f}",
            "0/1 loses (dB)": f"{loss.max():.2f}",
        }


def imager(imager):
    """`recover` on a real camera's readings.

    The University of Arizona's block camera (Kerviche, Zhu and Ashok 2014; Kulkarni et al. 2016): 404 blocks
    of 33 x 33 pixels with 109 readings each. Every tenth reading is left out and predicted. Total variation
    at its best λ leaves −20.7 dB.
    """
    A, Y = (
        sc.files.read(imager / "phi_0_10_1089.mat"),
        sc.files.read(imager / "house_cs_meas_0_10.mat", length=109),
    )
    rows, columns = (sc.files.read(imager / f"{axis}_blk_ind.mat").ravel() for axis in "yx")
    places, held = (
        np.c_[rows.max() - rows, columns - columns.min()].astype(int),
        np.isin(np.arange(109), np.arange(9, 100, 10)),
    )
    for case, tiles in (("block by block", None), ("as one picture", places)):
        found = sc.recover(A[~held], Y[~held], shape=(33, 33), order="F", tiles=tiles)
        x = (
            found.x
            if tiles is None
            else found.x.reshape(-1, 33, found.x.shape[1] // 33, 33)[places[:, 0], :, places[:, 1]].transpose(
                1, 2, 0
            )
        )
        missed = A[held] @ x.reshape(1089, -1, order="F") - Y[held]
        yield {
            "case": case,
            "method": found.method,
            "left-out error (dB)": f"{db(np.sum(missed**2) / np.sum(Y[held] ** 2)):.2f}",
        }
