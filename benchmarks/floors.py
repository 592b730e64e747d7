"""The functions and subcommands that have no peer, each beside the work that it cannot do without."""

import shlex
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pywt
import scipy.fft

import sparsecast as sc

from .harness import instance, median_time
from .page import seconds
from .solving import python
from .sweep import SIZES, problem

_MOST = 5
_TRANSFORMS = 100  # 50 steps of a first-order method, which is quick for six digits


def _beside(case, run, floor_name, floor):
    ours, least = median_time(run, 0.5), median_time(floor, 0.5)
    return {
        "case": case,
        "sparsecast": seconds(ours),
        "floor": f"{floor_name}, {seconds(least)}",
        "over the floor": f"{ours / least:.1f}x" + " **missed**" * (ours > _MOST * least),
    }


def against_floors(seed):
    """Functions that have no peer.

    Each stands beside the work that it cannot do without. The target is at most 5 times that floor. For a
    solve, that is 100 of SciPy's DCTs of its length, as 50 steps would take.
    """
    for cases in (_matrix_free, _building_blocks, _theory, _files):
        for case in cases(seed):
            yield _beside(*case)


def _transforms(n):
    x = np.ones(n)
    return f"{_TRANSFORMS} transforms", lambda: [scipy.fft.dct(x).size for _ in range(_TRANSFORMS)]


def _matrix_free(seed):
    for n in (1009, 10_007, 100_003):
        A, y, lam = problem(sc.operators.dct(n, n // 2, rng=seed), seed)
        steps = A @ np.cumsum(sc.Sparse(0.02).sample(n, rng=seed))
        steps += 0.05 * np.random.default_rng(seed).standard_normal(n // 2)
        t_orthogonal = sc.operators.t_orthogonal(2 * n, 2, rng=seed)
        for name, run in {
            "l0": partial(sc.solve, A, y, lam / 5, penalty="l0"),
            "total variation": partial(sc.solve, A, steps, lam, penalty="tv"),
            "l1, T-orthogonal of two blocks": partial(sc.solve, *problem(t_orthogonal, seed)),
            "l1, geometric": partial(
                sc.solve, *problem(sc.operators.geometric(n, n // 2, 3, rng=seed), seed)
            ),
            'l1, `lam="auto"`': partial(sc.solve, A, y, "auto"),
            "`recover`, sparse": partial(sc.recover, A, y),
        }.items():
            yield f"{name}, n = {n:,}", run, *_transforms(n)


def _building_blocks(seed):
    rng = np.random.default_rng(seed)
    for n in (10_007, 100_100):
        x = rng.standard_normal(n)
        for kind in ("dct", "hadamard", "fourier"):
            A = getattr(sc.operators, kind)(n, n // 2, rng=seed)
            yield f"`{kind}` applied, n = {n:,}", partial(A.matvec, x), "an FFT", partial(scipy.fft.fft, x)
        wavelets = partial(sc.operators.basis("sym8", n).rmatvec, x)
        yield f"`basis` applied, n = {n:,}", wavelets, "`wavedec`", partial(pywt.wavedec, x, "sym8")
        sample = partial(sc.Sparse(0.12).sample, n)
        yield f"`Sparse.sample`, n = {n:,}", sample, "n draws", partial(rng.random, n)
    for m, n in SIZES[1:]:
        entries = partial(rng.standard_normal, (n, m))
        yield f"`Gaussian.sample`, n = {n:,}", partial(sc.Gaussian(m / n).sample, n), "its draws", entries
        for ensemble in (sc.RowOrthogonal(m / n), sc.Geometric(m / n, 3)):
            name = f"`{type(ensemble).__name__}.sample`, n = {n:,}"
            yield name, partial(ensemble.sample, n), "a QR", partial(np.linalg.qr, entries())
        A = entries().T
        product = partial(np.dot, A, np.ones(n))
        yield f"`as_operator`, {m} x {n}", partial(sc.operators.as_operator, A), "a product", product


def _theory(seed):
    densities = np.linspace(0.01, 0.4, 20_011)
    logarithms = "its logarithms and roots", lambda: (np.log(densities), densities**0.5, densities**0.5)
    yield "`worst_case_rate`, 20,011 points", partial(sc.worst_case_rate, densities), *logarithms
    sizes = np.arange(10.0, 31)
    fit = partial(np.polyfit, 1 / sizes, sizes**-0.5, 2, cov=True)
    yield "`extrapolate`", partial(sc.extrapolate, sizes, sizes**-0.5, 0.01 / sizes), "`polyfit`", fit
    some, options = np.linspace(0.1, 0.5, 5), {"n": 67, "trials": 2000, "rng": seed}
    yield (
        "`success_map`, n = 67", partial(sc.success_map, some, some, **options),
        "its trials", lambda: [sc.simulate_critical_rate(density, **options) for density in some],
    )  # fmt: skip


def _files(seed):
    with tempfile.TemporaryDirectory() as folder:
        path, archive = Path(folder, "A.csv"), Path(folder, "design.npz")
        for m, n in SIZES:
            A = sc.Gaussian(m / n).sample(n, rng=seed)
            savetxt = partial(np.savetxt, path, A, delimiter=",")
            yield f"`files.write`, {m} x {n} CSV", partial(sc.files.write, path, A), "`savetxt`", savetxt
            loadtxt = partial(np.loadtxt, path, delimiter=",")
            yield f"`files.read`, {m} x {n} CSV", partial(sc.files.read, path), "`loadtxt`", loadtxt
        design = sc.plan(sc.Sparse(0.12), 100_003, target_nmse_db=-20, snr_db=30)
        design.save(archive)
        store = partial(np.savez_compressed, Path(folder, "copy.npz"), **np.load(archive))
        yield "`Design.save`, n = 100,003", partial(design.save, archive), "`savez_compressed`", store
        yield "`load`, n = 100,003", partial(sc.load, archive), "`np.load`", lambda: dict(np.load(archive))
        A = design.operator()
        run = partial(design.solve, A, instance(A, 0.12, design.noise_var, seed))
        yield "`Design.solve`, n = 100,003", run, *_transforms(design.n)


def commands(seed):
    """Each subcommand in a fresh process.

    The floor is starting Python and importing NumPy, SciPy's operators and, where the command draws,
    Matplotlib. The matrix is 503 x 1009.
    """
    with tempfile.TemporaryDirectory() as folder:
        A, y, _ = problem(sc.Gaussian(503 / 1009).sample(1009, rng=seed), seed)
        sc.files.write(Path(folder, "A.npy"), A)
        sc.files.write(Path(folder, "y.csv"), y)
        sc.files.write(Path(folder, "x.csv"), sc.Sparse(0.1).sample(1009, rng=seed))
        for line in [
            "predict --density 0.1 --rate 0.5 --snr-db 20",
            "plan --density 0.1 --n 1009 --target-nmse-db -20 --snr-db 30 --out d.npz",
            "measure d.npz x.csv --out readings.csv",
            "solve A.npy y.csv --lam 0.05",
            "recover A.npy y.csv",
            "simulate --n 101 --density 0.1 --rate 0.5 --snr-db 20",
            "reproduce lp-2a",
        ]:
            command = [sys.executable, "-m", "sparsecast", *shlex.split(line)]
            run = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
            imports = "import scipy.sparse.linalg" + ", matplotlib.figure" * line.startswith("reproduce")
            yield _beside(f"`{line.split()[0]}`", run, "imports", python(imports))
