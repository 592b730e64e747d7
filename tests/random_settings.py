"""Seeded settings for `predict`, extremes included.

`python tests/random_settings.py 10000` prints a summary.
"""

import sys
import time

import numpy as np

import sparsecast as sc
from sparsecast.theory.fixed_point import VERIFIED

ESTIMATORS = {
    "l1": "l1", "l2": "l2", "l0": "l0", "elastic net": sc.ElasticNet(0.7),
    "non-negative l1": sc.L1(nonnegative=True), "bayes": "bayes",
}  # fmt: skip


def survey(estimator, count, seed=0):
    """The seconds per point and the number of stated absences. Every other answer is checked."""
    rng, size, seconds, absent = np.random.default_rng(seed), count // 4, 0.0, 0

    def draw(low, high, *extremes):
        values = np.exp(rng.uniform(np.log(low), np.log(high), size))
        return np.where(rng.random(size) < 0.15, rng.choice(extremes, size), values)

    for ensemble in (
        sc.Gaussian(draw(0.02, 3, 1)), sc.RowOrthogonal(draw(0.02, 1, 1)),
        sc.Geometric(draw(0.02, 1, 1), draw(1, 20, 1)), sc.TOrthogonal(2),
    ):  # fmt: skip
        blocks = [sc.Sparse(draw(1e-3, 1, 0, 1)) for _ in range(ensemble.blocks)]
        lam = None if estimator == "bayes" else draw(1e-6, 10, 0, 1e6)
        start = time.perf_counter()
        prediction = sc.predict(
            sc.Blocks(blocks), ensemble, noise_var=draw(1e-8, 10, 0), estimator=estimator, lam=lam
        )
        seconds += time.perf_counter() - start
        found = ~np.isnan(prediction.mse)
        absent += np.count_nonzero(~found)
        settings, state = prediction._settings, prediction._state[:, None]
        with np.errstate(all="ignore"):
            drift = np.abs(settings.advance(settings.scalar_stage(state)) - state).max(axis=(0, 1))
        least_squares = (settings.lam == 0) & (settings.ensemble.rank >= 1)
        assert np.all(prediction.mse[found] >= 0) and np.all(drift[found & ~least_squares] < VERIFIED)
        if estimator != "l0":  # only least squares with a singular square matrix has no finite error
            assert np.all(found | least_squares), np.flatnonzero(~found & ~least_squares)
    return seconds / count, absent


if __name__ == "__main__":
    for name, estimator in ESTIMATORS.items():
        seconds, absent = survey(estimator, int(sys.argv[1]))
        print(f"{name}: {1e6 * seconds:.0f} µs a point, {absent} with no fixed point")
