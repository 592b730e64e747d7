"""The theory against the papers' own equations and numbers."""

import numpy as np
import paper_equations as paper
import pytest
from pytest import approx
from scipy.integrate import quad
from scipy.optimize import brentq, minimize_scalar
from scipy.special import logsumexp
from scipy.stats import laplace, norm, uniform

import sparsecast as sc

LOCALIZED = sc.Blocks([sc.Sparse(0.4), sc.Sparse(0)])
SPECTRA = [
    (sc.Gaussian(0.5), paper.marchenko_pastur(0.5)),
    (sc.Rademacher(0.5), paper.marchenko_pastur(0.5)),
    (sc.RowOrthogonal(0.5), paper.row_orthogonal(0.5)),
    (sc.Geometric(0.5, 3), paper.geometric(0.5, 3)),
    (sc.RotationallyInvariant(0.5, [1, 3]), lambda s: (1 / (1 - s) + 1 / (3 - s)) / 2),
]
ESTIMATORS = [
    ("l1", 0.08, paper.lasso_scalars),
    ("l2", 0.3, paper.ridge_scalars),
    ("l0", 0.15, paper.l0_scalars),
]


@pytest.mark.parametrize(
    ("signal", "ensemble", "noise_var", "lam", "mse_db"),
    [
        (sc.Sparse(0.15), sc.Gaussian(1 / 3), 0.1, 0.3492613, -11.054700),
        (sc.Sparse(0.15), sc.RowOrthogonal(1 / 3), 0.1, 0.3935101, -11.491289),
        (sc.Sparse(0.15), sc.TOrthogonal(3), 0.1, 0.3935101, -11.491289),
        (LOCALIZED, sc.Gaussian(0.5), 10**-1.2, 0.1984820, -11.685107),
        (LOCALIZED, sc.RowOrthogonal(0.5), 10**-1.2, 0.2305593, -12.685080),
        (LOCALIZED, sc.TOrthogonal(2), 10**-1.2, 0.2337962, -12.682842),
        (LOCALIZED, sc.Geometric(0.5, 5), 10**-1.2, 0.1690274, -10.252108),
        (LOCALIZED, sc.RowOrthogonal(0.5), 10**-1.9, 0.0750936, -16.696125),
        (LOCALIZED, sc.TOrthogonal(2), 10**-1.9, 0.0801504, -17.309660),
    ],
)
def test_lasso_at_the_optimal_lam(signal, ensemble, noise_var, lam, mse_db):
    prediction = sc.predict(signal, ensemble, noise_var=noise_var)
    assert prediction.mse_db == approx(mse_db, abs=1e-5)
    assert prediction.lam == approx(lam, abs=1e-6)
    assert prediction.stable


@pytest.mark.parametrize(
    ("signal", "ensemble", "errors", "l0_lam"),
    [
        (sc.Sparse(0.1), sc.Gaussian(0.5), (0.054221444, 0.0067296022, 0.0037003435), 0.05604075),
        (sc.Sparse(0.1), sc.RowOrthogonal(0.5), (0.052380952, 0.0050095904, 0.0026984227), 0.05116083),
        (
            sc.Blocks([sc.Sparse(0.2), sc.Sparse(0)]),
            sc.TOrthogonal(2),
            (0.052380952, 0.0046726385, 0.0023284388),
            0.05423435,
        ),
    ],
)
def test_figure_5(signal, ensemble, errors, l0_lam):
    ridge, lasso, l0 = (
        sc.predict(signal, ensemble, noise_var=0.01, estimator=name) for name in ("l2", "l1", "l0")
    )
    assert (ridge.mse, lasso.mse, l0.optimal_mse) == approx(errors, rel=1e-7)
    assert (ridge.lam, l0.optimal_lam) == approx((0.1, l0_lam), rel=1e-5)
    assert not l0.stable


def test_the_orthogonal_ensembles_cross_at_12_db():
    def difference(level):
        row, t = (
            sc.predict(LOCALIZED, e, noise_var=10 ** (-level / 10))
            for e in (sc.RowOrthogonal(0.5), sc.TOrthogonal(2))
        )
        return row.mse_db - t.mse_db

    assert brentq(difference, 10, 14) == approx(12.041495, abs=1e-4)


@pytest.mark.parametrize(
    ("ensemble", "bayes", "lasso"),
    [(sc.Gaussian(0.5), -37.23895, -30.69984), (sc.RowOrthogonal(0.5), -37.95597, -32.26964)],
)
def test_bayes(ensemble, bayes, lasso):
    found = [
        sc.predict(sc.Sparse(0.1), ensemble, noise_var=1e-3, estimator=name).mse_db
        for name in ("bayes", "l1")
    ]
    assert found == approx([bayes, lasso], abs=1e-5)


def test_thresholds():
    assert sc.critical_rate(0.5) == approx(0.83129991, abs=1e-8)
    assert sc.critical_density(0.5) == approx(0.19284483, abs=1e-8)
    assert sc.worst_case_rate(1e-4) == approx(0.16067378, abs=1e-8)
    assert sc.critical_rate(0.2, estimator="bayes") == approx(0.356, abs=0.002)
    assert [sc.critical_rate(0.2, estimator=name) for name in ("l0", "bayes-optimal", "l2")] == approx(
        [0.2, 0.2, 1]
    )


@pytest.mark.parametrize(("ensemble", "G"), SPECTRA)
@pytest.mark.parametrize(("estimator", "lam", "scalars"), ESTIMATORS)
def test_proposition_2(ensemble, G, estimator, lam, scalars):
    prediction = sc.predict(sc.Sparse(0.08), ensemble, noise_var=0.005, estimator=estimator, lam=lam)
    order = prediction.order_parameters
    start = 1.03 * order.m_hat, 0.97 * order.chi_hat
    assert prediction.mse == approx(paper.proposition_2(G, 0.5, 0.08, 0.005, lam, start, scalars), rel=1e-7)
    assert (order.m, order.Q, order.chi) == approx(scalars(0.08, order.m_hat, order.chi_hat), rel=1e-8)


@pytest.mark.parametrize(("estimator", "lam", "scalars"), ESTIMATORS)
def test_proposition_1(estimator, lam, scalars):
    densities = [0.15, 0.0, 0.04]
    signal = sc.Blocks([sc.Sparse(density) for density in densities])
    prediction = sc.predict(signal, sc.TOrthogonal(3), noise_var=0.005, estimator=estimator, lam=lam)
    start = np.r_[1.02 * prediction.order_parameters.m_hat, 0.98 * prediction.order_parameters.chi_hat]
    assert prediction.block_mse == approx(
        paper.proposition_1(densities, 0.005, lam, start, scalars), rel=1e-6
    )


@pytest.mark.parametrize(("ensemble", "G"), SPECTRA)
def test_the_free_energy_is_stationary(ensemble, G):
    prediction = sc.predict(sc.Sparse(0.15), ensemble, noise_var=0.02, lam=0.1)
    point = np.array(list(vars(prediction.order_parameters).values()))

    def at(scale):
        return paper.free_energy(G, 0.5, 0.15, 0.02, 0.1, *(point * scale))

    assert prediction.free_energy == approx(at(1), rel=1e-7)
    assert [(at(1 + nudge) - at(1 - nudge)) / 2e-5 for nudge in 1e-5 * np.eye(6)] == approx([0] * 6, abs=1e-6)


@pytest.mark.parametrize(("ensemble", "G"), SPECTRA)
def test_transforms(ensemble, G):
    assert ensemble.stieltjes([-0.01, -2]) == approx([G(-0.01), G(-2)], rel=1e-9)
    order = sc.predict(sc.Sparse(0.15), ensemble, noise_var=0.02, lam=0.1).order_parameters
    assert ensemble.r_transform(-order.chi / 0.1) / 0.1 == approx(order.m_hat, rel=1e-7)  # E 78


@pytest.mark.parametrize("density", [0.02, 0.3, 0.8])
@pytest.mark.parametrize("nonzero", [None, laplace(), uniform(1, 2), [-1, 1]])
def test_the_l1_threshold_is_the_descent_cones_dimension(density, nonzero):
    def squared_distance(t):
        outside = 2 * quad(lambda g: (g - t) ** 2 * norm.pdf(g), t, np.inf)[0]
        return density * (1 + t**2) + (1 - density) * outside

    dimension = minimize_scalar(squared_distance, bounds=(0, 5), options={"xatol": 1e-8}).fun
    signal = sc.Sparse(density, nonzero)
    assert sc.critical_rate(signal) == approx(dimension, abs=1e-7)
    # `predict` runs each ensemble's own equations, so this does not assume that they share a threshold.
    rates = dimension * np.array([0.99, 1.01])
    for ensemble in (
        sc.Gaussian(rates),
        sc.RowOrthogonal(rates),
        sc.Geometric(rates, 4),
        sc.RotationallyInvariant(rates, [1, 9]),
    ):
        below, above = sc.predict(signal, ensemble, noise_var=0, lam=0).mse
        assert below > 0 == above


def test_the_failure_phase_and_the_at_condition():
    ridge, lasso = (
        sc.predict(sc.Sparse(0.5), sc.Gaussian(0.6), noise_var=0, lam=0, estimator=e) for e in ("l2", "l1")
    )
    assert (ridge.mse, 2 * ridge.cost) == approx(
        (0.5 * 0.4, 0.5 * 0.6)
    )  # a projection on 60% of the directions
    assert lasso.support_fraction == approx(0.6, abs=1e-5) and lasso.cost < 0.5 * (2 / np.pi) ** 0.5
    exact = sc.predict(sc.Sparse(0.5), sc.Gaussian(0.9), noise_var=0, lam=0)
    assert exact.cost == approx(0.5 * (2 / np.pi) ** 0.5, rel=1e-5) and exact.stable and ridge.stable


def test_t_orthogonal_lowers_the_threshold_only_for_a_pattern():
    assert sc.critical_rate(LOCALIZED, ensemble=sc.TOrthogonal(2)) < sc.critical_rate(0.2) - 0.02
    even = sc.Blocks([sc.Sparse(0.2)] * 2)
    assert sc.critical_rate(even, ensemble=sc.TOrthogonal(2)) == approx(sc.critical_rate(0.2), abs=1e-4)


def _extrapolated_integral(image, rng, per_row):
    """(1/size) log E exp(−|σw − v|² / 2λ) at λ = 1 and σ² = 0.3, with w integrated exactly."""
    sizes, values = np.array([4, 6, 8, 12, 16]), []
    for m in sizes:
        energies = np.sum(image(m, rng) ** 2, axis=1)
        values.append(
            (logsumexp(-energies / 2.6) - np.log(energies.size) - m * np.log(1.3) / 2) / m * per_row
        )
    return np.polyfit(1 / sizes, values, 1)[-1]


def _on_sphere(size, rng):
    points = rng.standard_normal((100_000, size))
    return points * np.sqrt(size / np.sum(points**2, axis=1, keepdims=True))


def test_lemma_1(rng):
    direct = _extrapolated_integral(
        lambda m, rng: sum(p**0.5 * _on_sphere(m, rng) for p in (0.5, 0.2, 0.3)), rng, 1
    )
    assert sc.t_orthogonal_integral([0.5, 0.2, 0.3], lam=1, noise_var=0.3) == approx(direct, abs=2e-3)


def test_lemma_2(rng):
    def image(m, rng):
        return 0.6**0.5 * _on_sphere(2 * m, rng)[:, :m] * np.sqrt(np.tile([1, 3], m // 2))

    found = sc.rotational_integral(sc.RotationallyInvariant(0.5, [1, 3]), 0.6, lam=1, noise_var=0.3)
    assert found == approx(_extrapolated_integral(image, rng, 0.5), abs=2e-3)
