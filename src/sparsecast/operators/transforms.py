"""Fast sensing operators: subsampled orthogonal transforms and the designs built from them."""

import math
from typing import Any

import numpy as np

from .. import checks
from ..arrays import Seed
from .core import Matrix, Operator, Product, Selection
from .fourier_transform import Cosine, Fourier
from .gram import Gram, zero_rounding
from .hadamard_transform import Hadamard, hadamard_order
from .masked import by_mask
from .off_grid import at_points
from .pieces import Diagonal, SideBySide

MAX_LENGTH = 2**28
# Up to so many spare columns, correcting for each costs less than a few steps of conjugate gradients.
_FEW_SPARE_COLUMNS = 64
_MAX_SPARE_ENTRIES = 2**22
TRANSFORMS = {"dct": Cosine, "hadamard": Hadamard, "fourier": Fourier}


class Subsampled(Product):
    """Chosen rows of an orthogonal transform of the signal, after flipping and shuffling its entries.

    Entry j of the signal is multiplied by `signs[j]` and put at `places[j]`. The transform may be longer
    than the signal, and then sees zeros elsewhere. Reading i is multiplied by `flips[i]`, if they are given.
    The scale makes trace(A Aᴴ) = n. As a product, `right` flips and shuffles, and `left` does the rest.
    """

    def __init__(
        self, kind: str, length: int, rows: np.ndarray, signs: np.ndarray, places: np.ndarray,
        flips: np.ndarray | None = None,
    ) -> None:  # fmt: skip
        self.kind, self.length, self.rows, self.signs, self.places = kind, length, rows, signs, places
        self.flips = np.ones(rows.size) if flips is None else flips
        transform = TRANSFORMS[kind](length)
        pick = Selection(transform.outputs(rows), transform.shape[0])
        super().__init__(
            Product(Diagonal(self.flips * math.sqrt(length / rows.size)), Product(pick, transform)),
            Product(Selection(transform.inputs(places), length).H, Diagonal(signs)),
        )

    def _gram(self) -> Gram | None:
        """A transform that is longer than the signal falls short of orthogonal rows by its spare columns."""
        (m, n), bound = self.shape, self.left.frame_bound
        spare = self.length - n
        if bound is None or not 0 < spare <= min(
            _FEW_SPARE_COLUMNS, m - 1, _MAX_SPARE_ENTRIES // self.length
        ):
            return super()._gram()
        columns = self.left.columns(np.flatnonzero(self.right.forward(np.ones(n)) == 0))
        vectors, lost, _ = np.linalg.svd(columns.T, full_matrices=False)
        return Gram(zero_rounding(np.r_[bound - lost**2, bound]), Matrix(vectors))

    def _rows(self, indices: np.ndarray) -> Operator:
        if np.unique(indices).size < indices.size:
            return Operator._rows(self, indices)
        flips = self.flips[indices] * math.sqrt(indices.size / self.rows.size)  # keeps each row's scale
        chosen = Subsampled(self.kind, self.length, self.rows[indices], self.signs, self.places, flips)
        chosen.sides = self.sides
        return chosen


def dct(n: Any, m: int | None = None, *, rng: Seed = None, rows: Any = None, mask: Any = None) -> Operator:
    """`m` random rows of a randomised DCT-II, or the given `rows` of the plain one.

    With `mask`, `n` is the signal's shape, and the readings are `dctn(x, norm="ortho")[mask]`.
    """
    return _chosen("dct", n, m, rng, rows=rows, mask=mask)


def hadamard(
    n: Any, m: int | None = None, *, rng: Seed = None, rows: Any = None, mask: Any = None
) -> Operator:
    """`m` random rows of a randomised Hadamard matrix, or the given `rows` of the plain one.

    The entries are ±1/√m for every `n`. The rows are orthogonal when `n` is a power of two times 1, 12, 20,
    28 or another Paley order. For any other `n` a slightly larger matrix loses some columns.

    With `mask`, `n` is the signal's shape, whose sides are powers of two. The readings are those of the
    orthonormal Walsh patterns where `mask` is true: index i on an axis changes sign i times along it.
    """
    return _chosen("hadamard", n, m, rng, rows=rows, mask=mask)


def fourier(
    n: Any, m: int | None = None, *, rng: Seed = None, rows: Any = None, mask: Any = None, points: Any = None
) -> Operator:
    """`m` random rows of a randomised Fourier transform, or the given `rows` of the plain one.

    With `mask`, `n` is the signal's shape, and the readings are `kspace[mask]`: the orthonormal transform,
    with the origin of both the signal and k-space at index `side // 2`. With `points`, of shape (m, axes) and
    in cycles per field of view, they are the same sums at any frequencies.
    """
    return _chosen("fourier", n, m, rng, rows=rows, mask=mask, points=points)


def _chosen(kind: str, n: Any, m: int | None, rng: Seed, rows: Any, **on_grid: Any) -> Operator:
    if all(value is None for value in on_grid.values()):
        if np.ndim(n):
            raise TypeError(
                f"n is {n!r}; give a length with m or rows, or a shape with {' or '.join(on_grid)}"
            )
        return _subsampled(kind, n, m, rng, rows)
    name = checks.exactly_one(m=m, rows=rows, **on_grid)
    return at_points(n, on_grid[name]) if name == "points" else by_mask(kind, n, on_grid[name])


def _subsampled(kind: str, n: int, m: int | None, rng: Seed, rows: Any) -> Subsampled:
    n = checks.count("n", n, 1, MAX_LENGTH)
    length = hadamard_order(n) if kind == "hadamard" else n
    if rows is not None:
        schedule = _checked_rows(rows, length)
        if m is not None and m != schedule.size:
            raise ValueError(f"m is {m}, but rows has {schedule.size} entries; give only one of the two")
        return Subsampled(kind, length, schedule, np.ones(n), np.arange(n))
    m = checks.count("m", m, 1, n)
    generator = np.random.default_rng(rng)
    chosen = np.sort(generator.choice(length, m, replace=False))
    return Subsampled(
        kind, length, chosen, generator.choice([-1.0, 1.0], n), generator.permutation(length)[:n]
    )


def _checked_rows(rows: Any, length: int) -> np.ndarray:
    if np.asarray(rows).dtype == bool:
        if np.shape(rows) != (length,):
            raise ValueError(f"rows is a mask of shape {np.shape(rows)}; a mask needs shape ({length},)")
        rows = np.flatnonzero(rows)
    values = checks.in_range("rows", rows, 0, length - 1)
    if values.ndim != 1 or np.any(values % 1):
        raise ValueError("rows must be a list of whole numbers, counted from 0")
    distinct, repeats = np.unique(values, return_counts=True)
    if repeats.max() > 1:
        raise ValueError(
            f"rows holds {distinct[repeats.argmax()]:.0f} twice; average repeated readings first"
        )
    return values.astype(np.intp)


def t_orthogonal(
    n: int, blocks: int, *, m: int | None = None, rng: Seed = None, kind: str = "dct"
) -> SideBySide:
    """[O₁ … O_T]: `blocks` independently randomised transforms side by side, square unless `m` is given."""
    n, blocks = checks.count("n", n), checks.count("blocks", blocks)
    if n % blocks:
        raise ValueError(f"blocks is {blocks}, which does not divide n = {n}")
    generator, width = np.random.default_rng(rng), n // blocks
    m = width if m is None else checks.count("m", m, 1, n)
    parts: list[Operator] = []
    for _ in range(blocks):
        block = _subsampled(checks.one_of("kind", kind, TRANSFORMS), max(m, width), m, generator, None)
        # Without its own row order and signs, Oₛᴴ Oₜ would be a mere signed permutation.
        rows, flips = generator.permutation(block.rows), generator.choice([-1.0, 1.0], m)
        parts.append(Subsampled(kind, block.length, rows, block.signs[:width], block.places[:width], flips))
    return SideBySide(parts)


def with_spectrum(n: int, eigenvalues: Any, *, rng: Seed = None) -> Operator:
    """U Σ Vᵀ with randomised DCTs for U and V, and `eigenvalues` of A Aᵀ rescaled to sum to n."""
    values = checks.in_range("eigenvalues", eigenvalues, 0, open_low=True).ravel()
    values = values * n / values.sum()
    generator, m = np.random.default_rng(rng), values.size
    rotation = dct(m, m, rng=generator)
    stretch = Diagonal(np.sqrt(generator.permutation(values) * m / n))
    operator = Product(rotation, Product(stretch, dct(n, m, rng=generator)))
    operator.gram = Gram(stretch.entries**2 * n / m, rotation)
    return operator


def geometric(n: int, m: int, kappa: float, *, rng: Seed = None) -> Operator:
    """A fast operator whose singular values fall geometrically, with peak-to-average power `kappa`."""
    return with_spectrum(n, geometric_eigenvalues(checks.count("m", m, 1, n), kappa), rng=rng)


def geometric_eigenvalues(m: int, kappa: float) -> np.ndarray:
    """`m` numbers in geometric progression whose largest is exactly `kappa` times their mean."""
    from scipy.optimize import brentq

    kappa = checks.number("kappa", kappa, 1)
    if kappa == 1:
        return np.ones(m)
    if kappa >= m:
        raise ValueError(f"kappa is {kappa:g}; with {m} rows it must be at least 1 and below {m}")
    steps = np.arange(m)
    decay = brentq(lambda d: kappa * np.exp(-d * steps).mean() - 1, 0, 50, xtol=1e-18, maxiter=200)
    return np.exp(-decay * steps)
