import numpy as np
import pytest
import random_settings
from hypothesis import given
from hypothesis import strategies as st
from judges import error_db
from pytest import approx
from scipy.stats import norm

import sparsecast as sc
from sparsecast.operators.mixing import mixing_fault
from sparsecast.operators.resolvent import Resolvent


class ByProxAlone(sc.Penalty):
    """A built-in penalty with its closed forms hidden."""

    def __init__(self, inner):
        self.inner, self.convex, self.degree = inner, inner.convex, inner.degree

    def value(self, x):
        return self.inner.value(x)

    def prox(self, v, step):
        return self.inner.prox(v, step)


class Huber(sc.Penalty):
    def value(self, x):
        return np.where(np.abs(x) < 0.1, x**2 / 0.2, np.abs(x) - 0.05)

    def prox(self, v, step):
        return np.where(np.abs(v) < 0.1 + step, v / (1 + step / 0.1), v - step * np.sign(v))


class TwoLevels(sc.Ensemble):
    def spectrum(self):
        return [1.0, 5.0], [0.7, 0.3]


@pytest.mark.parametrize(
    "penalty", [sc.L1(), sc.L2(), sc.L0(), sc.ElasticNet(0.6), sc.L1(nonnegative=True)], ids=repr
)
@pytest.mark.parametrize("nonzero", [None, [0.5, 2]])
def test_closed_forms_agree_with_quadrature(penalty, nonzero):
    signal, ensemble = sc.Sparse(0.08, nonzero), sc.RowOrthogonal(0.6)
    closed, generic = (
        sc.predict(signal, ensemble, noise_var=0.01, estimator=own, lam=[0.15, 0.4]).optimal_mse
        for own in (penalty, ByProxAlone(penalty))
    )
    assert generic == approx(closed, rel=1e-8)


@pytest.mark.parametrize("penalty", [sc.L1(), sc.L2(), sc.L0(), sc.ElasticNet(0.6)], ids=repr)
def test_complex_closed_forms_agree_with_quadrature(penalty):
    signal, ensemble = sc.Sparse(0.08, complex=True), sc.RowOrthogonal(0.6)
    closed, generic = (
        sc.predict(signal, ensemble, noise_var=0.01, estimator=own, lam=[0.15, 0.4])
        for own in (penalty, ByProxAlone(penalty))
    )
    assert generic.mse == approx(closed.mse, rel=1e-8)
    assert generic.support_fraction == approx(closed.support_fraction, rel=1e-6)


def test_a_law_by_quadrature_agrees_with_the_gaussian_closed_form():
    closed, generic = (
        sc.predict(sc.Sparse(0.1, law), sc.Gaussian(0.5), noise_var=0.01, lam=0.1).mse
        for law in (None, norm())
    )
    assert generic == approx(closed, rel=1e-8)


def test_a_new_penalty_and_a_new_ensemble_work_together():
    result = sc.simulate(
        sc.Sparse(0.1), TwoLevels(0.6), 300, noise_var=0.01, estimator=Huber(), trials=200, rng=0
    )
    assert result.mse_db == approx(result.prediction.mse_db, abs=0.3)


@pytest.mark.parametrize("name", random_settings.ESTIMATORS)
def test_every_answer_is_a_fixed_point_or_a_stated_absence(name):
    _, absent = random_settings.survey(random_settings.ESTIMATORS[name], 200 if name == "bayes" else 2000)
    assert absent < (2000 if name == "l0" else 20)


@given(st.floats(0.01, 0.6), st.floats(0.1, 1), st.floats(-5, 0))
def test_bayes_beats_the_lasso_and_orthogonal_rows_beat_gaussian_ones(density, rate, log_noise):
    def error(kind, estimator):
        return sc.predict(sc.Sparse(density), kind(rate), noise_var=10**log_noise, estimator=estimator).mse

    assert (
        error(sc.RowOrthogonal, "bayes")
        <= error(sc.RowOrthogonal, "l1")
        <= error(sc.Gaussian, "l1")
        <= density
    )


def test_parameters_broadcast():
    grid = sc.predict(sc.Sparse([[0.1], [0.2]]), sc.Geometric([0.4, 0.5, 0.6], 2), snr_db=20)
    point = sc.predict(sc.Sparse(0.2), sc.Geometric(0.5, 2), noise_var=0.2 / 0.5 / 100)
    assert grid.mse.shape == grid.stable.shape == (2, 3)
    assert (grid.mse[1, 1], grid.lam[1, 1]) == approx((point.mse, point.lam), rel=1e-6)


def test_l0_has_no_fixed_point_at_small_lam():
    setting = {"signal": sc.Sparse(0.1), "ensemble": sc.Gaussian(0.5), "noise_var": 0.01, "estimator": "l0"}
    assert np.isnan(sc.predict(**setting, lam=[1e-3, 0.1]).mse).tolist() == [True, False]
    with pytest.raises(sc.NoFixedPointError, match="larger lam"):
        sc.predict(**setting, lam=1e-3)


def test_between_the_bayes_thresholds_the_optimal_error_is_out_of_reach():
    prediction = sc.predict(sc.Sparse(0.2), sc.Gaussian([0.15, 0.3, 0.5]), noise_var=1e-8, estimator="bayes")
    assert (prediction.optimal_mse < 1e-3 * prediction.mse).tolist() == [False, True, False]


def test_least_squares_above_rate_1():
    assert sc.predict(sc.Sparse(0.3), sc.Gaussian(2), noise_var=0.1, lam=0).mse == approx(0.2)


def test_support_rates_match_a_solve(rng):
    A, x = sc.operators.dct(2**16, 2**15, rng=rng), sc.Sparse(0.1).sample(2**16, rng=rng)
    prediction = sc.predict(sc.Sparse(0.1), A, noise_var=0.01)
    kept = sc.solve(A, A @ x + 0.1 * rng.standard_normal(2**15), prediction.lam).x != 0
    measured = kept.mean(), kept[x != 0].mean(), np.mean(x[kept] == 0)
    predicted = prediction.support_fraction, prediction.detection_rate, prediction.false_discovery_rate
    assert measured == approx(predicted, abs=0.015)


def test_optimal_weights_beat_their_neighbours():
    signal, ensemble = sc.Blocks([sc.Sparse(0.3), sc.Sparse(0.03)]), sc.RowOrthogonal(0.4)
    weights = sc.optimal_weights(signal, ensemble, noise_var=0.01).weights
    best, *others = (
        sc.predict(signal, ensemble, noise_var=0.01, estimator=sc.L1(weights * [1, tilt])).mse
        for tilt in (1, 0.85, 1.15)
    )
    assert best < min(others)


def test_a_users_matrix_is_taken_at_its_own_scale(rng):
    own = sc.predict(sc.Sparse(0.1), 3 * sc.Geometric(0.5, 3).sample(400, rng=rng), noise_var=0.09)
    reference = sc.predict(sc.Sparse(0.1), sc.Geometric(0.5, 3), noise_var=0.01)
    assert (own.mse, own.lam) == approx((reference.mse, 9 * reference.lam), rel=0.02)


def test_a_matrix_outside_the_theory_is_refused():
    with pytest.raises(sc.NotCoveredError, match="simulate"):
        sc.predict(sc.Sparse(0.05), sc.operators.dct(256, rows=range(64)), noise_var=1e-3)


@pytest.mark.parametrize("kind", ["dct", "hadamard"])
def test_a_matrix_is_judged_together_with_the_basis(kind, ecg, rng):
    plain = getattr(sc.operators, kind)(1024, rows=rng.choice(1024, 400, replace=False))
    with pytest.raises(sc.NotCoveredError):
        sc.predict(sc.Empirical(ecg, "sym8"), plain, snr_db=30)
    for signal, A in [
        (sc.Sparse(0.1), plain),
        (sc.Empirical(ecg, "sym8"), getattr(sc.operators, kind)(1024, 400, rng=rng)),
    ]:
        run = sc.simulate(signal, A, snr_db=20, trials=8, rng=0)
        assert run.nmse_db == approx(run.prediction.nmse_db, abs=1.2)


@pytest.mark.parametrize("n", [200, 1000, 6000])
@pytest.mark.parametrize(("factor", "message"), [(0, "strength"), (-2, "repeats")])
def test_one_dead_or_repeated_column_is_refused(n, factor, message, rng):
    A = rng.standard_normal((100, n))
    sc.predict(sc.Sparse(0.001), A, snr_db=50, lam=0.01)
    A[:, 17] = factor * A[:, 123]
    with pytest.raises(sc.NotCoveredError, match=message):
        sc.predict(sc.Sparse(0.001), A, snr_db=50, lam=0.01)


def mixes(A, basis=None):
    synthesis = basis and sc.operators.basis(basis, A.shape[1])
    return mixing_fault(Resolvent(sc.operators.as_operator(A)), synthesis) is None


@pytest.mark.parametrize("n", [10, 64, 500])
@pytest.mark.parametrize("rate", [0.3, 0.9])
def test_random_matrices_are_seen_to_mix(n, rate, rng):
    m = round(rate * n)
    dense = [own.sample(n, rng=rng) for own in (sc.Gaussian(rate), sc.Gaussian(3), sc.Geometric(rate, 2))]
    fast = [own(n, m, rng=rng) for own in (sc.operators.dct, sc.operators.hadamard, sc.operators.fourier)]
    for A in [*dense, *fast, rng.random((m, n)) < 0.5, fast[1].toarray() > 0, np.eye(n)]:
        assert all(mixes(A, basis) for basis in (None, "dct", "haar"))


def test_structured_matrices_are_seen_not_to_mix(rng):
    eye = np.eye(256)
    assert not any(
        mixes(A)
        for A in (
            eye[::3], eye[5:], eye + 0.3 * np.eye(256, k=1), eye * np.geomspace(1, 5, 256),
            sc.operators.dct(256, rows=range(50)), rng.standard_normal((100, 256)) * np.geomspace(1, 4, 256),
        )
    )  # fmt: skip


def test_a_real_image_is_predicted_whatever_its_offset(photo, rng):
    prediction, shifted = (
        sc.predict(sc.Empirical(x, "db4"), sc.RowOrthogonal(0.375), snr_db=30) for x in (photo, photo + 1e4)
    )
    A, x = sc.operators.dct(4096, 1536, rng=rng), (photo - photo.mean()).ravel()
    y = A @ x + prediction.noise_var**0.5 * rng.standard_normal(1536)
    assert error_db(sc.solve(A, y, prediction.lam, basis="db4", shape=(64, 64)).x, x) == approx(
        prediction.nmse_db, abs=0.4
    )
    assert shifted.nmse_db == approx(prediction.nmse_db, abs=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sc.Sparse(1.5), "density is 1.5.*at most 1"),
        (lambda: sc.RowOrthogonal(1.2), "rate is 1.2"),
        (lambda: sc.Geometric(0.5, 0.9), "kappa is 0.9.*at least 1"),
        (lambda: sc.TOrthogonal(3).sample(100), "multiple"),
        (lambda: sc.Gaussian(0.5).sample(10**6), "GiB.*matrix-free"),
        (lambda: sc.predict(sc.Sparse(0.1), sc.Gaussian(0.5)), "exactly one of noise_var and snr_db"),
        (lambda: sc.predict(sc.Sparse(0.1), sc.Gaussian(0.5), noise_var=np.nan), "noise_var is nan"),
        (lambda: sc.predict(sc.Sparse([0.1, 0.2]), sc.Gaussian([0.3, 0.4, 0.5]), noise_var=0), "broadcast"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
