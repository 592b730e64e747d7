"""Quantisers and counts, in every verb."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from judges import error_db
from pytest import approx

import sparsecast as sc

pytestmark = pytest.mark.filterwarnings("ignore::sparsecast.TooFewReadingsWarning")
SIGNS = sc.Quantiser([0.0])


def at_best_scale(estimate, x):
    return estimate * max(np.vdot(estimate, x).real, 0) / np.vdot(estimate, estimate).real


@given(st.floats(-30, 30), st.floats(-4, 1.5), st.sampled_from(["inner", "lowest", "highest"]))
def test_a_bins_posterior_is_the_truncated_normal(start, decades, which):
    edges = start, start + 10**decades
    low, high = {"inner": edges, "lowest": (-np.inf, start), "highest": (edges[1], np.inf)}[which]
    y = np.array([start - 1 if which == "lowest" else low])
    # By quadrature: SciPy's own moments cancel in a narrow bin.
    nearest = np.clip(0, low, high)
    reach = 12 / max(abs(nearest) / 2, 1)
    grid = np.linspace(max(low, nearest - reach), min(high, nearest + reach), 40_001)
    density = np.exp((nearest**2 - grid**2) / 2)
    density /= np.trapezoid(density, grid)
    expected = np.trapezoid(grid * density, grid)
    spread = np.trapezoid((grid - expected) ** 2 * density, grid)
    mean, variance = sc.Quantiser(edges).posterior(y, np.zeros(1), np.ones(1))
    assert mean[0] == approx(expected, abs=1e-3 * spread**0.5) and variance[0] == approx(spread, rel=1e-2)


@given(st.lists(st.integers(-50, 50), min_size=1, max_size=9, unique=True), st.integers(0, 99))
def test_a_recorded_value_lies_in_its_readings_bin(edges, seed):
    edges, z = np.sort(edges) / 10, np.random.default_rng(seed).normal(0, 3, (50, 2)) @ [1, 1j]
    y = sc.Quantiser(edges).read(z)
    for part in (np.real, np.imag):
        assert np.array_equal(np.digitize(part(y), edges), np.digitize(part(z), edges))


def test_bits_have_the_steps_of_maxs_table():
    steps = [np.diff(sc.Bits(bits).ranged(0, 1).edges).mean() for bits in (2, 3, 4, 5)]
    assert steps == approx([0.9957, 0.5860, 0.3352, 0.1881], abs=1e-4)


def test_the_error_from_signs_is_the_published_one():
    found = sc.predict(sc.Sparse(0.125), sc.Gaussian([1, 2, 3, 6]), readout=SIGNS)
    assert found.nmse_db == approx([-9.21, -16.50, -20.97, -28.36], abs=0.01)


def test_signs_of_a_binary_signal_have_the_perceptrons_thresholds():
    """Recovery is possible from a rate of 1.245, and message passing reaches it at 1.493."""
    found = sc.predict(sc.Sparse(1, [-1, 1]), sc.Gaussian([1.235, 1.255, 1.483, 1.503]), readout=SIGNS)
    assert list(found.optimal_mse == 0) == [False, True, True, True]
    assert list(found.mse == 0) == [False, False, False, True]


@pytest.mark.parametrize("ensemble", [sc.RowOrthogonal(0.5), sc.Gaussian(0.5, complex=True)])
def test_a_fine_quantiser_adds_a_twelfth_of_its_squared_step(ensemble):
    signal, fine = sc.Sparse(0.1, complex=ensemble.complex), sc.Quantiser.uniform(13, -8, 8)
    distortion = (1 + ensemble.complex) * (16 / 2**13) ** 2 / 12
    found = sc.predict(signal, ensemble, noise_var=4e-6, readout=fine)
    plain = sc.predict(signal, ensemble, noise_var=4e-6 + distortion, estimator="bayes")
    assert found.mse == approx(plain.mse, rel=1e-3) and found.noise_var == approx(4e-6)


@pytest.mark.parametrize("readout, snr_db", [(SIGNS, None), (sc.Bits(2), 15), (sc.Bits(4), None)])
def test_simulation_agrees_with_the_theory(readout, snr_db):
    A = 3 * sc.operators.dct(2000, 1400, rng=0)
    run = sc.simulate(sc.Sparse(0.1), A, snr_db=snr_db, readout=readout, trials=12, rng=0)
    assert run.nmse_db == approx(run.prediction.nmse_db, abs=0.7)


def test_counts_through_an_ensemble_are_those_through_masks(rng):
    signal, readout = sc.Sparse(0.2, [1, 2, 3]), sc.Poisson(5)
    run = sc.simulate(signal, sc.Rademacher(0.6), 500, readout=readout, trials=40, rng=0)
    masks = sc.predict(signal, 1.0 * (rng.random((300, 500)) < 0.5), readout=readout)
    assert [run.nmse_db, masks.nmse_db] == approx([run.prediction.nmse_db] * 2, abs=0.6)


def test_the_theory_refuses_what_it_does_not_cover(rng, ecg):
    signal, light, masks = sc.Sparse(0.1), sc.Sparse(0.05, [1]), rng.random((100, 200))
    for cause, arguments, options in [
        ("share a mean", (signal, 1.0 * (masks < 0.5)), {}),
        ("few entries", (signal, np.eye(64)), {}),
        ("Bayes", (signal, sc.Gaussian(1)), {"estimator": "l1"}),
        ("examples", (sc.Empirical(ecg), sc.Gaussian(1)), {}),
        ("same light", (light, 1.0 * (masks < 0.2)), {"readout": "poisson"}),
    ]:
        with pytest.raises(sc.NotCoveredError, match=cause):
            sc.predict(*arguments, **{"readout": SIGNS} | options)


@pytest.mark.parametrize("bits", [1, 3])
def test_recovery_nears_the_bayes_limit(bits, rng):
    signal, A = sc.Sparse(0.1), sc.operators.dct(4000, 3000, rng=rng)
    x, quantiser = signal.sample(4000, rng=rng), sc.Bits(bits).ranged(0, 0.1 * 4 / 3)
    x *= (0.1 / np.mean(x**2)) ** 0.5
    found = sc.recover(A, quantiser.read(A @ x), readout=quantiser, basis="identity")
    reached = error_db(at_best_scale(found.x, x) if bits == 1 else found.x, x)
    assert reached < sc.predict(signal, A, readout=quantiser).nmse_db + 1
    assert found.nmse_db == approx(reached, abs=1.5)


def test_any_value_in_a_bin_will_do_and_the_noise_before_it_is_learned(rng):
    A, x = sc.operators.fourier(1000, 500, rng=rng), sc.Sparse(0.1, complex=True).sample(1000, rng=rng)
    quantiser, z = sc.Quantiser.uniform(6, -1, 1), A @ x + 0.05 * rng.standard_normal((500, 2)) @ [1, 1j]
    found, again = (sc.recover(A, y, readout=quantiser, basis="identity") for y in (quantiser.read(z), z))
    assert found.x == approx(again.x, abs=1e-6) and found.noise_var == approx(0.005, rel=0.3)


def test_an_ecg_through_masks_and_two_bits(ecg, rng):
    A, x = 1.0 * (rng.random((400, 512)) < 0.5), ecg[:512]
    quantiser = sc.Bits(2).suited_to(A @ x, 0)
    found = sc.recover(A, quantiser.read(A @ x), readout=quantiser)
    assert error_db(found.x, x) < -11 and found.nmse_db == approx(error_db(found.x, x), abs=3)


def test_a_distortion_that_no_prior_removes_is_counted(photo):
    quantiser = sc.Quantiser.uniform(3, -16, 240)
    y = quantiser.read(photo.ravel())
    found = sc.recover(scipy.sparse.eye(y.size), y, shape=photo.shape, readout=quantiser)
    assert found.nmse_db == approx(error_db(found.x, photo), abs=2.5)


def test_a_saturated_mean_is_declared_unmeasured(ecg):
    A, x = sc.operators.dct((256,), mask=np.arange(256) < 220), ecg[:256] + 500
    wide, narrow = (sc.Quantiser.uniform(12, -reach, reach) for reach in (9000, 4000))
    kept, lost = (sc.recover(A, own.read(A @ x), readout=own, basis="dct") for own in (wide, narrow))
    assert kept.mean_is_measured and not lost.mean_is_measured
    assert error_db(lost.x - lost.x.mean(), x - x.mean()) < error_db(kept.x, x) + 1


def test_signs_of_a_picture_on_a_bright_ground(photo):
    A, x = sc.operators.hadamard(4096, 4096, rng=0), photo + 100
    found = sc.recover(A, np.sign(A @ x.ravel()), shape=x.shape, readout=SIGNS)
    assert error_db(at_best_scale(found.x, x), x) < -8


def test_few_photons_are_better_taken_as_counts(photo, rng):
    A, x = scipy.sparse.eye(photo.size), photo * 5 / photo.mean()
    y = rng.poisson(x.ravel())
    found, gaussian = (
        sc.recover(A, y, shape=x.shape, **options) for options in ({"readout": "poisson"}, {"noise_var": 5})
    )
    assert error_db(found.x, x) < error_db(gaussian.x, x) - 1
    assert found.nmse_db == approx(error_db(found.x, x), abs=2)


def test_a_batch_may_have_a_blank_signal_and_masked_readings(rng):
    A, x = sc.Gaussian(1.0).sample(300, rng=rng), sc.Sparse(0.05).sample(300, rng=rng)
    quantiser = sc.Quantiser([-np.inf, -0.3, -0.1, 0.1, 0.3, np.inf])
    y = quantiser.read(A @ np.c_[x, 0 * x])
    y[:20] = np.nan
    found = sc.recover(A, np.ma.masked_invalid(y), readout=quantiser, basis="identity")
    assert error_db(found.x[:, 0], x) < -18 and np.abs(found.x[:, 1]).max() < 0.1


@pytest.mark.parametrize(
    "cause, call",
    [
        ("out of order", lambda A, y: sc.Quantiser([0, 2, 1])),
        ("out of order", lambda A, y: sc.Quantiser([1, 1])),
        ("finite", lambda A, y: sc.Quantiser([0, np.nan])),
        ("cannot be negative", lambda A, y: sc.recover(A, np.round(9 * y), readout="poisson")),
        ("whole numbers", lambda A, y: sc.recover(A, y**2, readout="poisson")),
        ("every reading is masked", lambda A, y: sc.recover(A, np.ma.masked_all(40), readout=SIGNS)),
        ("same bin", lambda A, y: sc.recover(A, y**2, readout=SIGNS)),
        ("no range", lambda A, y: sc.recover(A, y, readout=sc.Bits(2))),
        ("must be 'poisson'", lambda A, y: sc.recover(A, y, readout="photons")),
        ("own noise", lambda A, y: sc.predict(sc.Sparse(0.1, [1]), A, snr_db=9, readout="poisson")),
        ("non-negative", lambda A, y: sc.predict(sc.Sparse(0.1), sc.Gaussian(1), readout="poisson")),
        ("not negative", lambda A, y: sc.simulate(sc.Sparse(0.1, [1]), A, readout="poisson")),
        ("rules out exact", lambda A, y: sc.plan(sc.Sparse(0.1), 64, readout=SIGNS)),
        ("masks", lambda A, y: sc.plan(y**2, measurements=9, readout="poisson", patterns="binary")),
    ],
)
def test_bad_input_names_its_cause(cause, call, system):
    with pytest.raises(ValueError, match=cause):
        call(system[0], system[2])


@pytest.fixture
def few_trials(monkeypatch):
    monkeypatch.setattr("sparsecast.planning.calibration._MOST_DRAWS", 5)


def test_a_plan_for_signs_may_take_more_readings_than_entries(few_trials, rng, tmp_path):
    signal = sc.Sparse(0.2)
    design = sc.plan(signal, 640, target_nmse_db=-12, readout=sc.Bits(1), confidence=0.5)
    theory = sc.predict(signal, design.ensemble, readout=SIGNS)
    assert design.measurements > 640 and theory.nmse_db == approx(-13, abs=1.5)
    design.save(tmp_path / "design.npz")
    loaded, x = sc.load(tmp_path / "design.npz"), signal.sample(640, rng=rng)
    A = loaded.operator(rng)
    assert error_db(at_best_scale(loaded.solve(A, np.sign(A @ x)).x, x), x) < -10


@pytest.mark.parametrize("readout", ["--bits 3 --patterns binary", "--exposure 40 --background 2"])
def test_the_command_keeps_a_designs_readout(readout, few_trials, run, rng):
    np.save("x.npy", sc.Sparse(0.05, [1, 2, 3]).sample(512, rng=rng))
    planned = run(f"plan --density 0.05 --nonzero 1,2,3 --n 512 --measurements 256 {readout} --out d.npz")
    run("measure d.npz x.npy --out y.csv")
    found = run("recover d.npz y.csv --truth x.npy")
    assert found["nmse_db"] < -15 and planned["mean_nmse_db"] < -15
    assert found["method"].endswith("8 bins" if "bits" in readout else "counts")


def test_the_command_sweeps_over_bits(run):
    rows = run("predict --density 0.125 --rate 1,2 --bits 1,3")
    assert [row["nmse_db"] for row in rows[:2]] == approx([-9.21, -16.50], abs=0.01)
    assert rows[3]["mse"] == approx(sc.predict(sc.Sparse(0.125), sc.Gaussian(2), readout=sc.Bits(3)).mse)
    assert "out of order" in run("predict --density 0.1 --rate 1 --readout 1,0", status=2)
