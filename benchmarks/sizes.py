"""The paths that have no peer, each on a tiny, a usual and a ten-times input."""

from functools import partial

import numpy as np

import sparsecast as sc

from .harness import instance, once, peak_memory
from .page import checked, megabytes, seconds
from .problems import photograph


def _jobs(rng):
    """Each case's name, its usual size, the growth that it may have, and its call at a size."""

    def solving(system, lam, penalty):
        return lambda size: partial(sc.solve, *system(size), lam, penalty=penalty)

    def fast(n):
        A = sc.operators.dct(n, n // 2, rng=rng)
        return A, instance(A, 0.1, 1e-3, rng)

    def running(n):
        A = sc.operators.dct(n, n // 2, rng=rng)
        return partial(sc.simulate_trajectory, sc.Sparse(0.1), A, snr_db=30, rng=0)

    def gaussian(entries, complex=False):
        A = sc.Gaussian(0.5, complex=complex).sample(round((2 * entries) ** 0.5), rng=rng)
        return A, instance(A, 0.1, 1e-3, rng, complex=complex)

    def picture(pixels):
        x = photograph("coffee", round(pixels**0.5))
        A = sc.operators.dct(x.size, x.size // 4, rng=rng)
        return partial(sc.recover, A, A @ x.ravel() + 0.01 * rng.standard_normal(A.shape[0]), shape=x.shape)

    def tones(n):
        A, x = (
            sc.operators.dct(n, n // 4, rng=rng),
            np.cos(np.outer(rng.uniform(0.2, 3, 3), np.arange(n))).sum(0),
        )
        return partial(sc.recover, A, A @ x + 0.01 * rng.standard_normal(n // 4))

    def six(n):
        A, x = sc.operators.dct(n, n // 3, rng=rng), rng.standard_normal((n, 6)) * (rng.random((n, 1)) < 0.15)
        return partial(sc.recover, A, A @ x + 0.01 * rng.standard_normal((n // 3, 6)))

    def grid(estimator, points, group=1, kind=sc.Gaussian):
        signal = sc.Sparse(rng.uniform(0.05, 0.15, points), group=group)
        return partial(sc.predict, signal, kind(0.5), snr_db=30, estimator=estimator)

    goal = {"target_nmse_db": -20, "snr_db": 30}
    return [
        ("`recover`, a photograph (pixels)", 60_000, 15, picture),
        ("`recover`, three tones (n)", 4000, 15, tones),
        ("`recover`, six on one support (n)", 4000, 15, six),
        (
            "`solve`, dense complex (entries)",
            500_000,
            40,
            solving(partial(gaussian, complex=True), 0.03, "l1"),
        ),
        ("`solve`, dense Lp (entries)", 500_000, 40, solving(gaussian, 0.01, sc.Lp(0.5))),
        ("`solve`, DCT and MCP (n)", 20_000, 15, solving(fast, 0.05, sc.MCP(3))),
        ("`predict`, l1 (points)", 30, 15, partial(grid, "l1")),
        ("`predict`, SCAD (points)", 3, 15, partial(grid, sc.SCAD(3.7))),
        ("`predict`, groups (points)", 30, 15, partial(grid, sc.GroupL1(4), group=4)),
        ("`predict`, coupled (points)", 3, 15, partial(grid, "bayes", kind=sc.Coupled)),
        ("`plan`, l1 (n)", 4000, 15, lambda n: partial(sc.plan, sc.Sparse(0.1), n, **goal)),
        ("`simulate_trajectory`, DCT (n)", 20_000, 15, running),
    ]


def three_sizes(seed):
    """Paths with no peer, at three sizes.

    The seed moves the usual size by up to a fifth. The tiny one is a thirtieth of it, and the large one ten
    times. From usual to large, time may grow 15 times, or 40 where a factorisation is needed.
    """
    rng = np.random.default_rng(seed)
    for case, usual, limit, job in _jobs(rng):
        usual = round(usual * 1.2 ** rng.uniform(-1, 1))
        runs = [job(size) for size in (max(usual // 30, 1), usual, 10 * usual)]
        runs[0]()  # compiles
        memory = peak_memory(runs[1])
        tiny, middle, large = (once(run)[0] for run in runs)
        yield {
            "case": case,
            "usual size": f"{usual:,}",
            "tiny": seconds(tiny),
            "usual": f"{seconds(middle)}, {megabytes(memory)}",
            "large": seconds(large),
            "time grows": checked(f"{large / middle:.1f}x", large <= limit * middle),
        }
