"""The numbers behind every figure of the two papers. `sparsecast.plots` draws them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .. import checks
from ..arrays import Seed
from ..ensembles import Coupled, Ensemble, Gaussian, Geometric, RowOrthogonal, TOrthogonal
from ..metrics import nmse_db
from ..penalties import L0, L1, L2, GroupL1, Lp
from ..signals import Blocks, Signal, Sparse
from ..theory import critical_density, critical_rate, predict, worst_case_rate
from .extrapolation import Extrapolation, extrapolate
from .simulate import simulate
from .transition import simulate_critical_rate


class Series(NamedTuple):
    """A curve from theory or, with `markers`, points. Series of one `group` share a colour."""

    label: str
    x: np.ndarray
    y: np.ndarray
    stderr: np.ndarray | None = None
    markers: bool = False
    group: str | None = None


class Comparison(NamedTuple):
    quantity: str
    #: The paper's number or, where the paper gives only a picture, the curve that a marker should lie on.
    paper: float
    ours: float
    stderr: float | None = None


@dataclass(frozen=True)
class Figure:
    title: str
    xlabel: str
    ylabel: str
    series: list[Series]
    comparisons: list[Comparison] = field(default_factory=list)
    inset: Series | None = None


@dataclass(frozen=True)
class _Effort:
    full: bool
    options: dict[str, Any]

    def trials(self, quick: int, paper: int) -> int:
        return paper if self.full else quick


_LOCALIZED = Blocks([Sparse(0.4), Sparse(0.0)])
_SIZES = np.arange(80, 401, 80)
_MARKED_DB = np.array([5.0, 12.0, 19.0])
_HALF_RATE = {"Gaussian": Gaussian(0.5), "row-orthogonal": RowOrthogonal(0.5), "T-orthogonal": TOrthogonal(2)}


def _mse_db(ensemble: Ensemble, inverse_noise_db: Any) -> Any:
    return predict(_LOCALIZED, ensemble, noise_var=10 ** (-np.asarray(inverse_noise_db) / 10)).mse_db


def _measure(
    ensemble: Ensemble, inverse_noise_db: float, trials: int, effort: _Effort, degree: int
) -> tuple[Series, Extrapolation]:
    """The error in decibels at each size, at the predicted optimal λ, and its limit."""
    noise_var = 10 ** (-inverse_noise_db / 10)
    runs = [
        simulate(_LOCALIZED, ensemble, int(n), noise_var=noise_var, trials=trials, **effort.options)
        for n in _SIZES
    ]
    values = np.array([run.mse_db for run in runs])
    stderrs = np.array([10 / np.log(10) * run.mse_stderr / run.mse for run in runs])
    return Series("", 1 / _SIZES, values, stderrs, True), extrapolate(_SIZES, values, stderrs, degree=degree)


def _markers(
    cases: list[tuple[str, str, float, Ensemble, float]], effort: _Effort, paper_trials: int
) -> tuple[list[Series], list[Comparison]]:
    """For each (group, description, x, ensemble, 1/σ² in dB): a simulated marker, beside its curve."""
    series, comparisons = [], []
    for group, description, x, ensemble, level in cases:
        fit = _measure(ensemble, level, effort.trials(3000, paper_trials), effort, 2 if effort.full else 1)[1]
        series.append(
            Series(
                f"{group}, simulated",
                np.array([x]),
                np.array([fit.limit]),
                np.array([fit.stderr]),
                True,
                group,
            )
        )
        comparisons.append(
            Comparison(
                f"marker on its curve, {description} (dB)", _mse_db(ensemble, level), fit.limit, fit.stderr
            )
        )
    return series, comparisons


def _ensembles_1(effort: _Effort) -> Figure:
    lams = np.linspace(0.05, 1.2, 116)

    def curve(ensemble: Ensemble, at: np.ndarray) -> np.ndarray:
        return predict(Sparse(0.15), ensemble, noise_var=0.1, lam=at).mse_db

    orthogonal, marked = curve(RowOrthogonal(1 / 3), lams), curve(TOrthogonal(3), lams[::10])
    series = [
        Series("Gaussian", lams, curve(Gaussian(1 / 3), lams)),
        Series("row-orthogonal", lams, orthogonal),
        Series("T-orthogonal", lams[::10], marked, markers=True),
    ]
    match = Comparison(
        "largest difference between the orthogonal ensembles (dB)", 0, np.abs(marked - orthogonal[::10]).max()
    )
    return Figure("Error against λ (α = 1/3, ρ = 0.15, σ² = 0.1)", "λ", "MSE (dB)", series, [match])


def _ensembles_2(effort: _Effort) -> Figure:
    from scipy.optimize import brentq

    levels = np.linspace(0, 25, 101)
    curves = [Series(name, levels, _mse_db(ensemble, levels)) for name, ensemble in _HALF_RATE.items()]
    cases = [
        (name, f"{name} at {level:g} dB", level, ensemble, level)
        for name, ensemble in _HALF_RATE.items()
        for level in _MARKED_DB
    ]
    markers, comparisons = _markers(cases, effort, 100_000)
    crossing = brentq(
        lambda level: _mse_db(RowOrthogonal(0.5), level) - _mse_db(TOrthogonal(2), level), 5, 19, xtol=1e-8
    )
    comparisons.insert(0, Comparison("1/σ² at which the orthogonal ensembles cross (dB)", 12, crossing))
    return Figure(
        "Error against noise (α = 1/2, ρ = (0.4, 0))", "1/σ² (dB)", "MSE (dB)", curves + markers, comparisons
    )


def _with_fit(name: str, points: Series, fit: Extrapolation) -> list[Series]:
    inverse_sizes = np.linspace(0, points.x.max() * 1.05, 50)
    line = np.polynomial.polynomial.polyval(inverse_sizes, fit.coefficients)
    return [points._replace(label=name), Series(f"{name}, fit", inverse_sizes, line, group=name)]


def _ensembles_3(effort: _Effort) -> Figure:
    series, comparisons = (
        [],
        [Comparison("replica prediction (dB)", -12.685, _mse_db(RowOrthogonal(0.5), 12))],
    )
    for name in ("row-orthogonal", "T-orthogonal"):
        points, fit = _measure(_HALF_RATE[name], 12, effort.trials(30_000, 1_000_000), effort, 2)
        series += _with_fit(name, points, fit)
        comparisons.append(Comparison(f"extrapolated error, {name} (dB)", -12.68, fit.limit, fit.stderr))
    series.append(
        Series("theory, row-orthogonal", np.zeros(1), np.array([comparisons[0].ours]), markers=True)
    )
    return Figure("Error at finite size (1/σ² = 12 dB)", "1/n", "MSE (dB)", series, comparisons)


def _ensembles_4(effort: _Effort) -> Figure:
    kappas, names = np.linspace(1, 10, 91), [f"1/σ² = {level:g} dB" for level in _MARKED_DB]
    curves = [
        Series(name, kappas, _mse_db(Geometric(0.5, kappas), level))
        for name, level in zip(names, _MARKED_DB, strict=True)
    ]
    cases: list[tuple[str, str, float, Ensemble, float]] = [
        (name, f"κ = 5 at {level:g} dB", 5, Geometric(0.5, 5), level)
        for name, level in zip(names, _MARKED_DB, strict=True)
    ]
    markers, comparisons = _markers(cases, effort, 1_000_000)
    return Figure(
        "Geometric ensemble (α = 1/2, ρ = 0.2)",
        "peak-to-average ratio κ",
        "MSE (dB)",
        curves + markers,
        comparisons,
    )


def _optimum_db(signal: Signal, ensemble: Ensemble, estimator: str) -> np.ndarray:
    """The paper draws the global optimum, whether or not a solver reaches it."""
    prediction = predict(signal, ensemble, noise_var=[0.01], estimator=estimator)
    return nmse_db(prediction.optimal_mse, prediction.power)


def _ensembles_5(effort: _Effort) -> Figure:
    inverse_rates, series = np.linspace(1, 3, 41), []
    for estimator in ("l2", "l1", "l0"):
        for name, kind in (("Gaussian", Gaussian), ("row-orthogonal", RowOrthogonal)):
            curve = _optimum_db(Sparse(0.1), kind(1 / inverse_rates), estimator)
            series.append(Series(f"{estimator}, {name}", inverse_rates, curve, group=estimator))
        patterns = {blocks: Blocks([Sparse(0.1 * blocks)] + [Sparse(0)] * (blocks - 1)) for blocks in (2, 3)}
        points = [
            _optimum_db(signal, TOrthogonal(blocks), estimator)[0] for blocks, signal in patterns.items()
        ]
        series.append(
            Series(
                f"{estimator}, T-orthogonal",
                np.array([2, 3]),
                np.array(points),
                markers=True,
                group=estimator,
            )
        )
    best_ridge = predict(Sparse(0.1), Gaussian(0.5), noise_var=0.01, estimator="l2").lam
    comparisons = [Comparison("ridge's optimal λ, σ²/ρ", 0.1, best_ridge)]
    return Figure("Three penalties (ρ = 0.1, σ² = 0.01)", "1/α", "MSE / ρ (dB)", series, comparisons)


def _lp_1(effort: _Effort) -> Figure:
    fields = np.linspace(-3, 3, 601)
    # The paper's cost for p = 2 is x², twice ours.
    series = [
        Series(f"p = {p}", fields, penalty.prox(fields, np.array(step)))
        for p, penalty, step in ((0, L0(), 1.0), (1, L1(), 1.0), (2, L2(), 2.0))
    ]
    comparisons = [
        Comparison("threshold h₀ = √(2Q̂)", 2**0.5, float(L0().threshold_rule(np.array(1.0)).threshold))
    ]
    return Figure("The single-site minimiser (Q̂ = 1)", "h", "x*", series, comparisons)


def _lp_2a(effort: _Effort) -> Figure:
    densities, sparsest = np.linspace(0.001, 1, 200), np.linspace(0, 7e-4, 100)
    series = [Series(f"L{p}", densities, critical_rate(densities, estimator=f"l{p}")) for p in range(3)]
    comparisons = [
        Comparison("α_c(0.5)", 0.83129, critical_rate(0.5)),
        Comparison("ρ_c(0.5)", 0.19284, critical_density(0.5)),
    ]
    inset = Series("L1, worst case", sparsest, worst_case_rate(sparsest))
    return Figure("Limits of exact recovery", "density ρ", "critical rate α_c", series, comparisons, inset)


def _lp_2b(effort: _Effort) -> Figure:
    sizes = np.arange(10, 31, 2)
    runs = [
        simulate_critical_rate(0.5, int(n), trials=effort.trials(200_000, 1_000_000), **effort.options)
        for n in sizes
    ]
    rates, stderrs = np.array([(run.rate, run.stderr) for run in runs]).T
    fit = extrapolate(sizes, rates, stderrs)
    series = _with_fit("simulated", Series("", 1 / sizes, rates, stderrs, True), fit)
    series.append(Series("theory", np.zeros(1), np.array([critical_rate(0.5)]), markers=True))
    comparisons = [Comparison("extrapolated α_c(0.5)", 0.83165, fit.limit, fit.stderr)]
    return Figure("The critical rate at finite size (ρ = 0.5)", "1/n", "α_c(0.5, n)", series, comparisons)


def _thresholds(effort: _Effort) -> Figure:
    densities = np.r_[0.01, np.linspace(0.05, 0.95, 19)]
    grouped = Sparse(densities, group=4)
    rates = {
        "l1": critical_rate(densities),
        "group l1, in groups of 4": critical_rate(grouped, estimator=GroupL1(4)),
        "Bayes": critical_rate(densities, estimator="bayes"),
        "Bayes, coupled": critical_rate(densities, estimator="bayes", ensemble=Coupled(1)),
        "Bayes, in groups of 4": critical_rate(grouped, estimator="bayes"),
        "the l0 limit": critical_rate(densities, estimator="l0"),
    }
    series = [Series(label, densities, own) for label, own in rates.items()]
    concave = critical_rate(densities[1::2], estimator=Lp(0.5))
    series.insert(2, Series("MCP, SCAD and Lp", densities[1::2], concave, markers=True))
    return Figure("Every threshold of exact recovery", "density", "least rate m / n", series)


FIGURES: dict[str, Callable[[_Effort], Figure]] = {
    "ensembles-1": _ensembles_1,
    "ensembles-2": _ensembles_2,
    "ensembles-3": _ensembles_3,
    "ensembles-4": _ensembles_4,
    "ensembles-5": _ensembles_5,
    "lp-1": _lp_1,
    "lp-2a": _lp_2a,
    "lp-2b": _lp_2b,
    "thresholds": _thresholds,
}


def reproduce(
    name: str, *, full: bool = False, rng: Seed = 0, executor: Any = None, progress: bool | None = None
) -> Figure:
    """One figure's data: `"ensembles-1"` to `"ensembles-5"`, `"lp-1"`, `"lp-2a"` or `"lp-2b"`.

    `"thresholds"` is our own, of all the methods together. `full` uses the papers' numbers of trials.
    """
    options = {"rng": np.random.default_rng(rng), "executor": executor, "progress": progress}
    return FIGURES[checks.one_of("the figure's name", name, FIGURES)](_Effort(full, options))
