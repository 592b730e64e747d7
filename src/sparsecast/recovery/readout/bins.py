"""Recovery from quantised readings.

Where the matrix mixes, message passing finds the Gaussian equivalent, and loses nothing by it. Elsewhere each
reading stands for its bin's mean, and the error figure allows for a distortion that does not average out.
"""

from functools import cached_property

import numpy as np

from ...arrays import TINY, energy
from ...message_passing import MessagePassing, ReadoutStage
from ...message_passing.readout import equivalent
from ...operators.mixing import entries_per_row, sampled_rows
from ...operators.offset import Offset
from ...readouts import Quantiser, as_parts
from ..answer import Answer
from ..choice import choose
from ..error import assess
from ..held_out import HeldOut
from ..passing import Passing, race
from ..priors import Prior
from ..priors.spikes import SpikesOnBaseline
from ..ridge import fit
from ..task import Task
from .cavities import Cavities, first_cavities
from .shared import Outcome, unevenness, whitened, widened

_MANY_ENTRIES = 8  # in a row, whose sum is then about Gaussian
_UNEVEN = 2.0  # an unevenness, below which weights gain less than the operator's lost structure costs
_NOISY = 2.0  # times the distortion: a learned noise above it is more than the quantiser's own
_LOCKED = 0.45  # of the distortion in the measured directions, which no prior takes out
_STEP_SHIFT = 0.1  # of the gain, which keeps that step out of the directions that are barely measured
_TAIL_SHARE = 0.1  # of the readings: an outer bin with more holds part of their bulk
_TAIL_COUNT = 10  # readings next to an outer bin, that show how the tail falls


def from_bins(quantiser: Quantiser, task: Task, priors: list[Prior]) -> Outcome:
    if quantiser.is_scale_free:  # a noise level would be in units that the signs do not show
        task = task.with_readings(task.readings, 0.0 if task.noise_var == 0 else None)
    if quantiser.threshold and len(priors) > 1:  # then only the zeros of a sparse signal may show its scale
        priors = [prior for prior in priors if not isinstance(prior, SpikesOnBaseline)]
    cavities, main = first_cavities(quantiser, task), [prior for prior in priors if not prior.is_simple]
    suited = [prior for prior in main if prior.suits(task)]
    is_sum = entries_per_row(sampled_rows(task.operator)) > min(_MANY_ENTRIES, task.operator.shape[1] / 6)
    if not (suited and is_sum and (cavities.is_white or not cavities.is_by_frequency)):
        return _from_bin_means(quantiser, task, cavities, priors)
    cavity = cavities.mean, float(cavities.variance.mean())
    winner = race([_Passing(prior, task, quantiser, cavity) for prior in suited])
    assert isinstance(winner, _Passing)
    rivals = [prior for prior in priors if suited != main or prior.name == winner.prior.name]
    answer = choose(task.with_readings(*winner.equivalent()), rivals)
    return Outcome(answer, widened(assess(answer), _scale_doubt(quantiser, answer)))


class _Passing(Passing):
    """Message passing on what the quantiser recorded."""

    def __init__(
        self, prior: Prior, task: Task, quantiser: Quantiser, cavity: tuple[np.ndarray, float]
    ) -> None:
        rough = task.with_readings(*equivalent(quantiser, task.readings, *cavity))
        super().__init__(prior, HeldOut(rough))
        start = rough.offsets if prior.has_offset else None
        self._stage = ReadoutStage(
            task.resolvent, quantiser, task.readings, cavity, task.noise_var, start=start
        )

    @cached_property
    def _run(self) -> MessagePassing:
        return MessagePassing(self._stage, self.prior.denoiser(self.task))

    def equivalent(self) -> tuple[np.ndarray, float]:
        self.estimate()
        return self._stage.best


def _scale_doubt(quantiser: Quantiser, answer: Answer) -> float:
    """One threshold shows the scale by where it cuts the readings, unless an offset would do the same."""
    task = answer.task
    if not quantiser.threshold:
        return 0.0
    threshold = np.full(task.readings.shape, quantiser.threshold, task.readings.dtype)
    if answer.leader.prior.has_offset:
        threshold = Offset(task.operator).remove(threshold)
    return float(task.signals(answer.x).var() * answer.noise_var / (answer.noise_var + energy(threshold)[0]))


def _from_bin_means(quantiser: Quantiser, task: Task, cavities: Cavities, priors: list[Prior]) -> Outcome:
    values, distortion = _bin_means(quantiser, task.readings, cavities)
    # If the one reading of the offset is saturated, nothing shows by how much. It is taken at its word.
    is_lost = cavities.is_lone & quantiser.is_saturated(task.readings)[0]
    values = np.where(is_lost, quantiser.read(task.readings), values)
    distortion[is_lost] = np.median(distortion)
    own = np.maximum(distortion, np.median(distortion))

    def answer_with(noise_var: float, *, learn: bool = False) -> Answer:
        noise = own + noise_var
        is_even = unevenness(noise) < _UNEVEN
        posed = task.with_readings(values, float(noise.mean())) if is_even else whitened(task, values, noise)
        return choose(posed.with_readings(posed.readings, None) if learn else posed, priors)

    noise_var = task.noise_var
    if noise_var is None:
        learned, usual = answer_with(0, learn=True).noise_var, float(np.median(own))
        noise_var = (learned - usual) * (learned > _NOISY * usual)
    answer = answer_with(noise_var)
    if not noise_var and task.resolvent.is_exact:  # then the truth lies in every bin, so a step to them gains
        fitted = task.operator.forward(answer.x)
        answer.x = answer.x + fit(
            task, quantiser.nearest(task.readings, fitted) - fitted, _STEP_SHIFT * task.gain
        )
    # Noise before the quantiser dithers it: this is the fall of the first harmonic of its sawtooth error.
    locked = _LOCKED * np.sum(distortion * np.exp(-(np.pi**2) / 3 * noise_var / own))
    x = task.signals(answer.x)[0]
    if not answer.leader.prior.has_offset:  # only what falls on a sparse signal's large entries stays
        locked *= min(3 * energy(x) ** 2 / (x.size * energy(np.abs(x) ** 2) + TINY), 1)
    return Outcome(answer, widened(assess(answer), locked / (task.gain * x.size)), not is_lost.any())


def _bin_means(quantiser: Quantiser, y: np.ndarray, cavities: Cavities) -> tuple[np.ndarray, np.ndarray]:
    """Each reading's mean and variance within its bin."""
    parts, recorded = 1 + np.iscomplexobj(y), as_parts(y)
    spread = cavities.variance
    if not cavities.is_by_frequency and quantiser.edges.size > 1:
        # A picture is seldom Gaussian, and a wide law that fills its outer bins would put them too far out.
        spread = np.minimum(spread, np.mean(np.abs(quantiser.read(y) - cavities.mean) ** 2))
    means, variances = quantiser.posterior(
        recorded, as_parts(cavities.mean), np.repeat(spread / parts, parts)
    )
    if not cavities.is_by_frequency:
        bins, edges = quantiser.bins(recorded), quantiser.edges
        counts = np.bincount(bins.ravel(), minlength=edges.size + 1)
        for outer, order in ((0, 1), (edges.size, -1)):
            reach = _tail_length(edges[::order], counts[::order])
            is_longer = (bins == outer) & (variances < reach**2)
            means[is_longer], variances[is_longer] = edges[::order][0] - order * reach, reach**2
    return means.view(y.dtype), variances.reshape(-1, parts).sum(axis=1)


def _tail_length(edges: np.ndarray, counts: np.ndarray) -> float:
    """How far readings pass the first edge if their tail is exponential, as real peaks suggest."""
    inside = np.cumsum(counts[1:-1])
    if not (0 < counts[0] < _TAIL_SHARE * counts.sum() and inside.any()):
        return 0.0
    last = min(int(np.searchsorted(inside, _TAIL_COUNT)), inside.size - 1)
    return float(abs(edges[last + 1] - edges[0]) / np.log1p(inside[last] / counts[0]))
