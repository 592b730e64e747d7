"""The scalar stage: the half of the fixed point that knows only the signal and the estimator.

Arrays are shaped (component, variant, setting). Variants are nearby states of one setting.
"""

from functools import cached_property

import numpy as np

from ..arrays import TINY, Array
from ..penalties import Penalty
from ..signals import Mixture
from . import closed_forms, quadrature
from .source import Source


class ScalarChannel:
    """Each component of `source`, seen in Gaussian noise and passed through the estimator's scalar map.

    The map is the proximal map of `step` · `penalty` or, with no penalty, the posterior mean.
    """

    def __init__(
        self, source: Source, penalty: Penalty | None, step: Array, noise: Array, lam: Array = 1.0
    ) -> None:
        self.source, self.penalty, self.lam = source, penalty, np.asarray(lam)
        self.step, self.noise = source.per_component(step), source.per_component(noise)
        self.means, self.variances = source.means[:, None, None], source.variances[:, None, None]
        self.rule = None if penalty is None else self._weighted(penalty, 3).threshold_rule(self.step)

    def _weighted(self, penalty: Penalty, ndim: int) -> Penalty:
        weights, penalty = (
            self.source.penalty_weights,
            penalty.at(self.lam[..., None] if ndim > 3 else self.lam),
        )
        return penalty if weights is None else penalty.with_weights(weights.reshape(-1, *[1] * (ndim - 1)))

    @cached_property
    def basics(self) -> tuple[Array, ...]:
        """The error, the mean slope, and the chance that the estimate is not zero."""
        if self.penalty is None:
            # The posterior variance has the same mean as the squared error, and does not cancel.
            error = self.nodes.mean(self._posterior(self.nodes.r, "variance"))
            return error, error / self.noise, np.ones_like(error)
        if self.rule is None or not self.source.has_closed_forms:
            nodes, estimate = self.nodes, self.estimate
            error = nodes.mean((estimate - nodes.signal) ** 2 + nodes.uncertainty)
            # The slope of a constant is zero, so taking one away changes nothing but the rounding.
            anchor = (
                0 if self.source.is_radial else self.apply(self.means[..., None] + 0 * self.noise[..., None])
            )
            return error, nodes.mean((estimate - anchor) * nodes.score), nodes.mean(estimate != 0)
        one_sided = self.penalty.nonnegative
        if self.means.any() and not self.variances.any():
            return closed_forms.on_points(self.rule, one_sided, self.means, self.noise)
        gaussian = closed_forms.on_gaussian(
            self.rule, one_sided, self.variances, self.noise, self.source.complex
        )
        if not self.means.any():
            return gaussian
        points = closed_forms.on_points(self.rule, one_sided, self.means, self.noise)
        return tuple(np.where(self.variances > 0, *pair) for pair in zip(gaussian, points, strict=True))

    def apply(self, r: Array) -> Array:
        """The scalar map, for r with one more axis."""
        if self.penalty is None:
            return self._posterior(r, "mean")
        return self._weighted(self.penalty, 4).prox(r, self.step[..., None])

    def _posterior(self, r: Array, field: str) -> Array:
        source, parts = self.source, []
        noise = np.broadcast_to(self.noise, r.shape[:-1])[..., None]
        for cell in range(source.cells[-1] + 1):
            own = source.cells == cell
            masses = source.masses[own] / source.masses[own].sum(axis=0)
            prior = Mixture(
                masses[:, None, None, :, None],
                *(part[own, None, None, None] for part in (self.means[..., 0], self.variances[..., 0])),
            )
            parts.append(getattr(prior.posterior(r[own], noise[own], source.complex, source.group), field))
        return np.concatenate(parts)

    @cached_property
    def kinks(self) -> Array:
        known: Array = None if self.penalty is None else self._weighted(self.penalty, 3).kinks(self.step)
        if self.rule is not None or known is not None:
            sizes = known if self.rule is None else self.rule.threshold[..., None]
            return sizes if self.source.is_radial else np.concatenate([sizes, -sizes], axis=-1)
        if self.penalty is None:  # between two possible values, the posterior mean switches quickly
            atoms = np.unique(self.source.means[self.source.variances == 0])
            between = (atoms[1:] + atoms[:-1])[:8, None] / 2
            reach = self.noise[..., None, None] / np.diff(atoms)[:8, None] * np.array([-9, -3, 0, 3, 9])
            return (between + reach).reshape(*self.noise.shape, -1)
        widest = np.sqrt(self.source.variances.max() + self.noise)
        return quadrature.find_kinks(
            self.apply, 1e-3 * np.sqrt(self.noise), np.abs(self.means).max() + 9 * widest
        )

    @cached_property
    def nodes(self) -> quadrature.Nodes:
        if self.source.group > 1:
            return quadrature.radial_nodes(self.variances, self.noise, self.kinks, self.source.dimension)
        even = self.penalty is None and not self.means.any()
        return quadrature.nodes(self.means, self.variances, self.noise, self.kinks, self.source.complex, even)

    @cached_property
    def estimate(self) -> Array:
        return self.apply(self.nodes.r)

    def overlap(self) -> Array:
        """E[x · estimate]."""
        return self.nodes.mean(self.estimate * self.nodes.signal)

    def estimate_power(self) -> Array:
        return self.nodes.mean(self.estimate**2)

    def error_variance(self) -> Array:
        """The variance of the squared error."""
        squared = (self.estimate - self.nodes.signal) ** 2 + self.nodes.uncertainty
        return self.nodes.mean((squared - self.nodes.mean(squared)[..., None]) ** 2)

    def cost(self) -> Array:
        """E[c(estimate)]."""
        if self.penalty is None:
            return np.full_like(self.basics[0], np.nan)
        return self.nodes.mean(self._weighted(self.penalty, 4).value(self.estimate))

    def information(self) -> Array:
        """Twice the mutual information between x and r, for each real dimension."""
        half = self.source.dimension / 2
        return -self.nodes.mean(self._posterior(self.nodes.r, "log_evidence")) / half - np.log(self.noise) - 1

    def squared_slope(self, steepest: float) -> Array:
        """E[η′ · min(η′, steepest)]. With no cap that is E[η′²], which is infinite if the map jumps."""
        rule, mean_slope = self.rule, self.basics[1]
        if rule is not None and not self.source.complex:
            jumps, smooth = rule.threshold > rule.shrinkage, rule.slope * self.basics[2]
            squares = smooth * np.minimum(rule.slope, steepest)
        else:
            r, width = self.nodes.r, np.sqrt(self.noise)[..., None]
            nudge = 1e-6 * width + 1e-9 * np.abs(r)
            slopes = [(self.apply(r + nudge) - self.apply(r - nudge)) / (2 * nudge)]
            if self.source.is_radial:
                slopes.append(self.estimate / np.where(r == 0, 1, r))
            # Of a modulus's directions, one lies along r and the others across it.
            each = list(zip(slopes, (1 / self.source.dimension, 1 - 1 / self.source.dimension), strict=False))
            smooth = self.nodes.mean(sum(own * share for own, share in each))
            squares = self.nodes.mean(sum(own * np.minimum(own, steepest) * share for own, share in each))
            if self.penalty is None or self.penalty.convex:
                return squares
            rise = self.apply(self.kinks * (1 + 1e-9)) - self.apply(self.kinks * (1 - 1e-9))
            jumps = (np.abs(rise) > 1e-5 * np.abs(self.kinks)).any(axis=-1)
        # What the mean slope has beyond its smooth part comes from the jumps.
        return np.where(jumps, squares + steepest * np.maximum(mean_slope - smooth, TINY), squares)
