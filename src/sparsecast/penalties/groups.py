"""The group LASSO (Yuan and Lin, 2006): the sum of the groups' Euclidean norms."""

from numbers import Integral
from typing import Any

import numpy as np

from .. import checks
from ..arrays import is_foreign, to_numpy
from .base import Penalty, checked_weights
from .conic import Conic
from .terms import Grid, Term


class GroupL1(Penalty):
    """c(x) = Σ w_g ‖x_g‖, which switches whole groups off.

    `groups` is a label for each entry, or the size of consecutive groups. Without it, each row of x across
    the columns of y is a group: the signals then share their support, and are one problem. `weights` has an
    entry for each group, in the order of the sorted labels. `nonnegative` adds the constraint x ≥ 0.
    """

    convex, separable = True, False

    def __init__(self, groups: Any = None, *, weights: Any = None, nonnegative: bool = False) -> None:
        if groups is not None and np.ndim(groups := to_numpy(groups) if is_foreign(groups) else groups) == 0:
            groups = checks.count("groups", np.asarray(groups).item())
        elif groups is not None:
            groups = np.array(groups)
            if groups.dtype.kind in "fc":
                checks.require_finite("groups", groups)
        self.groups, self.weights, self.nonnegative = groups, checked_weights(weights), bool(nonnegative)

    @property
    def joins_columns(self) -> bool:  # type: ignore[override]
        return self.groups is None

    def terms(self, grid: Grid) -> list[Term]:
        n, copies = grid.n, grid.copies
        if self.groups is None:
            norm, count = GroupNorm((1, copies, n)), n
        elif isinstance(self.groups, Integral):
            count, left = divmod(n, int(self.groups))
            if left:
                raise ValueError(
                    f"groups is {self.groups}, which does not divide the {n} unknowns; give a label for each"
                )
            norm = GroupNorm((copies * count, n // count, 1))
        else:
            grid.require_each("groups", self.groups)
            names, labels = np.unique(self.groups.ravel(grid.order), return_inverse=True)
            count = names.size
            norm = GroupNorm(labels=(labels + count * np.arange(copies)[:, None]).ravel())
        if self.weights is None:
            return [Term(norm)]
        if self.weights.size != count:
            raise ValueError(
                f"weights has {self.weights.size} entries; it needs one for each of the {count} groups"
            )
        return [Term(norm.with_weights(np.tile(self.weights, norm.count // count)))]


class GroupNorm(Penalty):
    """The same cost on given unknowns. The groups are `labels`, or lie along the middle axis of `layout`.

    `weights` has one entry for each group, or for each of the equally long runs of groups.
    """

    convex = has_conjugate = is_norm = keeps_precision = True
    separable = False

    def __init__(self, layout: tuple[int, int, int] | None = None, labels: np.ndarray | None = None) -> None:
        if layout is None:
            assert labels is not None
            layout = (int(labels.max()) + 1, 1, 1)
        self.layout, self._labels, self.count = layout, labels, layout[0] * layout[2]

    @property
    def labels(self) -> np.ndarray:
        if self._labels is not None:
            return self._labels
        outer, _, inner = self.layout
        return np.broadcast_to(np.arange(self.count).reshape(outer, 1, inner), self.layout).ravel()

    @property
    def radii(self) -> np.ndarray:
        """Each group's weight."""
        return (
            np.ones(self.count)
            if self.weights is None
            else np.repeat(self.weights, self.count // self.weights.size)
        )

    @property
    def typical_weight(self) -> float:
        size = self.layout[1] if self._labels is None else self._labels.size / self.count
        return float(1 if self.weights is None else self.weights.mean()) / size**0.5

    def lengths(self, v: np.ndarray) -> np.ndarray:
        """Each group's norm, as (row, run of groups, group)."""
        if self._labels is not None:
            squares = (v * v.conj()).real
            sizes = np.sqrt([np.bincount(self._labels, row) for row in squares], dtype=squares.dtype)
        elif self.layout[1] == 1:
            sizes = np.abs(v)
        else:
            parts = v.reshape(len(v), *self.layout)
            squares = np.einsum("rogi,rogi->roi", parts.real, parts.real)
            if np.iscomplexobj(v):
                squares += np.einsum("rogi,rogi->roi", parts.imag, parts.imag)
            sizes = np.sqrt(squares, out=squares)
        return sizes.reshape(len(v), 1 if self.weights is None else self.weights.size, -1)

    def _scaled(self, v: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """v with each group times its factor."""
        if self._labels is not None:
            return v * factors.reshape(len(v), -1)[:, self._labels]
        outer, _, inner = self.layout
        return (v.reshape(len(v), *self.layout) * factors.reshape(len(v), outer, 1, inner)).reshape(v.shape)

    def _thresholds(self, step: Any, sizes: np.ndarray) -> np.ndarray:
        """They are kept above zero, so that they can be divided by."""
        thresholds = np.reshape(step, (-1, 1, 1)) * (1 if self.weights is None else self.weights[:, None])
        return np.maximum(thresholds, np.finfo(sizes.dtype).smallest_normal).astype(sizes.dtype)

    def total(self, x: np.ndarray) -> np.ndarray:
        sums = self.lengths(x).sum(axis=2)
        return sums[:, 0] if self.weights is None else sums @ self.weights

    def removed(self, v: np.ndarray, step: Any) -> np.ndarray:
        sizes = self.lengths(v)
        thresholds = self._thresholds(step, sizes)
        return self._scaled(v, np.divide(thresholds, np.maximum(sizes, thresholds, out=sizes), out=sizes))

    def prox(self, v: np.ndarray, step: Any) -> np.ndarray:
        return v - self.removed(v, step)

    def mean_slope(self, v: np.ndarray, x: np.ndarray, step: np.ndarray) -> np.ndarray:
        """A group that stays moves freely along itself, and is shrunk across."""
        kept = self.lengths(x).reshape(len(v), -1) / (self.lengths(v).reshape(len(v), -1) + 1e-30)
        parts = 2 if np.iscomplexobj(v) else 1
        sizes = parts * (self.layout[1] if self._labels is None else np.bincount(self._labels))
        return ((kept > 0) + (sizes - 1) * kept).sum(axis=1, dtype=float) / (parts * v.shape[1])

    def size_over_slope(self, x: np.ndarray) -> np.ndarray:
        sizes = self.lengths(x).mean(axis=2, dtype=float)
        if self.weights is None:
            return sizes[:, 0]
        return (
            np.median(sizes, axis=1) / self.weights.mean()
            if self.weights.size < self.count
            else sizes.mean(axis=1) / self.weights.mean()
        )

    def dual_scale(self, p: np.ndarray) -> np.ndarray:
        largest = self.lengths(p).max(axis=2)
        if self.weights is not None:
            largest = largest / np.where(self.weights > 0, self.weights, np.inf)
        return 1 / np.maximum(largest.max(axis=1), 1.0, dtype=float)

    def dual_total(self, p: np.ndarray, scale: np.ndarray) -> np.ndarray:
        return np.zeros(len(p))

    def charged(self) -> np.ndarray | None:
        return None if self.weights is None or self.weights.all() else (self.radii > 0)[self.labels]

    def conic(self) -> Conic:
        return Conic(radius=self.radii[self.labels], labels=self.labels)
