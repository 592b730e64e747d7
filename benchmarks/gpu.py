"""`solve` on a GPU, beside FISTA on the same GPU and our own path on the CPU."""

from functools import partial

import numpy as np

import sparsecast as sc

from .harness import GAP, instance, lasso_gap, median_time, optimal_lam
from .page import checked, seconds

_TARGET = 5
_POWER_STEPS = 20  # for FISTA's step, where the norm is not known
_NEARLY = 30 * GAP  # a gradient that is further past λ than this leaves a larger gap
_MOST_STEPS = 20_000


def _fista(A, y, lam, steps, norm=None, stop=None):
    """Beck and Teboulle's method with restarts, which never waits for the GPU. Gives x and its steps."""
    import torch

    forward, backward = (A.matvec, A.rmatvec) if hasattr(A, "matvec") else (A.matmul, A.mH.matmul)
    x = ahead = torch.zeros_like(probe := backward(y))
    if norm is None:
        for _ in range(_POWER_STEPS):
            probe = backward(forward(probe / probe.norm()))
        norm = 1.05 * probe.norm()
    streak = torch.zeros((), device=y.device)
    for step in range(1, steps + 1):
        moved = ahead + backward(y - forward(ahead)) / norm
        previous, x = x, moved.sgn() * (moved.abs() - lam / norm).clamp(min=0)
        change = x - previous
        streak = (streak + 1) * (((ahead - x).conj() * change).sum().real <= 0)
        ahead = x + streak / (streak + 3) * change
        if stop and step % 10 == 0 and stop(x):
            break
    return x, step


def _raced(case, A, y, lam):
    import torch

    is_stored = isinstance(A, np.ndarray)
    there, readings = torch.tensor(A, device="cuda") if is_stored else A, torch.tensor(y, device="cuda")

    def passes(x):
        return lasso_gap(A, y, lam, x.numpy(force=True)) <= GAP

    def is_there(x):
        """The judge on the CPU is slow, so it is asked only once a gradient on the GPU looks right."""
        gradient = there.mH @ (readings - there @ x) if is_stored else A.rmatvec(readings - A @ x)
        return gradient.abs().max() < lam * (1 + _NEARLY) and passes(x)

    def timed(run):
        return median_time(lambda: (run(), torch.cuda.synchronize()))

    fista = partial(_fista, there, readings, lam, norm=None if is_stored else A.norm_bound())
    found = sc.solve(there, readings, lam)
    if not passes(found.x):
        raise AssertionError(f"{case}: sparsecast's answer fails the outside judge")
    ours = timed(partial(sc.solve, there, readings, lam))
    steps = fista(_MOST_STEPS, stop=is_there)[1]
    theirs = timed(partial(fista, steps))
    return {
        "case": case,
        "on the GPU": seconds(ours),
        "FISTA there": seconds(theirs),
        "ratio": checked(f"{theirs / ours:.2f}x", theirs / ours >= _TARGET),
        "on the CPU": seconds(median_time(partial(sc.solve, A, y, lam))),
    }


def lasso(seed, gpu):
    """The LASSO on a GPU.

    PyTorch tensors in float64, already on the device. FISTA restarts its momentum, uses our own operator and
    is stopped by an oracle. It is told a transform's norm, and takes 20 power steps for a matrix's. The
    target is 5x.
    """
    for m, n, signals in [(2048, 4096, None), (8192, 16384, None), (1024, 2048, 256)]:
        ensemble = sc.Gaussian(m / n)
        A = ensemble.sample(n, rng=seed)
        y, lam = instance(A, 0.15, 1e-3, seed + 1, signals), optimal_lam(ensemble, 0.15, 1e-3)
        yield _raced(f"Gaussian {m} x {n}" + f", {signals} signals" * bool(signals), A, y, lam)
    for kind, bits in [("hadamard", 18), ("hadamard", 22), ("fourier", 22), ("dct", 20)]:
        A = getattr(sc.operators, kind)(2**bits, 2 ** (bits - 1), rng=seed)
        y, lam = instance(A, 0.15, 1e-3, seed + 1), optimal_lam(sc.RowOrthogonal(0.5), 0.15, 1e-3)
        yield _raced(f"{kind}, n = 2^{bits}", A, y, lam)
