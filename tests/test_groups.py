"""Groups in the theory, against an outside formula and against simulation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from judges import error_db
from pytest import approx
from scipy.optimize import minimize_scalar
from scipy.stats import chi

import sparsecast as sc


@pytest.mark.parametrize(
    ("size", "rates"),
    [
        (2, [0.2786, 0.4564, 0.7088, 0.8004]),
        (4, [0.2448, 0.4184, 0.6797, 0.7785]),
        (10, [0.2178, 0.3879, 0.6574, 0.7622]),
    ],
)
def test_the_thresholds(size, rates):
    signal = sc.Sparse([0.1, 0.2, 0.4, 0.5], group=size)
    assert sc.critical_rate(signal, estimator=sc.GroupL1(size)) == approx(rates, abs=1e-4)


@settings(max_examples=4)
@given(st.floats(0.01, 0.9), st.integers(2, 40), st.booleans())
def test_any_threshold_is_the_dimension_of_the_descent_cone(density, size, is_complex):
    parts = size * (1 + is_complex)

    def dimension(k):
        return density * (parts + k * k) + (1 - density) * chi(parts).expect(lambda r: (r - k) ** 2, lb=k)

    least = minimize_scalar(dimension, bounds=(0, parts**0.5 + 4), options={"xatol": 1e-3}).fun / parts
    signal = sc.Sparse(density, complex=is_complex, group=size)
    assert sc.critical_rate(signal, estimator=sc.GroupL1(size)) == approx(least, abs=1e-5)


def test_a_pair_is_a_complex_number_and_l1_sees_no_groups():
    setting = {"ensemble": sc.Gaussian(0.4), "noise_var": 0.01}
    pairs, plain = sc.Sparse(0.15, group=2), sc.Sparse(0.15, complex=True)
    for ours, theirs in ((sc.GroupL1(2), "l1"), ("bayes", "bayes")):
        assert sc.predict(pairs, estimator=ours, **setting).mse == approx(
            sc.predict(plain, estimator=theirs, **setting).mse, rel=1e-5
        )
    assert sc.predict(pairs, **setting).mse == sc.predict(sc.Sparse(0.15), **setting).mse


@pytest.mark.parametrize("estimator", [sc.GroupL1(4), "bayes"], ids=["group l1", "bayes"])
def test_simulation_agrees(estimator):
    A = sc.operators.dct(4000, 1800, rng=0)
    found = sc.simulate(sc.Sparse(0.15, group=4), A, snr_db=20, estimator=estimator, trials=24, rng=0)
    assert found.nmse_db == approx(found.prediction.nmse_db, abs=0.4)


def test_a_plan_for_groups_saves_readings_holds_and_is_saved(tmp_path, rng):
    signal, goal = sc.Sparse(0.1, group=4), {"target_nmse_db": -20, "snr_db": 30}
    planned = sc.plan(signal, 512, estimator=sc.GroupL1(4), **goal)
    planned.save(tmp_path / "design.npz")
    design = sc.load(tmp_path / "design.npz")
    assert design.prediction.mse == approx(planned.prediction.mse)
    assert design.measurements < 0.85 * sc.plan(signal, 512, **goal).measurements
    errors = []
    for x in signal.draw(512, 40, rng):
        A = design.operator(rng)
        y = A @ x + design.noise_var**0.5 * rng.standard_normal(design.measurements)
        errors.append(error_db(design.solve(A, y).x, x))
    assert np.mean(np.array(errors) < -20) >= 0.8 and np.median(errors) > -27


def test_groups_that_do_not_fit_are_refused():
    setting = {"ensemble": sc.Gaussian(0.5), "snr_db": 20}
    with pytest.raises(ValueError, match="multiple of the signal's group"):
        sc.Sparse(0.1, group=4).sample(10)
    with pytest.raises(sc.NotCoveredError, match="those groups"):
        sc.predict(sc.Sparse(0.1, group=2), estimator=sc.GroupL1(4), **setting)
    with pytest.raises(sc.NotCoveredError, match="Gaussian non-zeros"):
        sc.predict(sc.Sparse(0.1, [1], group=4), estimator="bayes", **setting)


def test_the_command_takes_groups(run):
    found = run("predict --density 0.2 --group 4 --estimator group --critical-rate")
    assert found["critical_rate"] == approx(0.4184, abs=1e-4)
    assert run("plan --density 0.1 --group 4 --n 256 --estimator group")["estimator"] == "group l1"
    assert "give --group" in run("predict --density 0.2 --estimator group --critical-rate", 2)
