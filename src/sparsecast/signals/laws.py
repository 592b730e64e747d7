"""The law of a sparse signal's non-zeros: how to draw from it and how to integrate over it."""

from functools import cached_property
from typing import Any

import numpy as np

from .. import checks
from .mixture import Mixture

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_TAIL = 1e-14
_MAX_ATOMS = 10_000


class Law:
    """A frozen `scipy.stats` distribution, or a list of equally likely values."""

    def __init__(self, source: Any) -> None:
        self.is_distribution = hasattr(source, "ppf") and hasattr(source, "rvs")
        if self.is_distribution and not np.isfinite(source.var()):
            raise ValueError("nonzero has no finite variance; the theory needs a law that has one")
        if not self.is_distribution and hasattr(source, "cdf"):
            raise TypeError("nonzero must be a frozen distribution such as scipy.stats.laplace(), or a list")
        self.source = source if self.is_distribution else checks.in_range("nonzero", source, -np.inf).ravel()
        self.is_discrete = not hasattr(source, "pdf")

    def draw(self, size: int, rng: np.random.Generator) -> np.ndarray:
        if self.is_distribution:
            return self.source.rvs(size=size, random_state=rng)
        return rng.choice(self.source, size)

    @cached_property
    def nodes(self) -> Mixture:
        """Point masses that integrate as the law does."""
        if not self.is_distribution:
            values, counts = np.unique(self.source, return_counts=True)
            return Mixture.points(values, counts / counts.sum())
        low, high = self.source.ppf([_TAIL, 1 - _TAIL])
        if not self.is_discrete:
            return self._panels(low, high)
        listed = getattr(getattr(self.source, "dist", self.source), "xk", None)
        if listed is None and high - low > _MAX_ATOMS:
            raise ValueError(f"nonzero takes over {_MAX_ATOMS:,} values; use a continuous law in its place")
        values = np.arange(low, high + 1) if listed is None else listed + (low - listed.min())
        return Mixture.points(values.astype(float), self.source.pmf(values))

    def _panels(self, low: float, high: float) -> Mixture:
        # Panels shrink toward zero, because at low noise all the error comes from entries near the threshold.
        sizes = (
            np.sqrt(self.source.moment(2)) * np.r_[np.geomspace(1e-10, 1e-4, 7), 1.7 ** np.arange(-14, 60)]
        )
        levels = np.r_[1e-9, 1e-6, 1e-4, 0.003, 0.03, 0.12, 0.3]
        edges = np.r_[low, high, 0, sizes, -sizes, self.source.ppf(np.r_[levels, 0.5, 1 - levels])]
        edges = np.unique(edges[(edges >= low) & (edges <= high)])
        half = np.diff(edges)[:, None] / 2
        values = edges[:-1, None] + half * (1 + _NODES)
        weights = np.nan_to_num(self.source.pdf(values), posinf=0) * _WEIGHTS + 1e-300
        # Each panel carries its exact probability, which tames a density that is singular at an edge.
        weights *= np.diff(self.source.cdf(edges))[:, None] / weights.sum(axis=1, keepdims=True)
        return Mixture.points(values.ravel(), weights.ravel() / weights.sum())

    def __repr__(self) -> str:
        if not self.is_distribution:
            return repr(self.source.tolist())
        arguments = [*map(repr, getattr(self.source, "args", ()))]
        arguments += [f"{name}={value!r}" for name, value in getattr(self.source, "kwds", {}).items()]
        return f"{getattr(self.source, 'dist', self.source).name}({', '.join(arguments)})"
