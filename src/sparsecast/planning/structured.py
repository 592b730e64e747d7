"""Designs that read plain DCT, Walsh or Fourier patterns, with a density that depends on frequency."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..arrays import Seed
from ..ensembles.multilevel import Multilevel, has_bands
from ..operators.bases import WaveletBasis, basis
from ..penalties import L1, L2
from ..signals import Empirical
from ..signals.scale_mixture import scale_mixtures
from ..signals.tabulated import Tabulated
from ..theory import Prediction, predict
from ..theory.allocation import band_rates
from .brief import Brief
from .confidence import confident_level
from .densities import Spectrum
from .design import INVERSE, Design
from .drafts import draft
from .schedule import Schedule

#: A design for each number of readings.
Drafter = Callable[[int, Seed], Design]

_WAVELETS = ("sym8", "db4", "haar")
# The density as a power of the spectrum. With `recover` on photographs, 2 is within 0.1 dB of the best at
# rates from 0.02 to 0.25. Along lines the spectrum falls half as fast.
_EXPONENT, _LINE_EXPONENTS = 2.0, (1.5, 3.0)
_ONE_SIDED_EXPONENTS = 0.8, 1.3  # each point then counts twice, and a higher rate wants a flatter density
_TYPICAL_RATE = 0.2  # at which the wavelet is chosen
_COUNTS = 200  # at which the naive design is worked out, a few percent apart
_SHORTEST = 16  # a shorter signal has no bands


def obstacle(brief: Brief) -> str | None:
    """Why no such design can be planned, or None if one can."""
    signal = brief.signal
    if not isinstance(signal, Empirical):
        return "it needs example signals, since the entries of a sparse law favour no frequency"
    if brief.target_nmse_db is None and brief.budget is None:
        return "it needs target_nmse_db or measurements, since only random patterns aim at exact recovery"
    if brief.penalty is not None and repr(brief.penalty) != repr(L1()):
        return "it needs the estimator 'l1' or 'recover'"
    if brief.transform == "hadamard" and any(side & (side - 1) for side in signal.shape):
        return f"Walsh patterns need each side to be a power of two, and the shape is {signal.shape}"
    if brief.patterns == "lines" and len(signal.shape) < 2:
        return "lines need an image or a volume"
    if brief.n < _SHORTEST or not _wavelets(brief):
        return (
            "it needs a wavelet basis (Haar's, for Walsh patterns) whose levels halve every axis, which "
            f"{signal} does not have"
        )
    return None


def _wavelets(brief: Brief) -> list[WaveletBasis]:
    signal: Any = brief.signal
    is_fixed = signal.basis_was_given and (brief.penalty is not None or signal.basis == "identity")
    bases = [signal.synthesis] if is_fixed else [basis(name, signal.shape) for name in _WAVELETS]
    return [own for own in bases if isinstance(own, WaveletBasis) and has_bands(brief.transform, own)]


class Structured:
    """The kinds of density worth trying for a brief that has no `obstacle`."""

    def __init__(self, brief: Brief, weighted: bool) -> None:
        assert isinstance(brief.signal, Empirical)
        self.brief, self.signal, self.weighted = brief, brief.signal, weighted
        self.spectrum = Spectrum(self.signal, brief.transform, brief.patterns == "lines")
        #: The readings come in multiples of this.
        self.unit = brief.n // math.prod(self.spectrum.shape)
        choices = [(own, self._in_basis(own)) for own in _wavelets(brief)]
        density = self.spectrum.falling(math.ceil(_TYPICAL_RATE * brief.n / self.unit), _EXPONENT, 1)
        if brief.penalty is None:  # which needs the wavelets only to tell the bands' worth
            choices = choices[:1]
        errors = [self._predict(*choice, density).mse if len(choices) > 1 else 0 for choice in choices]
        self.wavelets, self.tabulated = choices[np.argmin(errors)]

    def drafters(self) -> list[Drafter]:
        """The likeliest winner comes first."""
        kinds: dict[str, list[Any]] = {
            "multilevel": [partial(self._falling, _EXPONENT), self._by_band],
            "lowest": [self.spectrum.lowest]
            * (self.brief.sampling == "lowest" or self.brief.penalty is None),
            "random": [self.spectrum.uniform] * self.brief.is_kspace,
        }
        if self.brief.patterns == "lines":  # which the theory does not cover
            kinds["multilevel"] = [
                partial(self.spectrum.falling, exponent=own, repeats=1) for own in _LINE_EXPONENTS
            ]
        elif self.brief.is_kspace and self.brief.penalty is None:  # the LASSO makes no use of a smooth phase
            kinds["multilevel"][:1] = [
                partial(self.spectrum.one_sided, exponent=own) for own in _ONE_SIDED_EXPONENTS
            ]
            kinds["lowest"] *= self.brief.sampling == "lowest"
        return [
            partial(self._draft, sampling, density)
            for sampling, densities in kinds.items()
            for density in densities
            if self.brief.sampling in ("auto", sampling)
        ]

    def inverted(self, m: int, rng: Seed) -> Design:
        """The naive design: the lowest frequencies, and the inverse transform."""
        design = self._draft("lowest", self.spectrum.lowest, m, rng, basis=self.wavelets.name, penalty=L2())
        return replace(design, estimator=INVERSE)

    def inverted_count(self, goal_db: float) -> int:
        """About how many readings the naive design needs, or those at which it is best."""
        counts, levels = self._inverted_curve
        return int(counts[bisect_left(-levels, -max(goal_db, levels[-1]))])

    @cached_property
    def _inverted_curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Counts, and the naive design's best level with so many or fewer, which needs no trial."""
        brief, unit = self.brief, self.unit
        totals = np.geomspace(math.ceil(brief.least_count / unit), brief.n // unit, _COUNTS)
        counts = np.unique(totals.round().astype(int)) * unit
        levels = (self.spectrum.inverted_db(m // unit, m * self._natural_noise(m)) for m in counts)
        confident = [confident_level(own, brief.confidence, brief.example_count) for own in levels]
        return counts, np.minimum.accumulate(confident)

    def _natural_noise(self, m: int) -> float:
        """The variance of a reading through orthonormal rows."""
        return self.brief.noise_var(m) * m / self.brief.n

    def _in_basis(self, wavelets: WaveletBasis) -> Tabulated:
        signals, complex_ = self.signal.signals, self.brief.transform == "fourier"
        coefficients = wavelets.backward(signals - signals.mean(axis=1, keepdims=True))
        laws = scale_mixtures(coefficients, wavelets.bands, complex_)
        return Tabulated(laws, wavelets.bands, self.signal.power, complex_)

    def _band_rates(self, m: int) -> np.ndarray:
        return band_rates(self.tabulated, self._natural_noise(m), m / self.brief.n)

    def _by_band(self, m: int) -> np.ndarray:
        return self.spectrum.by_band(m, self.wavelets.bands, self._band_rates(m))

    def _falling(self, exponent: float, m: int) -> np.ndarray:
        """With as many repeats as the theory gives the strongest band."""
        return self.spectrum.falling(m, exponent, max(self._band_rates(m)[0], 1))

    def _ensemble(self, wavelets: WaveletBasis, density: np.ndarray) -> Multilevel:
        return Multilevel.of(self.brief.transform, wavelets, np.broadcast_to(density, self.signal.shape))

    def _predict(self, wavelets: WaveletBasis, signal: Tabulated, density: np.ndarray) -> Prediction:
        noise_var = self.brief.noise_var(round(density.sum()) * self.unit)
        return predict(signal, self._ensemble(wavelets, density), noise_var=noise_var)

    def _draft(
        self, sampling: str, density_for: Callable[[int], np.ndarray], m: int, rng: Seed, **estimator: Any
    ) -> Design:
        brief, darks = self.brief, self.brief.darks(m)
        complements = brief.complements(m) * (sampling == "multilevel")
        density = density_for((m - darks - complements) // self.unit)
        density = (density + self.spectrum.strongest(complements)).astype(np.float32)
        if brief.penalty is not None and not estimator:
            prediction = self._predict(self.wavelets, self.tabulated, density)
            # Where bands alias into each other, weights gain a tenth of a decibel at most.
            lams = prediction.block_lam if self.weighted and brief.transform == "hadamard" else None
            penalty, lam = (L1(), prediction.lam) if lams is None else (L1(lams / lams.mean()), lams.mean())
            estimator = {"basis": self.wavelets.name, "penalty": penalty, "lam": lam}
        # A scanner orders k-space for itself, and hands it over as `kspace[mask]`.
        schedule = Schedule.on_grid(
            brief.transform, self.signal.shape, density, brief.patterns == "masks", not brief.is_kspace, rng,
            darks,
        )  # fmt: skip
        return draft(
            brief,
            sampling,
            schedule,
            self._ensemble(self.wavelets, density),
            self.tabulated,
            rng,
            **estimator,
        )
