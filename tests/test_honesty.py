"""`recover` on operators that are nothing like a random matrix: its error, and what it says of its error."""

import warnings

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st
from judges import error_db, noisy
from pytest import approx
from scipy.integrate import solve_ivp
from sklearn.linear_model import LassoCV
from sklearn.preprocessing import PolynomialFeatures

import sparsecast as sc
from sparsecast.sklearn import SparseRecovery

pytestmark = pytest.mark.filterwarnings("ignore::sparsecast.TooFewReadingsWarning")


def optimism(found, x):
    return error_db(found.x, x) - found.nmse_db


def coverage(found, x):
    low, high = found.interval(0.95)
    return np.mean((low <= x) & (x <= high))


def spikes(n, count, rng):
    x = np.zeros(n)
    x[rng.choice(n, count, replace=False)] = rng.choice([-1, 1], count) * rng.uniform(0.5, 2, count)
    return x


def gaussian_blur(n, width):
    return np.exp(-(np.subtract.outer(np.arange(n), np.arange(n)) ** 2) / (2 * width**2))


@pytest.mark.parametrize(("A", "deviation"), [(scipy.linalg.hadamard(1024) / 32, 3), (np.eye(1024), 5)])
def test_complete_readings_are_denoised_and_not_taken_for_exact(A, deviation, ecg, rng):
    y = A @ ecg + deviation * rng.standard_normal(1024)
    found = sc.recover(A, y)
    assert error_db(found.x, ecg) < error_db(A.T @ y, ecg) - 2
    assert abs(optimism(found, ecg)) < 2 and coverage(found, ecg) > 0.9


def lorenz_library(degree, rng):
    def flow(_, p):
        return 10 * (p[1] - p[0]), 28 * p[0] - p[1] - p[0] * p[2], p[0] * p[1] - 8 / 3 * p[2]

    orbit = solve_ivp(flow, (0, 10), (-8, 8, 27), t_eval=np.linspace(0, 10, 1000), rtol=1e-8).y.T
    monomials = PolynomialFeatures(degree).fit(orbit)
    terms = {"x0": 28, "x1": -1, "x0 x2": -1}
    x = np.array([terms.get(name, 0.0) for name in monomials.get_feature_names_out()])
    A = monomials.transform(orbit)
    return A, x, A @ x + 0.1 * rng.standard_normal(1000)


@pytest.mark.parametrize("degree", [3, 5])
def test_the_lorenz_equation_is_found_in_a_library_of_monomials(degree, rng):
    A, x, y = lorenz_library(degree, rng)
    found = sc.recover(A, y)
    assert error_db(found.x, x) < -50 and optimism(found, x) < 3
    assert error_db(sc.solve(A, y, "auto").x, x) < -45


def test_wide_correlated_features_are_predicted_as_well_as_by_lasso_cv():
    errors = []
    for rng in map(np.random.default_rng, range(4)):
        # Like gene expression: two classes, a few shared factors, and log-normal levels.
        y = 1.0 * (rng.random(238) < 0.35)
        factors = np.c_[1.5 * y, rng.standard_normal((238, 3))] @ rng.standard_normal((4, 1500))
        X = np.exp(
            0.4 * (factors + 0.7 * rng.standard_normal((238, 1500))) + 5 + 1.5 * rng.standard_normal(1500)
        )
        models = SparseRecovery(), LassoCV(alphas=30, tol=1e-2)
        errors.append([1 - model.fit(X[:38], y[:38]).score(X[38:], y[38:]) for model in models])
    ours, theirs = np.mean(errors, axis=0)
    assert ours < theirs


def test_tones_between_the_bins(rng):
    claims = []
    for _ in range(4):
        frequency, phase = rng.random((2, 3, 1))
        x = np.cos(np.pi * frequency * np.arange(256) + 7 * phase).sum(axis=0)
        A = rng.standard_normal((110, 256))
        claims.append(optimism(sc.recover(A, noisy(A @ x, 40, rng)), x))
    assert max(claims) < 3 and np.median(claims) > -3


def test_tiny_problems_get_wide_intervals(rng):
    outcomes = []
    for _ in range(16):
        A, x = rng.standard_normal((6, 10)), spikes(10, rng.integers(2, 5), rng)
        found = sc.recover(A, noisy(A @ x, 30, rng))
        outcomes.append([optimism(found, x) > 3, coverage(found, x)])
    overclaims, covered = np.mean(outcomes, axis=0)
    assert overclaims <= 1 / 16 and covered > 0.9


def test_blurred_spikes_come_back_as_spikes(rng):
    A, x = gaussian_blur(256, 3), np.abs(spikes(256, 8, rng))
    found = sc.recover(A, noisy(A @ x, 40, rng))
    assert error_db(found.x, x) < -45 and optimism(found, x) < 3 and coverage(found, x) > 0.9


@pytest.mark.parametrize("kind", ["blur", "pixels", "lowest"])
def test_what_the_operator_is_blind_to_counts_as_error(kind, photo, rng):
    x, cosines = (
        photo.reshape(32, 2, 32, 2).mean(axis=(1, 3)),
        scipy.fft.dct(np.eye(32), axis=0, norm="ortho"),
    )
    A = {
        "blur": np.kron(*[gaussian_blur(32, 1.5)] * 2),
        "pixels": np.eye(1024)[rng.random(1024) < 0.4],
        "lowest": np.kron(cosines, cosines)[:300],
    }[kind]
    claims = []
    for image in (x, x.T[::-1]):
        y = A @ image.ravel() + 0.01 * np.std(A @ (image - x.mean()).ravel()) * rng.standard_normal(len(A))
        claims.append(optimism(sc.recover(A, y, shape=x.shape), image))
    assert abs(np.mean(claims)) < 3


def test_left_out_spokes_do_not_leak_through_their_conjugates(photo, rng):
    mask, radii = np.zeros((64, 64), bool), np.linspace(-31, 31, 250)
    for angle in np.arange(11) * np.pi / 11:
        mask[tuple(np.rint(radii * own(angle)).astype(int) for own in (np.cos, np.sin))] = True
    A = sc.operators.fourier((64, 64), mask=np.fft.fftshift(mask))
    y = A @ photo.ravel()
    found = sc.recover(A, y + 0.5 * rng.standard_normal((len(y), 2)) @ [1, 1j], shape=(64, 64), real=True)
    relative_db = 20 * np.log10(np.linalg.norm(found.x - photo) / np.linalg.norm(photo))
    assert mask.mean() == approx(0.2, abs=0.02) and relative_db < -22 and optimism(found, photo) < 3


def nmr_columns(grid, rng, count=96):
    """Decaying lines in a third of the columns, at 64 of 256 times, as spectra on a grid."""
    times = np.r_[0, np.sort(rng.choice(np.arange(1, 256), 63, replace=False))]
    frequency, size = rng.random((2, 3, 1, count))
    clock = np.arange(256)[:, None]
    signals = np.sum((0.3 + size) * np.exp(2j * np.pi * frequency * clock - clock / 80), axis=0)
    signals[:, count // 3 :] = 0
    synthesis = np.exp(2j * np.pi * clock * np.arange(grid) / grid) / grid**0.5
    readings = signals[times] + 0.01 * rng.standard_normal((64, count, 2)) @ [1, 1j]
    return sc.recover(synthesis[times], readings), synthesis, signals


def test_each_column_of_a_batch_has_its_own_figure_and_a_finer_grid_loses_nothing():
    found, synthesis, signals = nmr_columns(256, np.random.default_rng(0))
    errors = np.mean(np.abs(synthesis @ found.x - signals) ** 2, axis=0)
    assert abs(np.median(10 * np.log10(found.mse[:32] / errors[:32]))) < 3
    assert np.median(found.mse[32:]) < 0.1 * np.median(found.mse[:32])
    finer, synthesis, _ = nmr_columns(512, np.random.default_rng(0))
    assert np.mean(np.abs(synthesis @ finer.x - signals) ** 2) < 1.05 * errors.mean()


def test_flat_tiles_of_a_good_picture_raise_no_warning(photo, rng):
    tiles = photo.reshape(4, 16, 4, 16).transpose(1, 3, 0, 2).reshape(256, 16).copy()
    tiles[:, :10] = rng.uniform(0, 255, 10) + rng.standard_normal((256, 10))
    A = np.linalg.qr(rng.standard_normal((256, 100)))[0].T
    with warnings.catch_warnings(action="error"):
        found = sc.recover(A, A @ tiles + rng.standard_normal((100, 16)), shape=(16, 16))
    assert np.all(found.nmse_db[:10] > -10) and not found.too_few_readings[:10].any()


def test_rows_that_sum_to_zero_leave_the_mean_unmeasured(ecg, rng):
    A = rng.standard_normal((400, 1024))
    assert sc.recover(A, noisy(A @ ecg, 40, rng), basis="sym8").mean_is_measured
    A -= A.mean(axis=1, keepdims=True)
    found = sc.recover(A, noisy(A @ (ecg + 500), 40, rng))
    assert not found.mean_is_measured and "mean is unmeasured" in found.method
    assert error_db(found.x - found.x.mean(), ecg - ecg.mean()) == approx(found.nmse_db, abs=3)


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.integers(10, 40), st.floats(1.5, 3), st.floats(10, 60))
def test_a_tall_system_is_never_far_behind_least_squares(seed, n, rate, snr_db):
    rng = np.random.default_rng(seed)
    A, x = rng.standard_normal((round(rate * n), n)) * np.exp(rng.standard_normal(n)), rng.standard_normal(n)
    y = noisy(A @ x, snr_db, rng)
    assert error_db(sc.recover(A, y).x, x) < error_db(np.linalg.lstsq(A, y)[0], x) + 3


def test_auto_lets_ridge_win_unless_a_penalty_is_named(rng):
    A, x = rng.standard_normal((150, 100)), rng.standard_normal(100)
    y = noisy(A @ x, 8, rng)
    free, lasso = sc.solve(A, y, "auto"), sc.solve(A, y, "auto", penalty="l1")
    assert free.certified and isinstance(free.penalty, sc.L2) and isinstance(lasso.penalty, sc.L1)
    assert error_db(free.x, x) < error_db(lasso.x, x)
