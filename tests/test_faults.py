"""`recover` through a faulty instrument, against the same readings without the fault."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from pytest import approx

import sparsecast as sc
from sparsecast.planning.schedule import Schedule
from sparsecast.recovery.faults import Search
from sparsecast.sklearn import SparseRecovery


def error_db(estimate, x):
    return 10 * np.log10(np.mean(np.abs(estimate.reshape(x.shape) - x) ** 2) / x.var())


def spoilt(y, rows, values):
    y = y.copy()
    y[rows] = values
    return y


def time(y):
    return np.linspace(0, 1, len(y))


WILD = np.arange(7, 900, 60)
FAULTS = {
    "drift": lambda y: y * (1 + 0.02 * time(y)),
    "curved drift": lambda y: y + 0.02 * y.mean() * np.sin(5 * time(y)),
    "dropped": lambda y: spoilt(y, 123, 0),
    "wild": lambda y: spoilt(y, WILD, y[WILD] * (1 + 0.2 * (-1) ** np.arange(WILD.size))),
    "clipped": lambda y: np.minimum(y, np.quantile(y, 0.97)),
    "dark": lambda y: y + 0.05 * y.mean(),
}


@pytest.fixture(scope="module", params=["random", "multilevel"])
def masks(request, photo):
    """An operator, its clean readings, and their error."""
    options = {"estimator": "recover" if request.param == "multilevel" else "l1"}  # the quicker to plan
    design = sc.plan(photo, measurements=900, snr_db=30, patterns="masks", sampling=request.param, **options)
    A = design.operator()
    y = A @ photo.ravel() + design.noise_var**0.5 * np.random.default_rng(0).standard_normal(900)
    r = sc.recover(A, y, shape=photo.shape, basis="local")
    assert not r.faults and "faults=none" in repr(r)
    return A, y, error_db(r.x, photo)


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_and_costs_under_a_decibel(name, masks, photo):
    A, clean, clean_db = masks
    y = FAULTS[name](clean)
    r = sc.recover(A, y, shape=photo.shape, basis="local")
    assert error_db(r.x, photo) < clean_db + 1 and r.nmse_db == approx(error_db(r.x, photo), abs=3)
    found = r.faults
    assert (found.drift is not None) == ("drift" in name)
    if name == "drift":
        assert found.drift.gain == approx(1 + 0.02 * time(y), abs=2e-3) and not found.drift.offset.any()
    elif name == "curved drift":
        assert found.drift.offset == approx(y - clean, abs=3e-3 * y.mean())
    elif name == "dark":
        assert found.dark_level == approx(0.05 * clean.mean(), rel=0.02)
    else:
        assert (
            found.distrusted.tolist() == getattr(found, name).tolist() == np.flatnonzero(y != clean).tolist()
        )
        assert found.clipping_level == (y.max() if name == "clipped" else None)


def test_all_faults_together_in_a_run_that_stopped_early(masks, photo):
    A, clean, _ = masks
    y, late = clean, np.arange(900) >= 820
    for name in ("drift", "dark", "wild", "clipped", "dropped"):
        y = FAULTS[name](y)
    r, ideal = (
        sc.recover(A, np.ma.array(own, mask=late), shape=(64, 64), basis="local") for own in (y, clean)
    )
    assert error_db(r.x, photo) < error_db(ideal.x, photo) + 2 and r.faults.dropped.tolist() == [123]
    assert np.array_equal(np.isnan(r.residuals), late)
    marked = {line.get_label(): line.get_xdata() for line in sc.plots.residuals(r, Figure().subplots()).lines}
    assert np.array_equal(marked["wild"], r.faults.wild) and sum(map(len, marked.values())) == 820


def test_a_drift_through_the_sorted_masks_of_an_old_design(photo, rng):
    A = Schedule.scrambled("hadamard", 4096, 1539, 1, True, False, 0).operator(1)
    clean = A @ photo.ravel() + 150 * rng.standard_normal(1539)
    y = FAULTS["dark"](FAULTS["drift"](clean))
    ours, blind, ideal = (
        error_db(sc.recover(A, own, shape=photo.shape, basis="local", faults=looks).x, photo)
        for own, looks in ((y, True), (y, False), (clean, False))
    )
    assert ours < ideal + 1 < blind - 10


@settings(max_examples=5)
@given(
    st.integers(0, 999), st.sampled_from([1e-9, 1, 1e9]), st.sampled_from([1, 1j]), st.sampled_from([1, 2])
)
def test_wild_readings_are_found_in_any_units_and_field(seed, unit, phase, count):
    rng = np.random.default_rng(seed)
    A, x = rng.standard_normal((150, 300)) * phase, np.zeros((300, count))
    x[rng.choice(300, 12, replace=False)] = rng.standard_normal((12, count))
    y, rows = A @ x + 0.03 * phase * rng.standard_normal((150, count)), np.sort(rng.choice(149, 3, False)) + 1
    y[rows, -1] += [4, -30, 300]
    r = sc.recover(A, np.ma.array(y * unit, mask=np.indices(y.shape)[0] == 0), basis="identity", real=True)
    assert set(rows) <= set(r.faults.wild) and r.faults.distrusted.size <= 5 and error_db(r.x / unit, x) < -30


def test_a_large_batch_keeps_its_rows(rng):
    A, x = rng.standard_normal((120, 240)), sc.Sparse(0.05).sample(240 * 12, rng=rng).reshape(240, 12)
    y = A @ x + 0.05 * rng.standard_normal((120, 12))
    clipped = np.minimum(y, np.quantile(y, 0.97))
    r, ideal = sc.recover(A, clipped, basis="identity"), sc.recover(A, y, basis="identity")
    assert r.faults.clipping_level == clipped.max() and error_db(r.x, x) < error_db(ideal.x, x) + 1.5


@pytest.mark.filterwarnings("ignore:the readings are too few")
def test_signal_is_not_taken_for_a_fault(photo, rng, monkeypatch):
    attempts, recovered = [], Search.recovered
    monkeypatch.setattr(Search, "recovered", lambda *own: attempts.append(own) or recovered(*own))
    small, spikes, bits = photo[::2, ::2], np.zeros(300), 1.0 * (rng.random((120, 300)) < 0.5)
    spikes[[0, 1, 70]] = 1
    low = sc.operators.dct((32, 32), mask=np.hypot(*np.indices((32, 32))) < 20)
    cases = [
        (low, small, 1, "local"),  # large readings of low frequencies, in sorted order
        (sc.operators.dct((300,), mask=np.arange(300) < 150), np.cos(np.arange(300.0)), 0.01, "dct"),
        (sc.operators.sampling(rng.random(300) < 2), spikes + np.linspace(0, 0.3, 300), 0.01, "local"),
        (sc.operators.hadamard(300, 120, rng=0), spikes, 0.001, "identity"),
        (bits, spikes, 0, "identity"),  # exact ties, and exact zeros
    ]
    for A, x, deviation, basis in cases:
        y = A @ x.ravel() + deviation * rng.standard_normal(A.shape[0])
        r, plain = (sc.recover(A, y, basis=basis, faults=looks) for looks in (True, False))
        assert not r.faults and np.array_equal(r.x, plain.x)
    assert len(attempts) == 2 * len(cases) + 1  # the sampled spikes are put to the test


ROW, COLUMN = np.indices((64, 64))
TARGETS = {
    "chequerboard": 255.0 * ((ROW // 8 + COLUMN // 8) % 2),
    "grating": 128 + 100 * np.cos(0.82 * COLUMN + 1),
    "disc": 255.0 * (np.hypot(ROW - 31.5, COLUMN - 31.5) < 21),
}


@pytest.mark.filterwarnings("ignore:the readings are too few")
@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize("patterns", ["any", "masks"])
def test_the_peaks_of_a_test_target_are_not_wild_readings(name, patterns, photo, rng):
    design = sc.plan(photo, measurements=500, snr_db=30, patterns=patterns, sampling="multilevel")
    A = design.operator()
    y = A @ TARGETS[name].ravel() + design.noise_var**0.5 * rng.standard_normal(500)
    assert not sc.recover(A, y, shape=(64, 64), basis="local").faults


def test_a_dark_level_too_faint_to_stand_out_from_the_noise_that_it_feigns(masks, photo):
    A, clean, clean_db = masks
    r = sc.recover(A, clean + 0.01 * clean.mean(), shape=photo.shape, basis="local")
    assert r.faults.dark_level == approx(0.01 * clean.mean(), rel=0.1) and r.nmse_db == approx(
        clean_db, abs=3
    )


def test_dark_readings_that_agree_on_a_rounding_error_show_no_level(masks, photo):
    A, clean, _ = masks
    y = spoilt(clean, A @ np.ones(photo.size) == 0, 1e-13)
    assert not sc.recover(A, y, shape=photo.shape, basis="local").faults


def test_a_wild_reading_that_may_be_signal_counts_in_the_error_figure(photo, rng):
    design = sc.plan(photo, measurements=900, snr_db=30, sampling="multilevel")
    A = design.operator()
    y = A @ photo.ravel() + design.noise_var**0.5 * rng.standard_normal(900)
    single = np.flatnonzero(np.bincount(design.indices)[design.indices] == 1)
    strong = single[np.argsort(-np.abs(y[single]))[4]]
    size = 3 * y[strong]
    y[WILD] += size * (-1) ** np.arange(WILD.size)
    sound, doubtful = (
        sc.recover(A, own, shape=photo.shape, basis="local")
        for own in (y, spoilt(y, strong, y[strong] + size))
    )
    assert strong not in doubtful.faults.wild and doubtful.nmse_db > sound.nmse_db + 3


def test_an_offset_that_settles_quickly_beside_a_faint_picture(masks, photo):
    A, clean, clean_db = masks
    faint = 0.05 * clean + A @ np.full(photo.size, 200.0)
    y = faint - 0.035 * faint.mean() * (1 - np.exp(-time(faint) / 0.1))
    assert error_db(sc.recover(A, y, shape=photo.shape, basis="local").x, 0.05 * photo + 200) < clean_db + 1


@pytest.mark.filterwarnings("ignore:the readings are too few")
def test_the_regressor_looks_only_if_asked(rng):
    X = rng.standard_normal((100, 20))
    y = spoilt(X[:, 3] + 0.01 * rng.standard_normal(100), 5, 40)
    assert not SparseRecovery().fit(X, y).recovery_.faults
    assert SparseRecovery(faults=True, fit_intercept=False).fit(X, y).recovery_.faults.wild.tolist() == [5]


def test_a_design_solves_masked_readings_and_messages_say_how(rng):
    design = sc.plan(sc.Sparse(0.05), 128, patterns="masks")
    A, x = design.operator(), np.zeros(128)
    x[[3, 50]] = 1.5, 2
    y = spoilt(A @ x, [1, 7], np.nan)
    assert design.solve(A, np.ma.masked_invalid(y)).x == approx(x, abs=1e-3)
    with pytest.raises(ValueError, match="masked_invalid"):
        design.solve(A, y)
    with pytest.raises(ValueError, match="stopped early"):
        sc.recover(A, y[8:])


def test_the_command_reports_and_draws_faults(run, rng):
    A, x = rng.standard_normal((200, 300)), sc.Sparse(0.05).sample(300, rng=rng)
    y = (A @ x + 0.01 * rng.standard_normal(200)) * np.linspace(1, 1.1, 200)
    np.save("A.npy", A)
    np.save("y.npy", spoilt(y, [2, 3, 90], [np.nan, np.nan, 99])[:180])
    assert "add --missing" in run("recover A.npy y.npy", status=2)
    found = run("recover A.npy y.npy --missing --residuals r.png")["faults"]
    assert found["wild"] == [90] and found["drift"]["gain"][179] == approx(1.09, abs=0.01)
    assert "1 wild reading" in found["summary"] and Path("r.png").stat().st_size > 10_000
    assert run("recover A.npy y.npy --missing --no-faults")["faults"]["summary"] == "none"


def sparse_readings(A, rng):
    x = sc.Sparse(0.2).sample(A.shape[1], rng=rng)
    return x, A @ x + 0.003 * rng.standard_normal(A.shape[0])


@pytest.mark.parametrize(
    ("kind", "level", "drift"),
    [("dct", 0.02, 0), ("dct", 3, 0), ("dct", 0, 0.1), ("hadamard", 3, 0)],
)
def test_a_dark_level_is_not_taken_for_spikes(kind, level, drift):
    A = getattr(sc.operators, kind)(1200, 660, rng=0)
    x, y = sparse_readings(A, np.random.default_rng(1))
    clean, r = (sc.recover(A, own, basis="identity") for own in (y, y + level + drift * time(y)))
    assert error_db(r.x, x) < error_db(clean.x, x) + 3
    assert r.faults.dark_level == (approx(level, abs=0.005) if level else None) and not r.faults.wild.size


@pytest.mark.parametrize("kind", ["dct", "hadamard", "fourier"])
def test_spikes_that_read_like_a_dark_level_stay(kind):
    A, rng = getattr(sc.operators, kind)(512, 280, rng=0), np.random.default_rng(2)
    x = sc.Sparse(0.1).sample(512, rng=rng)
    x[np.argsort(-np.abs(A.H @ np.ones(280)))[:2]] = 1.5, -1
    r = sc.recover(A, A @ x + 0.003 * rng.standard_normal(280), basis="identity")
    assert not r.faults and error_db(r.x, x) < -40


def test_a_constant_column_is_an_intercept_unless_it_is_one_of_a_random_transform(rng):
    fast = sc.operators.hadamard(512, 280, rng=0)
    y = sparse_readings(fast, rng)[1]
    assert sc.recover(fast, y + 3, basis="identity").faults.dark_level == approx(3, abs=0.1)
    assert not sc.recover(fast.toarray(), y + 3, basis="identity").faults


@pytest.mark.parametrize("errors", [[1.0], [8.0, -10.0, 7.0]])
def test_wild_samples_among_tones_are_left_out(errors):
    rng, rows = np.random.default_rng(0), [12, 37, 70][: len(errors)]
    x = np.cos(np.outer([0.4, 1.3, 2.2], np.arange(256)) + 1).sum(axis=0)
    A = sc.operators.sampling(rng.permutation(256) < 100)
    y = A @ x + 0.01 * rng.standard_normal(100)
    r = sc.recover(A, spoilt(y, rows, y[rows] + errors), basis="lines")
    assert r.faults.wild.tolist() == rows and error_db(r.x, x) < -45
