"""Real runs of message passing, iteration by iteration, beside state evolution."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..arrays import Seed, column, describe, energy, standard_normal
from ..ensembles import Coupled, Ensemble, Gaussian, RowOrthogonal, TOrthogonal
from ..message_passing import AmpStage, Denoiser, MessagePassing, SpectralStage
from ..operators import as_operator
from ..operators.convert import in_basis
from ..operators.resolvent import Resolvent
from ..penalties import Penalty
from ..penalties.terms import Grid
from ..signals import Signal
from ..theory import Prediction, predict
from ..theory.predict import as_estimator
from .estimators import true_denoiser


@dataclass(frozen=True, repr=False, eq=False)
class Trajectory:
    """The mean squared error at the zero start and after each iteration."""

    runs: np.ndarray
    """With a row for each trial."""
    predicted: np.ndarray
    """The prediction's `trajectory`, which sets the number of iterations."""

    @property
    def mse(self) -> np.ndarray:
        """The mean of the runs."""
        return self.runs.mean(axis=0)

    def __repr__(self) -> str:
        return describe(self, "mse", "predicted")


def simulate_trajectory(
    signal: Signal, ensemble: Any, n: int | None = None, *, noise_var: float | None = None,
    snr_db: float | None = None, estimator: Any = "bayes", lam: float | None = None, trials: int = 10,
    rng: Seed = None,
) -> Trajectory:  # fmt: skip
    """Run the message passing that `Prediction.trajectory` describes. The arguments are those of `simulate`.

    The trials share one matrix. With a penalty it must be Gaussian or orthogonal.
    """
    prediction = predict(signal, ensemble, noise_var=noise_var, snr_db=snr_db, estimator=estimator, lam=lam)
    checks.number("the prediction's mse", prediction.mse, 0)
    generator, kind, penalty = (
        np.random.default_rng(rng),
        prediction._settings.ensemble,
        as_estimator(estimator),
    )
    if penalty is not None and not isinstance(kind, Gaussian | RowOrthogonal | TOrthogonal):
        raise ValueError(f"a penalty's trajectory is run through Gaussian or orthogonal matrices, not {kind}")
    if isinstance(ensemble, Ensemble):
        ensemble.require_memory(n := checks.count("n", n))
        operator = ensemble.operator(n, generator)
    else:
        operator = as_operator(ensemble)
    signal = signal.at_size(n := operator.shape[1])
    operator, trials = in_basis(operator, signal.synthesis), checks.count("trials", trials)
    checks.require_memory("the trials' signals", trials * n, "ask for fewer trials")
    truth = signal.draw_coefficients(n, trials, generator)
    clean = operator.forward(truth)
    y = clean + prediction.noise_var**0.5 * standard_normal(generator, clean.shape, np.iscomplexobj(clean))
    stage: Any
    if isinstance(kind, Gaussian | Coupled):
        stage = AmpStage(operator, y, prediction.noise_var, textbook=True)
    else:
        stage = SpectralStage(Resolvent(operator), y, prediction.noise_var, blocks=kind.blocks)
    stage.damping = 1.0
    denoiser = true_denoiser(signal) if penalty is None else _proximal(signal, penalty, prediction, n)
    run, errors = MessagePassing(stage, denoiser), [energy(truth)]
    errors += [energy(run.step().x - truth) for _ in prediction.trajectory[1:]]
    return Trajectory(np.transpose(errors) / n, prediction.trajectory)


def _proximal(signal: Signal, penalty: Penalty, prediction: Prediction, n: int) -> Denoiser:
    weights = None if penalty.weights is None else signal.spread(penalty.weights, n)
    (term,) = penalty.with_weights(weights).terms(Grid((n,)))

    def denoise(r: np.ndarray, tau: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        step = term.weight * prediction._step_at(tau.mean(axis=1))
        cost = term.cost.at(prediction._levels * step[:, None])
        x = cost.prox(r, column(step, r))
        return x, cost.mean_slope(r, x, step)[:, None] + np.zeros(r.shape)

    return denoise
