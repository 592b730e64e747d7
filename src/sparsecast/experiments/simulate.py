"""`simulate`: the question of `predict`, answered by experiment at a finite size."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..arrays import Seed, decibels, describe, energy, standard_normal
from ..ensembles import Ensemble
from ..ensembles.measured import NotCoveredError
from ..files.atomic import PathLike
from ..metrics import nmse_db
from ..operators import Operator, as_operator
from ..operators.convert import in_basis
from ..operators.core import Matrix
from ..operators.pieces import SideBySide
from ..signals import Empirical, Signal
from ..theory import NoFixedPointError, Prediction, predict
from ..theory.predict import as_estimator, noise_variance, require_signal
from .estimators import Estimator, bayes, oracle, penalised
from .runner import run_chunks

_LEAST_MATRICES = 48  # enough independent groups for two standard errors to mean about 95%
_LARGEST_GROUP = 96  # beyond it, the spread between matrices costs more than drawing them does
_CHUNK_WORK = 2**22  # matrix entries times signals: some tens of milliseconds
_EXACT = 1e-8


@dataclass(frozen=True, repr=False, eq=False)
class Simulation:
    """The measured error."""

    mse: float
    mse_stderr: float
    """The standard error of `mse`, allowing for signals that shared a matrix. NaN for a single trial."""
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
    estimator: Any = "l1",
    lam: float | str | None = None,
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
        trials: How many signals to draw.
        target_nmse_db: What counts as success: each draw's error relative to its own power.
        rng: A seed or a generator. One seed gives one result, however the work is shared out.
        executor: A `concurrent.futures` executor or a Dask `Client`. By default, threads on all cores.
        checkpoint: A file in which progress is kept. The same call resumes from it.
        progress: Whether to show a bar on stderr. By default, only on a terminal.
    """
    require_signal(signal)
    penalty, trials = as_estimator(estimator), checks.count("trials", trials, 1, 1e12)
    if isinstance(ensemble, Ensemble):
        n = checks.count("n", n)
        m, scale, complex_ = ensemble.rows(n), 1.0, ensemble.complex
        ensemble.require_memory(n)
    else:
        ensemble = as_operator(ensemble)
        if n not in (None, ensemble.shape[1]):
            raise ValueError(f"n is {n}, but the matrix has {ensemble.shape[1]} columns")
        (m, n), scale, complex_ = ensemble.shape, ensemble.mean_column_energy(), ensemble.is_complex
    signal = signal.at_size(n)
    power = checks.number("the signal's power", signal.power, 0)
    noise = checks.number("noise_var", noise_variance(noise_var, snr_db, power * scale * n / m), 0)
    method, lam, prediction = _estimator(signal, ensemble, (m, n), noise, estimator, lam, scale)
    goal = (
        _EXACT
        if target_nmse_db is None
        else 10 ** (checks.number("target_nmse_db", target_nmse_db, -np.inf) / 10)
    )
    group = int(np.clip(trials // _LEAST_MATRICES, 1, max(1, min(_LARGEST_GROUP, 2**21 // n))))
    groups = -(-trials // group)
    per_chunk = int(np.clip(_CHUNK_WORK // (m * n * group), 1, max(1, min(16, groups // 16))))
    work = _Trials(signal, ensemble, n, noise, complex_, method, goal, trials, group, per_chunk)
    matrices = repr(ensemble) if isinstance(ensemble, Ensemble) else f"{m} rows"
    facts = {
        "kind": "simulate", "signal": repr(signal), "ensemble": matrices, "n": n, "noise_var": noise,
        "estimator": repr(penalty), "lam": lam, "trials": trials, "goal": goal,
    }  # fmt: skip
    totals = run_chunks(
        work,
        -(-groups // per_chunk),
        facts,
        rng=rng,
        executor=executor,
        checkpoint=checkpoint,
        progress=progress,
    )
    errors, successes, squares, products, squared_sizes = totals
    mse = errors / trials
    scatter = max(squares - 2 * mse * products + mse**2 * squared_sizes, 0)
    stderr = np.sqrt(scatter * groups / (groups - 1)) / trials if groups > 1 else np.nan
    level = float(nmse_db(mse, power))
    return Simulation(float(mse), float(stderr), level, float(successes / trials), lam, n, trials, prediction)


def _estimator(
    signal: Signal,
    ensemble: Any,
    shape: tuple[int, int],
    noise_var: float,
    estimator: Any,
    lam: Any,
    scale: float,
) -> tuple[Estimator, float | str | None, Prediction | None]:
    """What to run on each draw, the λ that it uses, and the theory's answer."""
    (m, n), penalty = shape, as_estimator(estimator)
    is_oracle = isinstance(lam, str) and checks.one_of("lam", lam, ["oracle"]) and penalty is not None
    if penalty is not None and lam is not None and not is_oracle:
        lam = checks.number("lam", lam, 0)
    try:
        prediction = predict(
            signal, ensemble, noise_var=noise_var, estimator=estimator, lam=None if is_oracle else lam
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
    if is_oracle:
        centre = prediction.lam if prediction and prediction.lam else 0.03 * scale * signal.power**0.5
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
    complex_matrix: bool
    estimator: Estimator
    goal: float
    trials: int
    group: int
    groups_per_chunk: int

    def __call__(self, index: int, rng: np.random.Generator) -> np.ndarray:
        first = index * self.groups_per_chunk * self.group
        starts = range(first, min(first + self.groups_per_chunk * self.group, self.trials), self.group)
        return np.sum([self._group(min(self.group, self.trials - start), rng) for start in starts], axis=0)

    def _group(self, size: int, rng: np.random.Generator) -> list[float]:
        signal, ensemble, n = self.signal, self.ensemble, self.n
        operator = (
            Matrix(ensemble.draw(ensemble.rows(n), n, rng)) if isinstance(ensemble, Ensemble) else ensemble
        )
        operator = in_basis(operator, signal.synthesis)
        if isinstance(signal, Empirical):
            chosen = rng.integers(len(signal.signals), size=size)
            truth, powers = signal.coefficients[chosen], signal.powers[chosen]
        else:
            truth = signal.draw(n, size, rng)
            powers = energy(truth) / n
        noise = standard_normal(rng, (size, operator.shape[0]), signal.complex or self.complex_matrix)
        estimate = self.estimator(operator, operator.forward(truth) + np.sqrt(self.noise_var) * noise, truth)
        errors = energy(estimate - truth) / n
        total = errors.sum()
        return [total, np.sum(errors <= self.goal * powers), total**2, total * size, size**2]
