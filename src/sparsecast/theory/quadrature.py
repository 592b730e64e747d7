"""The scalar stage by quadrature, for any scalar map: r = x + √τ z goes in, an estimate comes out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, i0e, i1e, xlogy

from ..arrays import Array

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_BELL = np.array([-9, -6.5, -4.5, -3, -1.5, 0, 1.5, 3, 4.5, 6.5, 9])
_FINE_BELL = np.linspace(-9, 9, 19)  # the Bayes estimator of a group switches sharply
_NOISE_MULTIPLES = np.array([1, 2, 3, 3.75, 4.5, 5.25, 6, 7, 8, 10, 20, 100])
_KINKS_PER_SIDE = 3
#: Roughly how many nodes one component takes, for callers that budget memory.
NODES_PER_COMPONENT = 400


class Nodes(NamedTuple):
    """Values of r (its modulus, if complex) along the last axis, and what each says of x and z."""

    r: Array
    weights: Array
    signal: Array  # E[x | r], along r
    uncertainty: Array  # E[|x − signal|² | r]
    score: Array  # the mean slope of a map η is E[η · score], by Stein's lemma

    def mean(self, values: Array) -> Array:
        return (values * self.weights).sum(axis=-1)


def nodes(
    mean: Array, variance: Array, noise: Array, kinks: Array, complex_: bool, even: bool = False
) -> Nodes:
    """Gauss-Legendre panels for one mixture component, split at `kinks` (last axis) and around zero.

    With `even`, for a mean of zero and an odd map, the positive half stands for both.
    """
    mean = (np.abs(mean) if complex_ else mean)[..., None]
    variance, noise = variance[..., None], noise[..., None]
    total = variance + noise
    width = np.sqrt(total / (1 + complex_))
    places = [kinks]
    if variance.any():  # a map changes on the scale of the noise, which a wide component does not resolve
        near_zero = np.sqrt(noise / (1 + complex_)) * _NOISE_MULTIPLES
        places += [near_zero] if complex_ or even else [near_zero, -near_zero]
    edges = [_BELL[_BELL >= 0] if even else _BELL, *((place - mean) / width for place in places)]
    z, weights = _panels(edges, -mean / width if complex_ else -9)
    weights *= np.exp(-z * z / 2)
    r = mean + width * z
    if not complex_:
        signal = mean + variance / total * width * z
        return Nodes(
            r, weights * ((1 + even) / np.sqrt(2 * np.pi)), signal, variance * noise / total, z / width
        )
    # The modulus follows Rice's law, and `misalignment` is 1 − E[cos] of the angle between r and x.
    coupling = r * mean / width**2
    bessel = i0e(coupling)
    far = np.maximum(coupling, 1e5)
    misalignment = np.where(coupling < 1e5, 1 - i1e(coupling) / bessel, (1 + 1 / (4 * far)) / (2 * far))
    return Nodes(
        r,
        weights * bessel * r / width,
        mean * (1 - misalignment) + variance / total * r,
        variance * noise / total + mean**2 * misalignment * (2 - misalignment),
        (width * z + mean * misalignment) / total,
    )


def radial_nodes(variance: Array, noise: Array, kinks: Array, dimension: int) -> Nodes:
    """The same for the root mean square of so many real entries of mean 0, which follows a χ law."""
    variance, noise = variance[..., None], noise[..., None]
    total, spread = variance + noise, (2 * dimension) ** -0.5
    places = [kinks, np.sqrt(noise) * (1 + spread * _NOISE_MULTIPLES)]
    z, weights = _panels(
        [_FINE_BELL, *((place / np.sqrt(total) - 1) / spread for place in places)], -1 / spread
    )
    size, half = np.maximum(1 + spread * z, 1e-300), dimension / 2
    weights *= (
        2
        * spread
        * np.exp(xlogy(half, half) - gammaln(half) + (dimension - 1) * np.log(size) - half * size**2)
    )
    r = size * np.sqrt(total)
    return Nodes(r, weights, variance / total * r, variance * noise / total, r / total)


def _panels(edges: list[Array], lowest: Array) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights between all the `edges`, within nine deviations."""
    shape = np.broadcast_shapes(*(edge.shape[:-1] for edge in edges))
    joined = np.concatenate([np.broadcast_to(edge, (*shape, edge.shape[-1])) for edge in edges], axis=-1)
    joined = np.sort(np.clip(joined, np.maximum(-9, lowest), 9), axis=-1)
    half = np.diff(joined)[..., None] / 2
    return (joined[..., :-1, None] + half * (1 + _NODES)).reshape(*shape, -1), (half * _WEIGHTS).reshape(
        *shape, -1
    )


def find_kinks(scalar_map: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """Where a map is least smooth for |r| between `low` and `high`, along a new last axis.

    A kink or a jump that is not there costs the quadrature nothing, so a fixed number is returned.
    """
    shape = np.broadcast_shapes(np.shape(low), np.shape(high))
    low, high = (np.broadcast_to(end, shape)[..., None, None] for end in (low, high))
    grid = np.array([[1.0], [-1.0]]) * low * (high / low) ** np.linspace(0, 1, 400)

    def on(points: Array) -> Array:
        return scalar_map(points.reshape(*shape, -1)).reshape(points.shape)

    slopes = np.diff(on(grid)) / np.diff(grid)
    roughness = np.abs(np.diff(slopes, 3))
    padded = np.pad(roughness, [(0, 0)] * (roughness.ndim - 1) + [(2, 2)])
    is_peak = roughness >= np.lib.stride_tricks.sliding_window_view(padded, 5, axis=-1).max(axis=-1)
    peaks = np.argsort(-roughness * is_peak, axis=-1)[..., :_KINKS_PER_SIDE]
    start, stop = (np.take_along_axis(grid, np.clip(peaks + shift, 0, 399), -1) for shift in (-1, 5))
    for _ in range(10):  # each round closes in sixteen-fold
        spacing = (stop - start) / 32
        bends = np.abs(np.diff(on(start[..., None] + spacing[..., None] * np.arange(-1, 34)), 2))
        centre = start + spacing * bends.argmax(axis=-1)
        start, stop = centre - spacing, centre + spacing
    return centre.reshape(*shape, -1)
