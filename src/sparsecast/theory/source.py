"""The signal as the theory sees it: one flat list of mixture components, for many settings at once."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..penalties import Penalty
from ..signals import Signal


@dataclass(frozen=True)
class Source:
    """Arrays have a first axis over components, and `masses` a last axis over settings.

    A *cell* is a part of the signal whose entries share one law, one penalty weight and one *channel*.
    A channel is a block of the matrix, or a band that it measures in its own way, and has its own noise.
    """

    masses: np.ndarray  # the share of all entries that each component holds
    means: np.ndarray
    variances: np.ndarray
    penalty_weights: np.ndarray | None
    cells: np.ndarray
    channels: np.ndarray
    blocks: np.ndarray
    complex: bool
    #: How many entries the estimator takes together.
    group: int = 1

    @property
    def dimension(self) -> int:
        """How many real numbers that makes."""
        return self.group * (1 + self.complex)

    @property
    def is_radial(self) -> bool:
        """Whether the scalar map sees a modulus, and so only positive numbers."""
        return self.dimension > 1

    @property
    def channel_count(self) -> int:
        return int(self.channels[-1]) + 1

    @cached_property
    def channel_shares(self) -> np.ndarray:
        """The share of all entries that each channel holds, shaped (channel, setting)."""
        return np.add.reduceat(self.masses, self._starts)

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.searchsorted(self.channels, np.arange(self.channel_count))

    @property
    def is_zero(self) -> np.ndarray:
        return (self.means == 0) & (self.variances == 0)

    @property
    def has_closed_forms(self) -> bool:
        """Whether threshold rules have them. A complex signal of fixed modulus has none."""
        return self.group == 1 and not (self.complex and self.means.any())

    @property
    def amplitude(self) -> float:
        """The size of a typical non-zero, which sets the scale of searches."""
        masses = self.masses[~self.is_zero].mean(axis=-1) + 1e-200
        power = masses @ (self.means**2 + self.variances)[~self.is_zero]
        return math.sqrt(power / masses.sum()) if power else 1.0

    def select(self, points: np.ndarray | slice) -> Source:
        return replace(self, masses=self.masses[:, points])

    def repeated(self, count: int) -> Source:
        """A source of one channel, as `count` alike."""
        each = ("means", "variances", "penalty_weights", "cells", "blocks")
        tiled: dict[str, Any] = {
            name: np.tile(own, count) for name in each if (own := getattr(self, name)) is not None
        }
        channels = np.repeat(np.arange(count), self.means.size)
        tiled["cells"] += channels * (self.cells[-1] + 1)
        return replace(self, masses=np.tile(self.masses, (count, 1)) / count, channels=channels, **tiled)

    def per_channel(self, values: np.ndarray) -> np.ndarray:
        """Means over each channel, of values shaped (component, variant, setting)."""
        weighted = values * self.masses[:, None]
        if self.channel_count == 1:
            return weighted.sum(axis=0, keepdims=True)
        return np.add.reduceat(weighted, self._starts) / self.channel_shares[:, None]

    def over_channels(self, values: np.ndarray) -> np.ndarray:
        """The mean over all entries, of values shaped (channel, setting)."""
        return values[0] if len(values) == 1 else (values * self.channel_shares).sum(axis=0)

    def per_component(self, values: np.ndarray) -> np.ndarray:
        """Each channel's value for each of its components, or something that broadcasts as that."""
        return values if self.channel_count == 1 else values[self.channels]


def source_of(
    signal: Signal, penalty: Penalty | None, channels: int | None, complex_: bool, shape: tuple[int, ...]
) -> Source:
    """Cut `signal` into cells for a matrix of `channels` equal blocks, or with None, one for each of its own.

    No penalty means the Bayes estimator.
    """
    weights = None if penalty is None else penalty.weights
    per_entry = weights is not None and weights.size != signal.block_count
    by_band = channels is None
    if channels is None or signal.synthesis is not None or (signal.layout.size == 1 and not per_entry):
        channels = 1  # every block of the matrix meets the same mix of coefficients
    length = math.lcm(signal.layout.size, channels, weights.size if weights is not None and per_entry else 1)
    stretches = np.arange(length) * signal.layout.size // length
    spread = np.ones(length) if weights is None else signal.spread(weights, length)
    distinct, weight_index = np.unique(spread, return_inverse=True)
    sizes = (channels, signal.block_count, distinct.size)
    labels = np.ravel_multi_index(
        (np.arange(length) * channels // length, signal.layout[stretches], weight_index), sizes
    )
    order = np.argsort(labels, kind="stable")
    cell_labels, starts = np.unique(labels[order], return_index=True)
    laws, masses = [], []
    for members in np.split(order, starts[1:]):
        law = signal.mixture(stretches[members], complex_=complex_, smooth=penalty is None)
        share = np.broadcast_to(np.moveaxis(law.weights, 0, -1), (*shape, law.means.size))
        masses.append(share.reshape(-1, law.means.size).T * (members.size / length))
        laws.append(law)
    cells = np.repeat(np.arange(len(laws)), [law.means.size for law in laws])
    channel, block, weight = np.unravel_index(cell_labels[cells], sizes)
    return Source(
        np.concatenate(masses),
        np.concatenate([law.means for law in laws]),
        np.concatenate([law.variances for law in laws]),
        None if weights is None else distinct[weight],
        cells,
        block if by_band else channel,
        block,
        complex_,
    )
