"""How time and memory grow with the size of the job."""

from functools import partial

import numpy as np

import sparsecast as sc

from .harness import allowance, instance, median_time, once, optimal_lam, peak_memory
from .page import checked, megabytes, seconds


def tenfold(seed):
    """Ten times the size.

    The size is the matrix's entries, n when matrix-free, trials or points. Memory may grow 11 times. Time may
    grow 15 times, or 40 where a factorisation or a Haar draw is needed.
    """
    signal, lam = sc.Sparse(0.1), optimal_lam(sc.Gaussian(0.5), 0.1, 1e-3)

    def on_matrix(verb, A, *arguments):
        return partial(verb, A, instance(A, 0.1, 1e-3, seed + 1), *arguments)

    def dense(size):
        return sc.Gaussian(0.5).sample(round(1000 * size**0.5), rng=seed)

    def fast(size):
        return sc.operators.dct(20_000 * size, 10_000 * size, rng=seed)

    def prime(size):
        n = {1: 100_003, 10: 1_000_003}[size]
        return sc.operators.dct(n, n // 2, rng=seed)

    simulate = partial(sc.simulate, signal, noise_var=1e-3, rng=seed)
    for case, limit, job in [
        ("`solve`, dense from 500 x 1000", 15, lambda size: on_matrix(sc.solve, dense(size), lam)),
        ("`solve`, DCT from n = 20,000", 15, lambda size: on_matrix(sc.solve, fast(size), lam)),
        ("`solve`, DCT from the prime n = 100,003", 15, lambda size: on_matrix(sc.solve, prime(size), lam)),
        ("`recover`, DCT from the prime n = 100,003", 15, lambda size: on_matrix(sc.recover, prime(size))),
        ("`recover`, dense from 500 x 1000", 40, lambda size: on_matrix(sc.recover, dense(size))),
        ("`recover`, DCT from n = 20,000", 15, lambda size: on_matrix(sc.recover, fast(size))),
        (
            "`simulate`, from 30,000 trials",
            15,
            lambda size: partial(simulate, sc.Gaussian(0.5), 60, trials=30_000 * size),
        ),
        (
            "`simulate`, Haar from 100 x 200",
            40,
            lambda size: partial(simulate, sc.RowOrthogonal(0.5), round(200 * size**0.5)),
        ),
        (
            "`predict`, from 50,000 points",
            15,
            lambda size: partial(
                sc.predict, signal, sc.Gaussian(np.linspace(0.1, 1, 50_000 * size)), noise_var=1e-3, lam=lam
            ),
        ),
    ]:
        runs = job(1), job(10)
        (time, memory), (more_time, more_memory) = ((median_time(run), peak_memory(run)) for run in runs)
        most = allowance(runs[1].args[0]) if runs[1].func in (sc.solve, sc.recover) else None
        yield {
            "case": case,
            "time": f"{seconds(time)} to {seconds(more_time)}",
            "time grows": f"{more_time / time:.1f}x of {limit}x" + " **missed**" * (more_time > limit * time),
            "memory": f"{megabytes(memory)} to {megabytes(more_memory)}",
            "memory grows": f"{more_memory / memory:.1f}x" + " **missed**" * (more_memory > 11 * memory),
            "its limit": checked(megabytes(most), more_memory <= most) if most else "",
        }


def largest(seed):
    """Millions of unknowns.

    The LASSO at rate 0.5, density 0.1 and noise variance 0.001.
    """
    n = 2**22
    for name, build in [
        ("Hadamard", lambda: sc.operators.hadamard(n, n // 2, rng=seed)),
        ("T-orthogonal", lambda: sc.operators.t_orthogonal(n, 2, rng=seed)),
        ("geometric, κ = 3", lambda: sc.operators.geometric(n, n // 2, 3, rng=seed)),
    ]:
        A = build()
        run = partial(
            sc.solve, A, instance(A, 0.1, 1e-3, seed + 1), optimal_lam(sc.RowOrthogonal(0.5), 0.1, 1e-3)
        )
        spent, solution = once(run)
        memory = f"{megabytes(peak_memory(run))} of {megabytes(allowance(A))}"
        yield {
            "case": f"{name}, n = 2^22",
            "time": seconds(spent),
            "gap": f"{solution.gap:.1e}",
            "memory": memory,
        }
