"""Real signals and images, described by their own coefficients."""

import math
from typing import Any

import numpy as np

from .. import checks
from ..arrays import Seed, to_numpy
from ..operators.bases import basis as make_basis
from .base import Signal
from .mixture import Mixture

_BIN_RATIO = 1.04  # coefficients this close in size count as one, which moves the error by under 0.005 dB
_MAX_WINDOWS = 256  # enough to place a quantile to two points
_FAINTEST = 1e-7  # of the largest coefficient: smaller ones share a bin


class Empirical(Signal):
    """A real signal, an image or a volume, or a list of several, taken to be compressible in `basis`.

    `basis` is `"identity"`, `"dct"` or an orthogonal wavelet. If it is left out, `plan` chooses it and the
    other verbs use `"sym8"`. The blocks are the basis's bands. Power is taken about each example's own mean,
    so an offset changes no prediction.
    """

    def __init__(self, example: Any, basis: str | None = None) -> None:
        self.examples, self.basis_was_given = as_examples(example), basis is not None
        self.basis = basis = "sym8" if basis is None else basis
        self.shape = self.examples[0].shape
        if any(other.shape != self.shape for other in self.examples):
            raise ValueError("example lists signals of different shapes; cut them to one shape")
        self.signals = np.stack([other.ravel() for other in self.examples])
        self.complex = np.iscomplexobj(self.signals)
        self.powers = self.signals.var(axis=1)
        self.power = float(self.powers.mean())
        if self.power == 0:
            raise ValueError("example is constant; it must vary for an error to be relative to anything")
        if basis == "identity":
            self.coefficients, self.layout = self.signals, np.zeros(self.signals.shape[1], int)
        else:
            self.synthesis = transform = make_basis(basis, self.shape)
            self.coefficients = transform.backward(self.signals - self.signals.mean(axis=1, keepdims=True))
            self.layout = transform.bands

    def sample(self, n: int | None = None, *, rng: Seed = None) -> np.ndarray:
        """One of the examples, flattened, or a window of `n` samples from one."""
        return super().sample(math.prod(self.shape) if n is None else n, rng=rng)

    def draw(self, n: int, count: int, rng: np.random.Generator) -> np.ndarray:
        signals = self.at_size(n).signals
        return signals[rng.integers(len(signals), size=count)]

    def at_size(self, n: int) -> Empirical:
        if n == math.prod(self.shape):
            return self
        return Empirical(windows(self.examples, n), self.basis if self.basis_was_given else None)

    def mixture(self, stretches: np.ndarray, *, complex_: bool, smooth: bool) -> Mixture:
        if smooth:
            raise ValueError(
                "the Bayes estimator needs a prior, which examples do not give; "
                "use Sparse or Blocks, or plan with estimator='recover'"
            )
        values = self.coefficients[:, stretches].reshape(1, -1)
        pooled = histograms(np.abs(values) if complex_ else values, _BIN_RATIO)
        return Mixture.points(pooled.means, pooled.weights[:, 0])

    def __repr__(self) -> str:
        return f"Empirical(<{len(self.examples)} of shape {self.shape}>, basis={self.basis!r})"


def as_examples(example: Any) -> list[np.ndarray]:
    several = isinstance(example, list | tuple) and len(example) > 0 and np.ndim(example[0]) > 0
    arrays = [
        np.array(to_numpy(checks.as_array("example", one))) for one in (example if several else [example])
    ]
    return [one.ravel() if one.size in one.shape or not one.ndim else one for one in arrays]


def windows(examples: list[np.ndarray], n: int) -> list[np.ndarray]:
    """The examples cut to `n` entries: stretches of a signal, tiles of an image, or cubes of a volume."""
    cuts = []
    for example in examples:
        side = round(n ** (1 / example.ndim))
        if example.size == n:
            cuts.append(example)
        elif side**example.ndim == n and side <= min(example.shape):
            stride = (slice(None, None, max(1, side // 2)),) * example.ndim
            view = np.lib.stride_tricks.sliding_window_view(example, (side,) * example.ndim)[stride]
            cuts.extend(view[place] for place in np.ndindex(view.shape[: example.ndim]))
        else:
            raise ValueError(
                f"n is {n}, and an example of shape {example.shape} cannot be cut to that; n must be at most "
                "the length of a signal, or a square or a cube that fits in an image or a volume"
            )
    chosen = np.unique(np.linspace(0, len(cuts) - 1, _MAX_WINDOWS).round().astype(int))
    return [cuts[index] for index in chosen]


def histograms(
    rows: np.ndarray, ratio: float, finest: float = 0, shares: np.ndarray | None = None
) -> Mixture:
    """Point masses on one geometric grid, with a column of weights for each row of real numbers.

    Each value is shared between its two neighbouring nodes so as to keep its square. The grid stops near
    `finest`. The values in a row are equally likely, unless `shares` says otherwise.
    """
    sizes = np.abs(rows)
    top = max(sizes.max(), 1e-150)
    exponents = np.arange(-math.ceil(math.log(max(top / max(finest, _FAINTEST * top), ratio), ratio)), 1)
    grid = top * np.r_[0, ratio**exponents]
    shares = np.full(rows.shape[1], 1 / rows.shape[1]) if shares is None else shares
    upper = np.clip(np.searchsorted(grid, sizes), 1, grid.size - 1)
    upper_share = (sizes**2 - grid[upper - 1] ** 2) / (grid[upper] ** 2 - grid[upper - 1] ** 2)
    nodes = np.r_[-grid[:0:-1], grid]
    sign, origin = np.where(rows < 0, -1, 1), grid.size - 1 + nodes.size * np.arange(len(rows))[:, None]
    mass = sum(
        np.bincount((origin + sign * index).ravel(), (share * shares).ravel(), nodes.size * len(rows))
        for index, share in ((upper, upper_share), (upper - 1, 1 - upper_share))
    )
    weights = np.reshape(mass, (len(rows), -1)).T
    used = weights.any(axis=1)
    return Mixture.points(nodes[used], weights[used])
