"""Times case after case, on request. `release.py` runs it with a release's `benchmarks` on the path."""

import sys
import time
from functools import partial
from itertools import chain
from unittest.mock import MagicMock

import numpy as np

import sparsecast as sc
from benchmarks import harness, solving

_TURN = 0.15  # seconds, or one call if that is longer
_PAUSE = 0.15  # lets the other process's spinning threads go to sleep


def solves(seed):
    """Rows S1 to S7, with each race cut down to our own call."""
    solving.race = lambda case, ours, *_: (case, ours)
    solving.peers = MagicMock(variation_objective=lambda *_: 0.0)
    rows = ["dense", "matrix_free", "batch", "basis_pursuit", "path", "variation", "hostile"]
    for number, row in enumerate(rows, 1):
        for case, ours in getattr(solving, row)(seed):
            yield f"S{number}: {case}", ours


def other_verbs(seed):
    rng, signal = np.random.default_rng(seed), sc.Sparse(0.1)
    rate, density, noise_var, lam = rng.uniform([0.05, 0.005, -8, -5], [1, 0.5, 0, 0.5], (100_000, 4)).T
    grid = sc.Sparse(density), sc.Gaussian(rate)
    yield "S8: 100,000 points", partial(sc.predict, *grid, noise_var=10**noise_var, lam=10**lam)
    yield "S8: one point", partial(sc.predict, signal, sc.Gaussian(0.5), noise_var=0.01)
    yield "S9: n = 20", partial(sc.simulate_critical_rate, 0.5, 20, trials=20_000, rng=seed)
    halves = sc.Blocks([sc.Sparse(0.4), sc.Sparse(0)]), sc.RowOrthogonal(0.5)
    for n, trials in ((80, 10_000), (400, 1000)):
        yield f"S10: n = {n}", partial(sc.simulate, *halves, n, noise_var=10**-1.2, trials=trials, rng=seed)
    yield "S11: import and one solve", solving.python(solving._SET_UP.format(seed) + solving._OURS)
    A = sc.Gaussian(0.5).sample(2048, rng=seed)
    yield "recover: dense 1024 x 2048", partial(sc.recover, A, harness.instance(A, 0.1, 1e-3, seed + 1))
    yield "recover: 256 x 256 image", partial(sc.recover, *solving.variation_race(seed)[1:], shape=(256, 256))
    yield "plan: n = 1024", partial(sc.plan, signal, 1024, target_nmse_db=-20, snr_db=30)


def one_turn(function):
    time.sleep(_PAUSE)
    times = []
    while sum(times) < _TURN:
        times.append(harness.once(function)[0])
    return np.median(times)


if __name__ == "__main__":
    cases = chain(solves(int(sys.argv[1])), other_verbs(int(sys.argv[1])))
    for request in sys.stdin:
        if request == "next\n":
            case, ours = next(cases, ("", lambda: None))
            ours()  # compiles
        print(case if request == "next\n" else one_turn(ours), flush=True)
