"""What the user asks of a design, checked."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..penalties import L0, Penalty
from ..readouts import Bits, Poisson, Quantiser, as_readout
from ..signals import Blocks, Empirical, Signal, Sparse
from ..theory.groups import in_groups
from ..theory.predict import as_estimator, noise_variance, require_sign_in_reach, with_defaults

MAX_LENGTH = 2**24
PATTERNS = ("any", "binary", "masks", "kspace", "lines")
SAMPLINGS = ("auto", "random", "multilevel", "lowest")
_LEAST_READINGS = 4
_MOST_REPEATS = 16  # a budget beyond so many times n is better spent by averaging
# One dark reading measures the dark level well enough, and a few outvote a wild one.
_READINGS_PER_DARK, _MOST_DARKS = 32, 4
# Clipping takes the few percent of masks that read highest. Below the strongest, the prior fills them in.
_READINGS_PER_COMPLEMENT, _MOST_COMPLEMENTS = 32, 32
#: An error this far below the signal's power counts as exact recovery.
EXACT_DB = -80.0


@dataclass(frozen=True)
class Brief:
    signal: Signal
    n: int
    target_nmse_db: float | None
    #: Which of `snr_db`, `noise_var` and `detector_var` was given, and its value.
    noise: tuple[str, float]
    #: None means `recover`.
    penalty: Penalty | None
    confidence: float
    patterns: str
    sampling: str
    budget: int | None
    readout: Quantiser | Bits | Poisson | None = None

    least_count = _LEAST_READINGS

    @property
    def is_kspace(self) -> bool:
        return self.patterns in ("kspace", "lines")

    @property
    def transform(self) -> str:
        if self.patterns in ("binary", "masks"):
            return "hadamard"
        return "fourier" if self.is_kspace or self.signal.complex else "dct"

    @property
    def goal_db(self) -> float:
        return EXACT_DB if self.target_nmse_db is None else self.target_nmse_db

    @property
    def has_offset(self) -> bool:
        """Whether a constant is fitted apart from the rest, which uses up one reading."""
        return isinstance(self.signal, Empirical) or self.patterns == "masks"

    def darks(self, m: int) -> int:
        """How many of `m` readings have every pixel off."""
        has_room = self.patterns == "masks" and m > 2 * _LEAST_READINGS and self.readout is None
        return int(np.clip(m // _READINGS_PER_DARK, 1, _MOST_DARKS)) * has_room

    def complements(self, m: int) -> int:
        """How many of the strongest Walsh masks are also shown as their complements."""
        return min(m // _READINGS_PER_COMPLEMENT, _MOST_COMPLEMENTS) * (self.patterns == "masks")

    def informative(self, m: int) -> int:
        """How many of `m` random patterns are left for the signal less its offset."""
        return m - self.has_offset - self.darks(m)

    @property
    def most_count(self) -> int:
        """The readings of a complete design. Through a readout, more than n still gain."""
        if self.readout is not None and self.patterns != "lines":
            return _MOST_REPEATS * self.n
        return next(m for m in itertools.count(self.n) if m - self.darks(m) >= self.n)

    @property
    def example_count(self) -> int | None:
        """None for a law, from which any number of signals can be drawn."""
        return len(self.signal.signals) if isinstance(self.signal, Empirical) else None

    def gain(self, m: int) -> float:
        """The operator's contrast over that of the ensembles, whose entries have an RMS of 1/√m."""
        if self.is_kspace:
            return (m / self.n) ** 0.5
        if self.patterns == "masks":
            return m**0.5 / 2
        return m**0.5 if self.noise[0] == "detector_var" else 1.0

    def noise_var(self, m: int) -> float:
        """At the ensembles' scale."""
        kind, value = self.noise
        if kind == "snr_db":
            return float(noise_variance(None, value, self.signal.power * self.n / m))
        return value / self.gain(m) ** 2 if kind == "detector_var" or self.is_kspace else value


def checked_brief(
    signal: Any, n: Any, target_nmse_db: Any, noises: dict[str, Any],
    estimator: Any, confidence: Any, patterns: Any, sampling: Any = "random", budget: Any = None,
    readout: Any = None,
) -> Brief:  # fmt: skip
    readout = as_readout(readout)
    others = [value for name, value in noises.items() if name != "noise_var"]
    estimator, noise_var = with_defaults(readout, estimator, noises.get("noise_var"), *others)
    if readout is not None:
        noises, patterns = noises | {"noise_var": noise_var}, _patterns_for(readout, patterns)
    if not isinstance(signal, Signal):
        signal = Empirical(signal)
    if n is None and isinstance(signal, Empirical):
        n = signal.signals.shape[1]
    n = checks.count("n", n, 4, MAX_LENGTH)
    if isinstance(signal, Blocks):
        signal.block_length(n)
    signal = signal.at_size(n)
    checks.number("the signal's power", signal.power, 0, open_low=True)
    noise = ("noise_var", 0.0)
    if target_nmse_db is not None or any(value is not None for value in noises.values()):
        kind = checks.exactly_one(**noises)
        noise = kind, checks.number(kind, noises[kind], -200 if kind == "snr_db" else 0)
    if budget is not None:
        checks.exactly_one(target_nmse_db=target_nmse_db, measurements=budget)
        budget = checks.count("measurements", budget, _LEAST_READINGS, _MOST_REPEATS * n)
    elif target_nmse_db is not None:
        target_nmse_db = checks.number("target_nmse_db", target_nmse_db, -np.inf)
        if not -100 <= target_nmse_db < 0:
            raise ValueError(
                f"target_nmse_db is {target_nmse_db:g}; it must be negative, down to -100: "
                "-20 asks for an error with 1% of the signal's power"
            )
    elif noise[0] == "snr_db" or noise[1] > 0 or readout is not None:
        cause = "noise" if readout is None else "a readout"
        raise ValueError(
            f"{cause} rules out exact recovery, so give target_nmse_db, such as -20, or measurements"
        )
    is_recover = isinstance(estimator, str) and estimator in ("recover", "bayes")
    penalty = None if is_recover else as_estimator(estimator, also="'recover'")
    if readout is not None and penalty is not None:
        raise ValueError("only recover takes a readout, so leave estimator out")
    if isinstance(penalty, L0):
        raise ValueError("estimator is l0, whose theory is no promise about any solver; use 'recover'")
    if penalty is not None and penalty.is_concave:
        raise ValueError(
            f"estimator is {penalty!r}, which starts from what recover finds; plan for 'recover'"
        )
    if penalty is not None and not penalty.separable:
        in_groups(signal, penalty)
        if not isinstance(signal, Sparse):
            raise ValueError(f"estimator is {penalty!r}, which is planned for Sparse signals only")
    if getattr(signal, "basis_was_given", False):
        require_sign_in_reach(signal, penalty)
    if penalty is not None and penalty.weights is not None and penalty.weights.size != signal.block_count:
        raise ValueError(f"weights needs one entry for each of the signal's {signal.block_count} blocks")
    confidence = checks.number("confidence", confidence, 0.01, 0.999)
    patterns, sampling = (
        checks.one_of("patterns", patterns, PATTERNS),
        checks.one_of("sampling", sampling, SAMPLINGS),
    )
    return Brief(signal, n, target_nmse_db, noise, penalty, confidence, patterns, sampling, budget, readout)


def _patterns_for(readout: Quantiser | Bits | Poisson, patterns: Any) -> Any:
    if not isinstance(readout, Poisson):
        return patterns
    if patterns not in ("any", "masks"):
        raise ValueError(f"patterns is {patterns!r}, but counts need light, which only 'masks' let through")
    return "masks"
