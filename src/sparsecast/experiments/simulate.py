"""`simulate`: the question of `predict`, answered by experiment at a finite size."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import checks
from ..arrays import Seed, decibels, describe, energy
from ..ensembles import Ensemble
from ..ensembles.measured import NotCoveredError
from ..files.atomic import PathLike, load_archive
from ..metrics import nmse_db
from ..operators import Operator, as_operator
from ..operators.convert import in_basis
from ..operators.pieces import SideBySide
from ..penalties.terms import Grid
from ..readouts import Poisson, Readout, as_readout
from ..signals import Empirical, Signal
from ..theory import NoFixedPointError, Prediction, predict
from ..theory.predict import as_estimator, noise_variance, require_signal, with_defaults
from ..theory.readout import require_covered
from .error_bars import covering_stderr, unseen_failure
from .estimators import bayes, oracle, penalised, through_readout
from .readout import as_masks, fitted
from .runner import CHECKPOINT_VERSION, run_chunks
from .trials import Estimator, squared_errors

_LEAST_MATRICES = 48  # enough independent groups for two standard errors to mean about 95%
_LARGEST_GROUP = 96  # beyond it, the spread between matrices costs more than drawing them does
_CHUNK_WORK = 2**22  # matrix entries times signals: some tens of milliseconds
_GROUP_ENTRIES = 2**21  # of the signals that are solved together, which bounds memory
_LEAST_CHUNKS = 16  # so that a short run still spreads over the cores; also the most groups in a chunk
_EXACT = 1e-8  # an error below this share of the power is exact recovery
_TYPICAL_LAM = 0.03  # of the signal's amplitude: where the oracle's wide search is centred without a theory
_TOTALS = 6


@dataclass(frozen=True, repr=False, eq=False)
class Simulation:
    """The measured error."""

    mse: float
    mse_stderr: float
    """The standard error of `mse`, allowing for shared matrices and rare failures. NaN for one trial."""
    nmse_db: float
    success_rate: float
    """The share of draws that met `target_nmse_db` or, with no target, were recovered exactly."""
    lam: float | str | None
    """The λ that was used, or `"oracle"`, or None for the Bayes estimator."""
    n: int
    trials: int
    prediction: Prediction | None
    """The theory's answer, or None where it has none."""

    @property
    def mse_db(self) -> float:
        return float(decibels(self.mse))

    def __repr__(self) -> str:
        return describe(self, "mse", "mse_stderr", "mse_db", "success_rate", "lam", "n", "trials")


def simulate(
    signal: Signal,
    ensemble: Any,
    n: int | None = None,
    *,
    noise_var: float | None = None,
    snr_db: float | None = None,
    estimator: Any = None,
    lam: float | str | None = None,
    readout: Any = None,
    trials: int = 1000,
    target_nmse_db: float | None = None,
    rng: Seed = None,
    executor: Any = None,
    checkpoint: PathLike | None = None,
    progress: bool | None = None,
) -> Simulation:
    """Draw signals, matrices and noise, solve each problem, and measure the error.

    Args:
        signal: As in `predict`, with numbers for its parameters.
        ensemble: An ensemble, or any matrix or operator, which is then used in every trial.
        n: The signal's length. A matrix gives its own.
        noise_var: The variance of one reading's noise, which may be 0. Give this or `snr_db`.
        snr_db: The mean power of one reading over the noise variance, in decibels.
        estimator: As in `predict`. `"bayes"` runs message passing with the true prior.
        lam: A number; None for the predicted optimum; or `"oracle"` for each draw's best.
        readout: As in `predict`. An estimate from signs is scored at its best positive scale.
        trials: How many signals to draw.
        target_nmse_db: What counts as success: each draw's error relative to its own power.
        rng: A seed or a generator. One seed gives one result, however the work is shared out.
        executor: A `concurrent.futures` executor or a Dask `Client`. By default, threads on all cores.
        checkpoint: A file in which progress is kept. The same call resumes from it.
        progress: Whether to show a bar on stderr. By default, only on a terminal.
    """
    require_signal(signal)
    readout = as_readout(readout)
    estimator, noise_var = with_defaults(readout, estimator, noise_var, snr_db)
    penalty, trials = as_estimator(estimator), checks.count("trials", trials, 1, 1e12)
    if readout is not None:
        require_covered(signal, penalty)
    if isinstance(ensemble, Ensemble):
        n = checks.count("n", n)
        m, scale = ensemble.rows(n), 1.0
        ensemble.require_memory(n)
    else:
        ensemble = as_operator(ensemble)
        if n not in (None, ensemble.shape[1]):
            raise ValueError(f"n is {n}, but the matrix has {ensemble.shape[1]} columns")
        (m, n), scale = ensemble.shape, ensemble.mean_column_energy()
    signal = signal.at_size(n)
    power = checks.number("the signal's power", signal.power, 0)
    noise = checks.number("noise_var", noise_variance(noise_var, snr_db, power * scale * n / m), 0)
    method, lam, prediction = _estimator(signal, ensemble, (m, n), noise, estimator, lam, scale, readout)
    if readout is not None:
        readout = fitted(readout, signal, ensemble, n, noise)
        method = through_readout(signal, noise, readout)
    goal = (
        _EXACT
        if target_nmse_db is None
        else 10 ** (checks.number("target_nmse_db", target_nmse_db, -np.inf) / 10)
    )
    group = int(np.clip(trials // _LEAST_MATRICES, 1, max(1, min(_LARGEST_GROUP, _GROUP_ENTRIES // n))))
    groups = -(-trials // group)
    per_chunk = int(
        np.clip(_CHUNK_WORK // (m * n * group), 1, max(1, min(_LEAST_CHUNKS, groups // _LEAST_CHUNKS)))
    )
    work = _Trials(
        signal, ensemble, n, noise, method, goal, trials, group, per_chunk, _total_count(checkpoint), readout
    )
    matrices = repr(ensemble) if isinstance(ensemble, Ensemble) else f"{m} rows"
    facts = {
        "kind": "simulate", "signal": repr(signal), "ensemble": matrices, "n": n, "noise_var": noise,
        "estimator": repr(penalty), "lam": lam, "trials": trials, "goal": goal,
    }  # fmt: skip
    facts |= {} if readout is None else {"readout": repr(readout)}
    totals = run_chunks(
        work,
        -(-groups // per_chunk),
        facts,
        rng=rng,
        executor=executor,
        checkpoint=checkpoint,
        progress=progress,
    )
    errors, successes, squares, products, squared_sizes, *empty = totals
    mse = errors / trials
    scatter = max(squares - 2 * mse * products + mse**2 * squared_sizes, 0)
    variance = scatter * groups / (groups - 1) / trials**2 if groups > 1 else np.nan
    stderr = covering_stderr(float(mse), variance, unseen_failure(prediction, m, trials))
    success_rate = float(successes + sum(empty)) / trials
    return Simulation(
        float(mse), stderr, float(nmse_db(mse, power)), success_rate, lam, n, trials, prediction
    )


def _total_count(checkpoint: PathLike | None) -> int:
    """A run goes on with the totals that its checkpoint has, which may lack the last."""
    if checkpoint is None or not Path(checkpoint).exists():
        return _TOTALS
    return max(load_archive(checkpoint, "checkpoint", CHECKPOINT_VERSION)[1]["totals"].size, _TOTALS - 1)


def _estimator(
    signal: Signal,
    ensemble: Any,
    shape: tuple[int, int],
    noise_var: float,
    estimator: Any,
    lam: Any,
    scale: float,
    readout: Any,
) -> tuple[Estimator, float | str | None, Prediction | None]:
    """What to run on each draw, the λ that it uses, and the theory's answer."""
    (m, n), penalty = shape, as_estimator(estimator)
    is_oracle = isinstance(lam, str) and checks.one_of("lam", lam, ["oracle"]) and penalty is not None
    if penalty is not None and lam is not None and not is_oracle:
        lam = checks.number("lam", lam, 0)
    try:
        prediction = predict(
            signal,
            ensemble,
            noise_var=noise_var,
            estimator=estimator,
            lam=None if is_oracle else lam,
            readout=readout,
        )
    except (NotCoveredError, NoFixedPointError) as error:
        if penalty is not None and lam is None:
            raise ValueError(
                f"lam is needed, since the theory cannot pick it; give a number or 'oracle' ({error})"
            ) from error
        prediction = None
    if penalty is None:
        blocks = len(ensemble.blocks) if isinstance(ensemble, SideBySide) else getattr(ensemble, "blocks", 1)
        return bayes(signal, n, noise_var, blocks if m * blocks <= n else 1), None, prediction
    if penalty.weights is not None:
        penalty = penalty.with_weights(signal.spread(penalty.weights, n))
    if not penalty.separable:
        penalty = penalty.terms(Grid((n,)))[0].cost
    if is_oracle:
        centre = prediction.lam if prediction and prediction.lam else _TYPICAL_LAM * scale * signal.power**0.5
        return oracle(penalty, centre), lam, prediction
    lam = prediction.lam if prediction else lam
    return penalised(penalty, lam), lam, prediction


@dataclass(frozen=True)
class _Trials:
    """The chunks of a simulation. The signals in a group share a matrix, and groups are independent."""

    signal: Signal
    ensemble: Ensemble | Operator
    n: int
    noise_var: float
    estimator: Estimator
    goal: float
    trials: int
    group: int
    groups_per_chunk: int
    total_count: int
    readout: Readout | None

    def __call__(self, index: int, rng: np.random.Generator) -> np.ndarray:
        first = index * self.groups_per_chunk * self.group
        starts = range(first, min(first + self.groups_per_chunk * self.group, self.trials), self.group)
        return np.sum([self._group(min(self.group, self.trials - start), rng) for start in starts], axis=0)

    def _group(self, size: int, rng: np.random.Generator) -> list[float]:
        signal, ensemble, n = self.signal, self.ensemble, self.n
        operator = ensemble.operator(n, rng) if isinstance(ensemble, Ensemble) else ensemble
        if isinstance(ensemble, Ensemble) and isinstance(self.readout, Poisson):
            operator = as_masks(operator)
        operator = in_basis(operator, signal.synthesis)
        if isinstance(signal, Empirical):
            chosen = rng.integers(len(signal.signals), size=size)
            truth, powers = signal.coefficients[chosen], signal.powers[chosen]
        else:
            truth = signal.draw(n, size, rng)
            powers = energy(truth) / n
        errors = squared_errors(operator, truth, self.noise_var, self.estimator, rng, self.readout)
        total, met = errors.sum(), errors <= self.goal * powers
        empty = ~met & (powers == 0)  # an all-zero draw has nothing to recover, and is no failure
        totals = total, met.sum(), total**2, total * size, size**2, empty.sum()
        return [float(own) for own in totals[: self.total_count]]
