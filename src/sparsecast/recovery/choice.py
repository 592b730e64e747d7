"""The choice among kinds of answer: by denoisers, by spectral lines, and by what a batch's signals share."""

import numpy as np

from ..arrays import TINY, energy
from .annealing import Annealing
from .answer import Answer
from .channels import along_principal_axes
from .field import among_denoisers, weighed
from .held_out import HeldOut
from .lines import MOST_LINES, Pursuit, Record, records
from .noise import with_measured_noise
from .passing import Passing, race
from .priors import Prior, SpectralLines, sharing
from .task import Task

_LARGE_BATCH = 16  # signals, above which a few scouts decide for or against lines
_SCOUTS = np.array([0, 1 / 16, 1 / 8])  # their ranks by strength, as shares of the batch
_NEAR_LINES = 0.3  # of an estimate's error; white noise alone leaves 0.1 beyond the rank that is allowed
_CLEAR_LEAD = 1.5  # in left-out error as each method reckons it; a smaller one is put to the test
_PLAIN = 0.02  # of the readings' power: lines that leave less have no rival but their own kind, on a grid
_ON_A_GRID = ("identity", "dct")


def choose(task: Task, priors: list[Prior]) -> Answer:
    """The answer that best predicts left-out readings."""
    task = with_measured_noise(task)
    lines = next((prior for prior in priors if isinstance(prior, SpectralLines)), None)
    priors = [prior for prior in priors if prior is not lines]
    if lines and not priors:
        return _of_lines(task, lines, records(task))
    if lines and len(task.readings) > _LARGE_BATCH:
        if record := _scouted(task, lines, priors):
            return _of_lines(task, lines, [record])
        lines = None
    answer = among_denoisers(task, priors)
    if lines and (candidates := _near_lines(answer)):
        answer = _better(answer, _of_lines(task, lines, candidates))
    return _finished(_together(answer, priors), priors)


def unraced(task: Task, prior: Prior) -> Answer:
    """Message passing with this prior alone, for a matrix that suits it."""
    return Answer([Passing(prior, HeldOut(with_measured_noise(task)))])


def _of_lines(task: Task, prior: Prior, candidates: list[Record]) -> Answer:
    """By a quick search in each record until one is plain, and if none is, a thorough one in the best."""
    pursuits = []
    for record in candidates:
        pursuits.append(Pursuit(prior, HeldOut(task), record, is_thorough=len(candidates) == 1))
        if _is_plain(pursuits[-1]):
            return Answer([pursuits[-1]])
    best = min(pursuits, key=lambda own: np.log(own.left_out + TINY).mean())
    return Answer([best]) if len(candidates) == 1 else _of_lines(task, prior, [best.record])


def _is_plain(pursuit: Pursuit) -> bool:
    task = pursuit.task
    return bool(np.all(pursuit.left_out < _PLAIN * energy(task.centred) / task.operator.shape[0]))


def _near_lines(answer: Answer) -> list[Record]:
    """The records in which the estimate is a sum of few lines, to within its own error."""
    task = answer.task
    rank, error = min(2 * MOST_LINES, task.operator.shape[1] // 4), answer.left_out / task.strength + TINY
    return [own for own in records(task) if np.median(own.misfit(answer.x, rank) / error) < _NEAR_LINES]


def _better(answer: Answer, of_lines: Answer) -> Answer:
    lead, pursuit = of_lines.lead_over(answer), of_lines.leader
    if lead < 1 or not of_lines.x.any():
        return answer
    return of_lines if lead > _CLEAR_LEAD else weighed([*answer.methods, pursuit], pursuit.held_out)


def _scouted(task: Task, lines: Prior, priors: list[Prior]) -> Record | None:
    """The record in which lines win for some strong signals of a batch, if there is one."""
    strong = np.argsort(-energy(task.centred))[(_SCOUTS * len(task.readings)).astype(int)]
    scouts = task.with_readings(task.readings[strong], task.noise_var, task.noise_doubt)
    best = _of_lines(scouts, lines, records(scouts))
    if isinstance(best.leader, Pursuit) and _is_plain(best.leader):
        on_a_grid = [own for own in priors if own.is_learned and own.name in _ON_A_GRID]
        rivals = [Passing(own, HeldOut(scouts)) for own in on_a_grid if own.suits(task)]
        best = _better(Answer([race(rivals)]), best) if rivals else best
    elif best.x.any():
        best = _better(among_denoisers(scouts, priors), best)
    return best.leader.record if isinstance(best.leader, Pursuit) and best.x.any() else None


def _finished(answer: Answer, priors: list[Prior]) -> Answer:
    """With a finer prior, if one of the `priors` has it and left-out readings prefer it. Spikes need none."""
    leader, held_out = answer.leader, answer.leader.held_out
    finer = next(filter(None, (prior.finisher(answer.task.sides) for prior in priors)), None)
    if finer is None or leader.prior.bases(answer.task) == (None,):
        return answer
    method = (
        Passing(finer, held_out, after=leader)
        if isinstance(leader, Passing)
        else Annealing(finer, held_out, leader)
    )
    # It owes its start to the answer, so an average of the two would gain too little for its time.
    rival = Answer([method], np.ones(1) if answer.was_validated else None)
    return rival if rival.lead_over(answer) > 1 else answer


def _together(apart: Answer, priors: list[Prior]) -> Answer:
    """The winning kind of prior again: on a shared support, and along the signals' principal axes."""
    best, (count, m) = apart, apart.task.readings.shape
    kin = [prior for prior in priors if prior.name == apart.leader.prior.name]
    joint = [own for prior in kin for own in sharing(prior, apart.x)]
    rotated = along_principal_axes(apart.task)
    for task, field in ((apart.task, joint), (rotated, kin + joint)):
        if task and field:
            rival = among_denoisers(task, field)
            # The axes are learned from all the readings, which flatters them a little.
            best = rival if rival.lead_over(best) > 1 + (task is rotated) * count / m else best
    return best
