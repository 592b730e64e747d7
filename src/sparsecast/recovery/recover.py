"""`recover`: from a user's arguments to a task and its priors, and from the winner to a result."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .. import checks
from ..arrays import energy, is_complex, like, to_numpy, unwrap
from ..metrics import nmse_db
from ..operators import Operator, bases
from ..operators.convert import checked_system, in_basis, on_numpy, without_masked
from ..operators.real import for_real_signals
from ..progress import status_line
from .answer import Answer
from .channels import by_parts_if_coupled
from .choice import choose
from .error import Error, assess
from .faults import Run, Search, unchecked_error
from .priors import Function, InBasis, Prior, Tiled, Transposed, named
from .readout import through_readout
from .result import Recovery, TooFewReadingsWarning
from .task import Task
from .tiles import Tiles

_POOR_DB = -10
# Of a constant signal's square: it has no power about its mean, and only rounding for an error.
_ROUNDING = 1e-12


def recover(
    A: Any,
    y: Any,
    *,
    shape: Any = None,
    order: str = "C",
    tiles: Any = None,
    basis: Any = "auto",
    noise_var: float | None = None,
    nonnegative: bool = False,
    real: bool = False,
    denoiser: Prior | Callable[[np.ndarray, float], np.ndarray] | None = None,
    readout: Any = None,
    faults: bool = True,
    progress: bool | None = False,
) -> Recovery:
    """The best estimate of the signal, with the noise, the prior and the basis all learned from the data.

    Args:
        A: An array, a SciPy sparse matrix, or a SciPy or PyLops `LinearOperator`, of shape (m, n).
        y: The readings, of shape (m,), or (m, k) for k signals that share the noise level and the prior.
            Masked readings are left out.
        shape: The sides of an image or a volume, unless `A` knows them. The estimate has this shape.
        order: How the signal was flattened: `"C"` by rows, `"F"` by columns.
        tiles: If the columns of `y` are tiles of one picture, each of `shape`: how many lie along each axis,
            in the same `order`; or a (k, axes) array of their places in the grid. `x` is then the picture.
        basis: `"auto"` tries them all. `"identity"` says that the signal itself is sparse, `"local"` that it
            is piecewise smooth, and `"lines"` that it is a few tones. Otherwise `"dct"`, a wavelet's name, or
            your own dictionary.
        noise_var: The variance of one reading's noise, if it is known.
        nonnegative: The signal has no negative entries.
        real: The signal is real although the readings are complex, so both their parts count.
        denoiser: Your own prior: a `Prior`, or a function of a noisy signal and the noise's deviation.
        readout: A `Quantiser`, if y gives each reading's bin, or `"poisson"` or a `Poisson` for counts.
        faults: Look for drift, a dark level, and wild, dropped or clipped readings, and correct for them.
        progress: Show on stderr what is being tried. `None` shows it only on a terminal.

    Warns:
        TooFewReadingsWarning: If the readings do not pin the signals down, taken as a whole.
    """
    A, y, present = without_masked(A, y)
    operator, readings, several = checked_system(A, y, False)
    parts = 1 + ((real or nonnegative) and is_complex(readings))  # 2 if complex readings are split
    checks.number("the number of readings", parts * operator.shape[0], 2)
    by_columns = checks.one_of("order", order, ("C", "F")) == "F" and shape is not None
    sides = checks.signal_shape(operator.sides if shape is None else shape, operator.shape[1])
    noise_var = None if noise_var is None else checks.number("noise_var", noise_var, 0) / parts
    # An image that was flattened by columns is its transpose, flattened by rows.
    row_sides = sides[:: -1 if by_columns else 1]
    layout = None if tiles is None else Tiles(tiles, len(readings), sides, by_columns)
    task: Task

    def posed(operator: Operator, rows: np.ndarray) -> tuple[Task, list[Prior]]:
        nonlocal task
        if parts > 1:
            operator, rows = for_real_signals(operator, rows)
        task = by_parts_if_coupled(Task(operator, rows, row_sides, noise_var, nonnegative, report))
        if task.resolvent.typical == 0:
            raise ValueError("A is all zeros, so the readings say nothing of the signal")
        # Through a readout the signals are recovered one at a time.
        return _with_priors(task, basis, denoiser, by_columns, layout if readout is None else None)

    run = Run(on_numpy(operator), to_numpy(readings), row_sides, present)
    keeps_the_mean = True
    with status_line(progress) as report:
        if readout is not None:
            system = posed(run.operator, run.given)
            answer, error, keeps_the_mean = through_readout(readout, *system, is_split=parts > 1)
        else:
            search = Search(run, lambda *system: choose(*posed(*system)))
            answer = search.corrected() if faults else search.recovered()
            report("judging the error")
            error = assess(answer, unchecked_error(run))
    x = answer.task.signals(answer.x)
    x = np.maximum(x, 0) if nonnegative else x
    x = x if operator.support is None else x * operator.support
    residuals, lines = run.residuals(x), answer.lines if several or not answer.lines else answer.lines[0]
    if layout:
        x, error = layout.picture(x), Error(error.mse.mean(keepdims=True), *map(layout.picture, error[1:]))
        sides, several = layout.sides[:: -1 if by_columns else 1], False
    error_db, too_few = _verdicts(x[:, layout.is_covered] if layout else x, error)
    sees_the_mean = task.sees_the_mean and keeps_the_mean
    parts *= 1 + (np.isrealobj(answer.task.readings) and is_complex(x))  # the task split them
    most_noise = answer.noise_var + answer.task.noise_doubt

    def arranged(rows: np.ndarray) -> Any:
        signals = np.moveaxis(bases.unflatten(rows, sides, "F" if by_columns else "C"), 0, -1)
        return signals if several else signals[..., 0]

    def each(values: np.ndarray) -> Any:
        return unwrap(values if several else values[0])

    return Recovery(
        like(arranged(x), readings), each(error.mse), each(error_db), most_noise * parts,
        _described(answer, sees_the_mean), "given" if answer.task.dictionary else answer.leader.prior.name,
        each(too_few), sees_the_mean, run.faults, residuals, lines, arranged(error.centre),
        arranged(error.deviation), nonnegative,
    )  # fmt: skip


def _with_priors(
    task: Task, basis: Any, denoiser: Any, by_columns: bool, tiles: Tiles | None
) -> tuple[Task, list[Prior]]:
    """The priors to try, and the task that they are about."""
    if denoiser is not None:
        if not (isinstance(denoiser, Prior) or callable(denoiser)) or not (
            isinstance(basis, str) and basis == "auto"
        ):
            raise ValueError(
                "denoiser must be a Prior or a function of (noisy, sigma), and it takes the place of basis"
            )
        prior = denoiser if isinstance(denoiser, Prior) else Function(denoiser)
        prior = Transposed(prior) if by_columns else prior
        return task, [Tiled(prior, tiles) if tiles else prior]
    if basis is None or isinstance(basis, str):
        return task, named(basis, task, tiles)
    dictionary: Any = bases.as_basis(basis, task.sides, "C")
    if dictionary.is_complex and not np.iscomplexobj(task.readings):
        raise ValueError(
            "basis is complex, so y must be too; pass y + 0j, and leave real and nonnegative out"
        )
    if dictionary.shape[0] == dictionary.shape[1] and np.isclose(dictionary.frame_bound or 0, 1):
        return task, [InBasis("given", dictionary)]
    # Any other dictionary has no denoiser in closed form, so its coefficients are the unknowns.
    composed = replace(
        task, operator=in_basis(task.operator, dictionary), sides=dictionary.shape[1:], nonnegative=False,
        dictionary=dictionary,
    )  # fmt: skip
    return composed, named("identity", composed)


def _verdicts(x: np.ndarray, error: Error) -> tuple[np.ndarray, np.ndarray]:
    """Each signal's NMSE in decibels, and whether it is poor. Warns if the batch as a whole is."""
    floor = error.mse + _ROUNDING * energy(x) / x.shape[1]
    powers, mse = x.var(axis=1) + floor, error.mse.mean()
    # A flat tile of a good picture has little power of its own, and is none the worse for that.
    batch_power = x.var() + floor.mean()
    overall_db = nmse_db(mse, batch_power)
    too_few = nmse_db(error.mse, np.maximum(powers, batch_power)) > _POOR_DB
    if overall_db > _POOR_DB:
        which = f" for {too_few.sum()} of the {len(x)} signals" if len(x) > 1 else ""
        message = (
            f"the readings are too few{which}, or too noisy: the error is about {overall_db:.0f} dB of the "
            "signal; take more readings"
        )
        warnings.warn(message, TooFewReadingsWarning, stacklevel=3)
    return nmse_db(error.mse, powers), too_few


def _described(answer: Answer, sees_the_mean: bool) -> str:
    blind = "; the mean is unmeasured, so x and its error are known only up to a constant"
    return answer.description + blind * (not sees_the_mean)
