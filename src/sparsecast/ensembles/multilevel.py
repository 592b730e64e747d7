"""Frequencies drawn at random, with a density that varies, for a signal that is sparse in wavelets."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.fft

from ..arrays import TINY, Array, brief
from ..operators.bases import WaveletBasis, basis
from .aliasing import AliasingTree
from .base import Ensemble, ScalarStage

_CELLS_PER_BAND = {1: 4, 2: 2}  # along each axis of the coarsest bands, by the number of axes; otherwise 1
_COMPLEX_STEP = 1e-20
LEAST_SLOPE = 1e-6  # R is kept this far from 0 and 1, so that the tree's subtractions keep some digits
_LEAST_COARSE = 0.9  # below it, solves stray from the theory by decibels
_SIDELOBE = 10  # times the mean: chance puts a twentieth of one percent of the energy in such peaks
_MAX_SIDELOBES = 0.1  # of the main lobe's energy; lines have about 0.4, and the edge of a disc 0.02
_WIDEST_WEIGHTS = 4.0  # solves keep to the theory at 7, and may be 4 dB worse at 70
_PASSES = 12  # the cavities settle by a digit in two or three


class Multilevel(Ensemble):
    """Rows of a DCT, Walsh or Fourier `transform`, as seen from the `wavelet` basis on a grid of `sides`.

    Frequencies are pooled in cells, of which the share `density` is measured, each `repeats` times. Within
    a cell they are taken at random (Adcock, Hansen, Poon and Roman, 2017). Each band has its own effective
    noise, as each block of a T-orthogonal matrix has.
    """

    def __init__(
        self, rate: float, transform: str, wavelet: str, sides: Any, density: Any, repeats: Any,
        *, complex: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(rate, complex=complex)
        self.transform, self.wavelet, self.sides = transform, wavelet, tuple(sides)
        self.density, self.repeats = np.asarray(density), np.asarray(repeats)

    @classmethod
    def of(cls, transform: str, wavelets: WaveletBasis, counts: np.ndarray) -> Multilevel:
        """From how often each frequency is read, laid out as a mask is. A count below 1 is a chance."""
        cells, measured = cell_count(wavelets), np.minimum(counts, 1)
        density = np.minimum(pooled(measured, transform, cells), 1)
        repeats = (density + TINY) / (pooled(measured / np.maximum(counts, 1), transform, cells) + TINY)
        return cls(
            counts.mean(),
            transform,
            wavelets.name,
            counts.shape,
            density,
            repeats,
            complex=transform == "fourier",
        )

    @cached_property
    def _tree(self) -> AliasingTree:
        wavelets: Any = basis(self.wavelet, self.sides)
        low_pass = None if self.transform == "hadamard" else np.array(wavelets.wavelet.dec_lo)
        return AliasingTree(low_pass, len(wavelets.levels), len(self.sides), len(self.density))

    @property
    def widest_weights(self) -> float:
        """The largest ratio between two bands' λ that the tree describes.

        Wavelets wrap around where the DCT reflects, which leaves a few directions at the borders almost
        unmeasured. Very uneven weights let those grow.
        """
        return _WIDEST_WEIGHTS if self.transform == "dct" and self.wavelet not in ("haar", "db1") else np.inf

    @property
    def rank(self) -> Array:
        return np.full(np.shape(self.rate), self.density.mean())

    def linear_stage(self, scalar: ScalarStage, lam: Array, noise_var: Array) -> tuple[Array, Array]:
        cavity = None
        for _ in range(_PASSES):
            step, noise, cavity = self.one_pass(scalar, lam, noise_var, cavity)
        return step, noise

    def one_pass(
        self, scalar: ScalarStage, lam: Array, noise_var: Array, cavity: np.ndarray | None
    ) -> tuple[Array, Array, np.ndarray]:
        """The linear stage, given each cell's `cavity` precision, and a better value of that. λ is positive.

        Each cell is a row-orthogonal problem, whose response is what the tree gives it. An error passes
        through the stage as a small change of precision does, so the imaginary parts carry the errors
        (Squire and Trapp, 1998).
        """
        slope = np.clip(scalar.slope, LEAST_SLOPE, 1 - LEAST_SLOPE)
        error = (scalar.mse - slope**2 * scalar.noise) / (1 - slope) ** 2
        # In these units, a frequency that is read once has a precision of 1.
        unit, noise_var = (np.broadcast_to(value * self.rate, error.shape[1:]) for value in (lam, noise_var))
        prior = unit * (1 - slope) / (scalar.step * slope)
        bands = (prior * (1 + 1j * _COMPLEX_STEP * prior * error)).reshape(len(prior), -1)
        data = self.repeats.ravel() * (1 + 1j * _COMPLEX_STEP * noise_var.reshape(-1, 1))
        density, around = self.density.ravel(), 1.0 if cavity is None else cavity
        variances, cavity = self._tree.marginals(
            density * data * around / (around + (1 - density) * data), bands
        )
        extrinsic = (1 / variances - bands).reshape(prior.shape)
        floor = LEAST_SLOPE**2 * prior  # in a band that nothing measures, only rounding is left
        precision = np.maximum(extrinsic.real, floor)
        noise = np.maximum(extrinsic.imag / _COMPLEX_STEP, floor * prior * error) / precision**2
        return unit / precision, noise, cavity

    def draw(self, m: int, n: int, rng: np.random.Generator) -> np.ndarray:
        raise ValueError("a multilevel ensemble belongs to one shape; use the design's operator in its place")

    def __repr__(self) -> str:
        return f"Multilevel(rate={brief(self.rate)}, transform={self.transform!r})"


def has_bands(transform: str, wavelets: WaveletBasis) -> bool:
    """Whether the tree describes the pair: every level halves every axis, and Walsh goes with Haar."""
    is_haar = wavelets.wavelet.dec_len == 2
    return min(wavelets.levels[-1]) > 1 and (is_haar or transform != "hadamard")


def mask_fault(ensemble: Multilevel, counts: np.ndarray) -> str | None:
    """Why the densities do not describe this mask, or None if they do."""
    origin = tuple(side // 2 * (ensemble.transform == "fourier") for side in counts.shape)
    coarse = ensemble.density[(slice(_CELLS_PER_BAND.get(counts.ndim, 1)),) * counts.ndim].mean()
    if not counts[origin] or coarse < _LEAST_COARSE:
        return (
            f"its mask takes {coarse:.0%} of the coarsest band{'' if counts[origin] else ' and not the mean'}"
            ", and the error turns on just which of those few frequencies are missed"
        )
    # The point-spread function of what the densities leave is white, if that was drawn at random.
    spread = np.abs(scipy.fft.fftn(_scatter(ensemble, counts), norm="ortho")) ** 2
    if spread[spread > _SIDELOBE * spread.mean()].sum() > _MAX_SIDELOBES * np.count_nonzero(counts):
        return "its mask is made of lines, a lattice or another regular pattern, whose aliases are not noise"
    return None


def is_mirrored(ensemble: Multilevel, counts: np.ndarray) -> bool:
    """Whether k-space points come with their opposites, so that a real signal's aliases are real too."""
    scatter = _scatter(ensemble, counts)
    opposite = np.roll(np.flip(scatter), 1 - np.array(counts.shape) % 2, range(counts.ndim))
    return bool(np.vdot(scatter, opposite) > np.vdot(scatter, scatter) / 2)


def _scatter(ensemble: Multilevel, counts: np.ndarray) -> np.ndarray:
    """The mask less its density."""
    density = ensemble.density
    for side in counts.shape:
        overlaps = cell_overlaps(side, ensemble.transform, len(ensemble.density))
        density = np.tensordot(density, overlaps / overlaps.sum(axis=1, keepdims=True), (0, 1))
    return (counts > 0) - density


def cell_count(wavelets: WaveletBasis) -> int:
    return 2 ** len(wavelets.levels) * _CELLS_PER_BAND.get(len(wavelets.sides), 1)


def pooled(values: np.ndarray, transform: str, cells: int) -> np.ndarray:
    """The means of `values`, which are laid out as a mask is, over a grid of `cells` on each axis."""
    for side in values.shape:
        overlaps = cell_overlaps(side, transform, cells)
        values = np.tensordot(values, overlaps / overlaps.sum(axis=0), (0, 0))
    return values


def cell_overlaps(side: int, transform: str, cells: int) -> np.ndarray:
    """How much of each index's stretch of |frequency|, from 0 to 1, lies in each cell."""
    if transform == "fourier":
        centres, reach = np.abs(np.arange(side) - side // 2) * 2 / side, 1 / side
    else:
        centres, reach = (np.arange(side) + 0.5) / side, 0.5 / side
    edges = np.linspace(0, 1, cells + 1)
    return np.diff(np.clip(edges, centres[:, None] - reach, centres[:, None] + reach))
