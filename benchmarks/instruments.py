"""`recover` on pictures, through the operators of real instruments."""

from functools import partial

import numpy as np

import sparsecast as sc

from .accuracy import error_db
from .harness import Result, allowance, median_time, peak_memory
from .page import checked, target
from .problems import PHOTOGRAPHS, photograph
from .real_signals import least_error

_RATE = 0.25
_BLOCK = 33


def _spokes(side, rng):
    mask, radii = np.zeros((side, side), bool), np.linspace(1 - side / 2, side / 2 - 1, 4 * side)
    count = round(_RATE * side)
    for angle in (np.arange(count) + rng.random()) * np.pi / count:
        mask[tuple(np.rint(side // 2 + radii * own(angle)).astype(int) for own in (np.cos, np.sin))] = True
    return sc.operators.fourier(mask.shape, mask=mask)


def _densest(priority):
    return priority <= np.quantile(priority, _RATE)


def _lines(side, rng):
    lines = _densest(
        rng.exponential(size=side) * np.maximum(np.abs(np.arange(side) - side // 2) - side / 32, 0)
    )
    return sc.operators.fourier((side, side), mask=np.repeat(lines[:, None], side, axis=1))


def _points(side, rng):
    squares = np.sum((np.indices((side, side)) - side // 2) ** 2, axis=0)
    return sc.operators.fourier((side, side), mask=_densest(rng.exponential(size=(side, side)) * squares))


def _pixels(side, rng):
    return sc.operators.sampling(rng.random((side, side)) < 0.4)


def _blur(side, rng):
    profile = np.exp(-(np.arange(-6, 7) ** 2) / (2 * rng.uniform(1.2, 1.8) ** 2))
    return sc.operators.convolution(np.outer(profile, profile) / profile.sum() ** 2, (side, side))


OPERATORS = {
    "radial spokes": _spokes, "Cartesian lines": _lines, "variable-density points": _points,
    "missing pixels": _pixels, "blur": _blur,
}  # fmt: skip


def readings(A, x, rng):
    """With noise of 1% of the picture's range on each part, as orthonormal rows would see it."""
    clean, deviation = A @ x.ravel(), 0.01 * (A.shape[1] / A.shape[0]) ** (0.5 * (A.sides is None))
    noise = deviation * rng.standard_normal((2, clean.size))
    return clean + (noise[0] + 1j * noise[1] if np.iscomplexobj(clean) else noise[0])


def against_variation(seed):
    """`recover` through k-space masks, missing pixels and a blur.

    Eight photographs of 128 x 128 that were not tuned on, with noise of 1% of white. A mask takes a quarter
    of k-space or 40% of the pixels, and the blur is Gaussian, of deviation 1.2 to 1.8 pixels. The gain is
    over total variation at its best λ. The targets are 1 dB on average, no loss over 0.2 dB, and a claim
    within 3 dB.
    """
    rng = np.random.default_rng(seed)
    for kind, build in OPERATORS.items():
        rows = []
        for x in (photograph(name, 128) for name in PHOTOGRAPHS):
            A = build(128, rng)
            y = readings(A, x, rng)
            variation = least_error(A, y, x, 3e-3, penalty="tv", real=True, tol=1e-3)
            found = sc.recover(A, y, real=True)
            rows.append([variation - error_db(found.x, x), found.nmse_db - error_db(found.x, x)])
        gain, claim = np.transpose(rows)
        yield {
            "operator": kind,
            "mean gain (dB)": f"{gain.mean():.2f}",
            "least gain (dB)": checked(f"{gain.min():.2f}", gain.min() >= -0.2),
            "claim − error (dB)": checked(f"{claim.min():+.1f} to {claim.max():+.1f}", abs(claim).max() <= 3),
        }


def _through_hadamard(x, m, rng):
    A = sc.operators.hadamard(x.size, m, rng=rng)
    return {"through Hadamard rows": median_time(partial(sc.recover, A, readings(A, x, rng), shape=x.shape))}


@target(0.5)
def structured(seed):
    """`recover` on a 256 x 256 photograph through structured operators.

    Against `recover` through random Hadamard rows at rate 0.25. The operators are those of the accuracy page.
    """
    rng = np.random.default_rng(seed)
    x = photograph(PHOTOGRAPHS[seed % len(PHOTOGRAPHS)], 256)
    peer = _through_hadamard(x, round(_RATE * x.size), rng)
    for kind, build in OPERATORS.items():
        A = build(256, rng)
        ours = partial(sc.recover, A, readings(A, x, rng), real=True)
        yield Result(kind, median_time(ours), peer, peak_memory(ours), allowance(A))


@target(1)
def blocks(seed, imager):
    """`recover` on a 264 x 264 photograph in 64 blocks of 33 x 33.

    Through the Arizona camera's 109 x 1,089 matrix, against `recover` on the 256 x 256 photograph through
    random Hadamard rows at the same rate.
    """
    rng, name = np.random.default_rng(seed), PHOTOGRAPHS[seed % len(PHOTOGRAPHS)]
    A = sc.files.read(imager / "phi_0_10_1089.mat")
    tiles = (
        photograph(name, 8 * _BLOCK)
        .reshape(8, _BLOCK, 8, _BLOCK)
        .transpose(1, 3, 0, 2)
        .reshape(_BLOCK**2, -1)
    )
    ours = partial(
        sc.recover,
        A,
        A @ tiles + 0.01 * rng.standard_normal((len(A), 64)),
        shape=(_BLOCK, _BLOCK),
        tiles=(8, 8),
    )
    peer = _through_hadamard(photograph(name, 256), round(0.1 * 256**2), rng)
    yield Result("64 blocks", median_time(ours), peer, peak_memory(ours), allowance(A, 64))
