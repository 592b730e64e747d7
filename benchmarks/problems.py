"""Seeded recovery problems of every kind, and the one-line methods that `recover` must not lose to."""

import math
from typing import NamedTuple

import numpy as np
import scipy.ndimage
from scipy.sparse.linalg import lsqr, svds

import sparsecast as sc

PHOTOGRAPHS = ("astronaut", "coffee", "chelsea", "coins", "moon", "rocket", "brick", "immunohistochemistry")
SIGNALS = ("spikes", "heavy tails", "steps", "tones", "ECG", "photograph", "shapes")
OPERATORS = ("Gaussian", "orthogonal", "masks", "coherent", "blur", "sampling", "low-pass", "k-space")
_STORED = ("Gaussian", "masks", "coherent")  # these may be tall, and are at most 2,048 wide


class Problem(NamedTuple):
    signal: str
    operator: str
    snr_db: float
    A: object
    x: np.ndarray
    y: np.ndarray

    @property
    def options(self):
        return {"shape": self.x.shape, "real": True}


def photograph(name, side):
    import pywt
    import skimage

    image = skimage.img_as_float(getattr(pywt.data if name in ("ascent", "aero") else skimage.data, name)())
    image = skimage.color.rgb2gray(image) if image.ndim == 3 else image
    return skimage.transform.resize(image[: min(image.shape), : min(image.shape)], (side, side))


def draw(seed, largest=65_536, photographs=PHOTOGRAPHS):
    """Sizes, rates and SNRs are uniform in their logarithms. A transform stops at rate 1."""
    rng = np.random.default_rng([seed, 13])
    operator, signal = OPERATORS[seed % len(OPERATORS)], SIGNALS[rng.integers(len(SIGNALS))]
    n = round(
        math.exp(rng.uniform(math.log(10), math.log(min(largest, 2048) if operator in _STORED else largest)))
    )
    rate, snr_db = math.exp(rng.uniform(math.log(0.1), math.log(3))), rng.uniform(5, 60)
    x = _signal(signal, n, rng, photographs)
    A = _operator(operator, x.shape, rate, rng)
    power = np.mean(np.abs(A @ (x - x.mean()).ravel()) ** 2)
    clean = A @ x.ravel()
    noise = rng.standard_normal((2, clean.size)) * (power * 10 ** (-snr_db / 10)) ** 0.5
    y = clean + ((noise[0] + 1j * noise[1]) / 2**0.5 if np.iscomplexobj(clean) else noise[0])
    return Problem(signal, operator, snr_db, A, x, y)


def _signal(kind, n, rng, photographs):
    import pywt

    side, spikes = max(4, round(n**0.5)), np.zeros(n)
    count = max(2, round(n * math.exp(rng.uniform(math.log(0.01), math.log(0.15)))))
    spikes[rng.choice(n, count, replace=False)] = rng.standard_normal(count)
    if kind == "spikes":
        return spikes
    if kind == "heavy tails":
        return rng.standard_t(2.5, n)
    if kind == "steps":
        return np.cumsum(spikes * ((rng.random(n) < 0.3) | (np.abs(spikes) >= np.sort(np.abs(spikes))[-2])))
    if kind == "tones":
        frequency, phase, size = rng.random((3, rng.integers(1, 6), 1))
        return np.sum((0.3 + size) * np.cos(np.pi * frequency**2 * np.arange(n) + 7 * phase), axis=0)
    if kind == "ECG":  # the record played at a wandering speed, as often as it takes
        record = pywt.data.ecg().astype(float)
        speed = max(1, 256 / n) * (1 + scipy.ndimage.gaussian_filter1d(rng.standard_normal(n), 50))
        return record[(rng.integers(1024) + np.cumsum(speed)).astype(int) % 1024]
    if kind == "photograph":
        return np.rot90(photograph(rng.choice(photographs), side), rng.integers(4)).copy()
    rows, columns = np.indices((side, side)) / side
    image = np.zeros((side, side))
    for row, column, height, width, level in rng.random((8, 5)):
        inside = np.hypot((rows - row) / (0.1 + 0.3 * height), (columns - column) / (0.1 + 0.3 * width)) < 1
        image[inside] = level
    return image


def _operator(kind, shape, rate, rng):
    n = math.prod(shape)
    m = max(4, round(n * (rate if kind in _STORED else min(rate, 1))))
    if kind == "Gaussian":
        return rng.standard_normal((m, n))
    if kind == "masks":
        return 1.0 * (rng.random((m, n)) < 0.5)
    if kind == "coherent":  # neighbouring columns alike, and of uneven strength
        columns = scipy.ndimage.gaussian_filter1d(rng.standard_normal((m, n)), rng.uniform(0.5, 2), axis=1)
        return (columns + 0.05 * rng.standard_normal((m, n))) * np.exp(0.7 * rng.standard_normal(n))
    if kind == "orthogonal":
        return sc.operators.dct(n, m, rng=rng)
    if kind == "blur":  # it passes about the share `rate` of the frequencies
        width = min(0.7 / rate ** (1 / len(shape)), min(shape) / 8)
        offsets = np.indices([min(2 * math.ceil(4 * width) + 1, (side - 1) | 1) for side in shape])
        squares = sum((own - own.max() / 2) ** 2 for own in offsets)
        kernel = np.exp(-squares / (2 * width**2))
        return sc.operators.convolution(
            kernel / kernel.sum(), shape, boundary=rng.choice(["wrap", "reflect"])
        )
    centre = np.reshape([side // 2 * (kind == "k-space") for side in shape], (-1, *[1] * len(shape)))
    radius = np.sqrt(np.sum((np.indices(shape) - centre) ** 2, axis=0))
    priority = {
        "sampling": rng.random(shape),
        "low-pass": radius,
        "k-space": rng.exponential(size=shape) * radius**2,
    }[kind]
    mask = np.zeros(n, bool)
    mask[np.argsort(priority.ravel(), kind="stable")[:m]] = True
    if kind == "sampling":
        return sc.operators.sampling(mask.reshape(shape))
    return (sc.operators.dct if kind == "low-pass" else sc.operators.fourier)(shape, mask=mask.reshape(shape))


def one_line_errors(problem):
    """The mean squared errors of least squares, zero filling, the best ridge and the validated LASSO."""
    A, x, y = problem.A, problem.x.ravel(), problem.y
    if isinstance(A, np.ndarray) or x.size <= 1024:
        estimates = _with_a_matrix(A if isinstance(A, np.ndarray) else A.toarray(), y)
    else:
        estimates = _matrix_free(A, y)
    back = (A.conj().T if isinstance(A, np.ndarray) else A.H) @ y
    estimates["zero filling"] = [back.real * (back.real @ back.real) / np.sum(np.abs(A @ back.real) ** 2)]
    return {name: min(np.mean((own - x) ** 2) for own in tried) for name, tried in estimates.items()}


def _with_a_matrix(A, y):
    from sklearn.linear_model import LassoCV

    if np.iscomplexobj(A):
        A, y = np.r_[A.real, A.imag], np.r_[y.real, y.imag]
    u, s, vh = np.linalg.svd(A, full_matrices=False)
    shuffled = np.random.default_rng(0).permutation(len(y))
    lasso = LassoCV(fit_intercept=False, alphas=20, eps=1e-4, cv=min(5, len(y)), max_iter=300)
    return {
        "least squares": [np.divide(y @ u, s, out=0 * s, where=s > 1e-10 * s[0]) @ vh],
        "ridge": [(y @ u * s / (s * s + lam)) @ vh for lam in s[0] ** 2 * np.geomspace(1e-10, 10, 45)],
        "LASSO": [lasso.fit(A[shuffled], y[shuffled]).coef_],
    }


def _matrix_free(A, y):
    """The same by SciPy's LSQR and by FISTA along a path, with a fifth of the readings left out."""
    from scipy.sparse.linalg import LinearOperator

    m, n = A.shape
    stacked = LinearOperator(
        (2 * m, n), lambda v: (A @ v + 0j).view(float), lambda r: (A.H @ r.ravel().view(complex)).real
    )
    readings, top = (y + 0j).view(float), svds(stacked, 1, tol=0.1, return_singular_vectors=False, rng=0)[0]
    ridge = [lsqr(stacked, readings, top * damp, iter_lim=200)[0] for damp in [0, *np.geomspace(3e-3, 1, 6)]]

    def fista(kept, lam, x):
        ahead = x
        for step in range(40):
            moved = ahead + (A.H @ (kept * (y - A @ ahead))).real / (1.1 * top**2)
            previous, x = x, moved - np.clip(moved, -lam, lam)
            ahead = x + step / (step + 3) * (x - previous)
        return x

    kept, path = np.random.default_rng(0).random(m) < 0.8, [np.zeros(n)]
    lams = np.abs((A.H @ y).real).max() / top**2 * np.geomspace(0.3, 1e-4, 10)
    for lam in lams:
        path.append(fista(kept, lam, path[-1]))
    best = np.argmin([np.linalg.norm((y - A @ own)[~kept]) for own in path[1:]])
    return {"least squares": ridge[:1], "ridge": ridge[1:], "LASSO": [fista(1, lams[best], path[best + 1])]}
