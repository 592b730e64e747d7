"""The noiseless phase transition of basis pursuit, measured by the Lp paper's protocol."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..arrays import Seed, describe
from ..ensembles import Ensemble, Gaussian
from ..files.atomic import PathLike
from ..progress import progress_bar
from ..signals import Blocks, Signal, Sparse
from .runner import run_chunks

MAX_SIZE = 4096
_CHUNK_ENTRIES = 2**19


@dataclass(frozen=True, repr=False, eq=False)
class CriticalRateEstimate:
    """The mean, over trials, of the fewest rows that still recover the signal, over n."""

    rate: float
    stderr: float
    n: int
    trials: int
    histogram: np.ndarray
    """How many trials needed each number of rows, from 0 to n + 1. The last counts outright failures."""

    def success_probability(self, rate: Any) -> np.ndarray:
        """The share of trials that round(rate · n) rows recover."""
        rows = np.round(checks.in_range("rate", rate, 0, 1) * self.n).astype(int)
        return np.cumsum(self.histogram)[rows] / self.trials

    def __repr__(self) -> str:
        return describe(self, "rate", "stderr", "n", "trials")


@dataclass(frozen=True, repr=False, eq=False)
class SuccessMap:
    """The chance of exact recovery: `probability[i, j]` is for `densities[i]` and `rates[j]`."""

    densities: np.ndarray
    rates: np.ndarray
    probability: np.ndarray
    n: int
    trials: int

    def __repr__(self) -> str:
        return describe(self, "probability", "n", "trials")


def simulate_critical_rate(
    density_or_signal: Any,
    n: int,
    *,
    ensemble: Ensemble | None = None,
    trials: int = 10_000,
    rng: Seed = None,
    executor: Any = None,
    checkpoint: PathLike | None = None,
    progress: bool | None = None,
) -> CriticalRateEstimate:
    """Draw exactly round(density · n) non-zeros, and remove rows one by one until basis pursuit first fails.

    The matrix starts with n rows, so `ensemble`'s own rate is ignored. A T-orthogonal one starts as T
    independent draws stacked. The other options are those of `simulate`.
    """
    signal = density_or_signal if isinstance(density_or_signal, Signal) else Sparse(density_or_signal)
    ensemble = Gaussian(1) if ensemble is None else ensemble
    if not isinstance(signal, Sparse | Blocks) or not isinstance(ensemble, Ensemble):
        raise TypeError(
            "simulate_critical_rate takes a density or a Sparse or Blocks signal, and an ensemble"
        )
    if signal.complex or ensemble.complex:
        raise ValueError(
            "the signal or ensemble is complex; use simulate with noise_var=0, lam=0 at each rate"
        )
    if signal.group > 1:
        raise ValueError("the signal is in groups; use simulate with noise_var=0, lam=0 at each rate")
    n, trials = checks.count("n", n, 1, MAX_SIZE), checks.count("trials", trials, 1, 1e12)
    ensemble.replace(rate=1.0).rows(n)
    blocks, length = (signal.blocks, signal.block_length(n)) if isinstance(signal, Blocks) else ((signal,), n)
    counts = tuple(round(checks.number("density", block.density, 0, 1) * length) for block in blocks)
    size = int(np.clip(trials // 16, 1, max(1, _CHUNK_ENTRIES // (n + 1 - sum(counts)) ** 2)))
    size = size if _has_shortcut(blocks, ensemble) else max(1, min(size, _CHUNK_ENTRIES // n**2, 500))
    facts = {
        "kind": "simulate_critical_rate",
        "signal": repr(signal),
        "ensemble": repr(ensemble),
        "n": n,
        "trials": trials,
    }
    work = _Removals(blocks, counts, ensemble, n, trials, size)
    histogram = run_chunks(
        work, -(-trials // size), facts, rng=rng, executor=executor, checkpoint=checkpoint, progress=progress
    )
    rates = np.arange(n + 2) / n
    mean = float(rates @ histogram / trials)
    stderr = (
        float(np.sqrt((rates - mean) ** 2 @ histogram / (trials * (trials - 1)))) if trials > 1 else np.nan
    )
    return CriticalRateEstimate(mean, stderr, n, trials, histogram.astype(np.int64))


def success_map(
    densities: Any, rates: Any, n: int, *, ensemble: Ensemble | None = None, nonzero: Any = None,
    trials: int = 1000, rng: Seed = None, executor: Any = None, progress: bool | None = None,
) -> SuccessMap:  # fmt: skip
    """The chance that basis pursuit recovers exactly, at each density and rate. A trial serves all rates."""
    densities, rates = (
        checks.in_range(name, values, 0, 1).ravel()
        for name, values in (("densities", densities), ("rates", rates))
    )
    generator, rows = np.random.default_rng(rng), []
    with progress_bar("success_map", densities.size, progress) as show:
        for density in densities:
            estimate = simulate_critical_rate(
                Sparse(density, nonzero),
                n,
                ensemble=ensemble,
                trials=trials,
                rng=generator,
                executor=executor,
                progress=False,
            )
            rows.append(estimate.success_probability(rates))
            show(len(rows))
    return SuccessMap(densities, rates, np.array(rows), n, trials)


def _has_shortcut(blocks: tuple[Sparse, ...], ensemble: Ensemble) -> bool:
    """A Gaussian matrix's nested null spaces are spanned by Gaussian vectors, which are cheaper to draw."""
    return type(ensemble) is Gaussian and all(block.nonzero is None for block in blocks)


@dataclass(frozen=True)
class _Removals:
    blocks: tuple[Sparse, ...]
    counts: tuple[int, ...]
    ensemble: Ensemble
    n: int
    trials: int
    size: int

    def __call__(self, index: int, rng: np.random.Generator) -> np.ndarray:
        from . import null_space

        n, size, nonzeros = self.n, min(self.size, self.trials - index * self.size), sum(self.counts)
        if _has_shortcut(self.blocks, self.ensemble):
            equations = rng.standard_normal((size, n - nonzeros, n - nonzeros + 1))
            equations[:, :, -1] *= np.sqrt(nonzeros)
            return np.bincount(null_space.rows_needed_gaussian(equations, n), minlength=n + 2)
        places = np.tile(np.arange(n // len(self.blocks)), (size, 1))
        signals = np.hstack(
            [
                block.fill(rng.permuted(places, axis=1) < count, rng)
                for block, count in zip(self.blocks, self.counts, strict=True)
            ]
        )
        layers = self.ensemble.blocks
        needed = [
            null_space.rows_needed(
                np.ascontiguousarray(
                    np.vstack([self.ensemble.draw(n // layers, n, rng) for _ in range(layers)])
                ),
                x,
            )
            for x in signals
        ]
        return np.bincount(needed, minlength=n + 2)
