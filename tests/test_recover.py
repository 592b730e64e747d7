import numpy as np
import pytest
import scipy.ndimage
from judges import error_db, noisy
from pytest import approx

import sparsecast as sc


@pytest.mark.parametrize("ensemble", [sc.Gaussian(0.4), sc.TOrthogonal(2), sc.Geometric(0.5, 3)], ids=repr)
def test_sparse_signals_reach_the_bayes_limit_with_honest_error_bars(ensemble, rng):
    A, signal, rows = ensemble.sample(2000, rng=rng), sc.Sparse(0.1), []
    bayes = sc.predict(signal, ensemble, noise_var=1e-3, estimator="bayes")
    for _ in range(5):
        x = signal.sample(2000, rng=rng)
        found = sc.recover(A, A @ x + 1e-3**0.5 * rng.standard_normal(len(A)))
        (low, high), mse = found.interval(0.95), np.mean((found.x - x) ** 2)
        covered, width = (
            (low <= x) & (x <= high),
            np.mean(high - low) / (3.92 * bayes.effective_noise_var**0.5),
        )
        rows.append(
            [
                mse / bayes.mse,
                found.mse / mse,
                found.noise_var / 1e-3,
                width,
                covered.mean(),
                covered[x != 0].mean(),
            ]
        )
    error, estimate, noise, width, coverage, nonzero_coverage = np.median(rows, axis=0)
    assert error < 1.25 and 0.7 < estimate < 1.4 and 0.8 < noise < 1.2 and width < 1.2
    assert coverage > 0.93 and nonzero_coverage > 0.9


def test_spikes_in_runs_are_not_taken_for_scattered_ones(rng):
    x = np.repeat(sc.Sparse(0.08).sample(128, rng=rng), 16)
    A = sc.operators.dct(2048, 900, rng=rng)
    y = noisy(A @ x, 20, rng)
    assert error_db(sc.recover(A, y).x, x) < error_db(sc.recover(A, y, basis="identity").x, x) - 2


def test_the_ecg_beats_the_best_wavelet_lasso_by_3_db(ecg, rng):
    A, x = sc.operators.dct(1024, 410, rng=rng), ecg - ecg.mean()
    y = noisy(A @ x, 30, rng)
    lasso = min(error_db(own, x) for own in sc.solve_path(A, y, np.geomspace(0.2, 20, 12), basis="sym8").x.T)
    assert error_db(sc.recover(A, y).x, x) < lasso - 3


def test_a_photograph_beats_the_best_total_variation_through_either_kind_of_pattern(photo, rng):
    signs = sc.operators.hadamard(4096, 1200, rng=rng).toarray() * 1200**0.5
    noise = (1e-3 * 4096 * photo.var()) ** 0.5 * rng.standard_normal(1200)
    y, masks = signs @ photo.ravel() + noise, (signs.round() + 1) / 2
    variation = min(
        error_db(sc.solve(signs, y, lam, penalty="tv", shape=(64, 64), tol=1e-3).x, photo)
        for lam in (300, 1000, 3000)
    )
    found, masked = (
        sc.recover(signs, y, shape=(64, 64)),
        sc.recover(masks, masks @ photo.ravel() + noise / 2, shape=(64, 64)),
    )
    assert found.x.shape == (64, 64) and error_db(found.x, photo) < variation - 0.3
    assert found.nmse_db == approx(error_db(found.x, photo), abs=1.5)
    assert error_db(masked.x, photo) == approx(error_db(found.x, photo), abs=0.5)


def test_low_frequencies_of_an_ecg_are_not_turned_into_steps(ecg, rng):
    A = sc.operators.dct(ecg.shape, mask=np.arange(1024) < 222)
    y = A @ ecg + 1.2 * rng.standard_normal(222)
    assert error_db(sc.recover(A, y, basis="local").x, ecg) < error_db(A.H @ y, ecg) + 1


def test_units_and_offsets_do_not_matter(ecg, rng):
    A = sc.operators.dct(1024, 400, rng=rng)
    y = noisy(A @ ecg, 40, rng)
    plain = sc.recover(A, y).x
    assert error_db(sc.recover(1e6 * A, 1e-3 * y).x * 1e9, plain) < -50
    assert error_db(sc.recover(A, y + A @ np.full(1024, 1e5)).x - 1e5, plain) < -50


def test_too_few_readings_are_reported(rng):
    A, x = sc.Gaussian(40 / 256).sample(256, rng=rng), np.zeros(256)
    x[rng.choice(256, 20, replace=False)] = rng.standard_normal(20)
    with pytest.warns(sc.TooFewReadingsWarning, match="too few"):
        found = sc.recover(A, A @ x)
    assert found.too_few_readings and found.nmse_db > -8


def test_many_complex_or_non_negative_signals(rng):
    A = sc.operators.fourier(512, 200, rng=rng)
    X = np.stack([sc.Sparse(0.08, complex=True).sample(512, rng=rng) for _ in range(3)], axis=1)
    found = sc.recover(A, noisy(A @ X, 40, rng))
    assert found.mse.shape == (3,) and error_db(found.x, X) < -35
    positive = sc.recover(A, noisy(A @ np.abs(X[:, 0]), 40, rng), nonnegative=True).x
    assert positive.min() >= 0 and error_db(positive, np.abs(X[:, 0])) < -35


def test_an_unsuited_matrix_is_judged_by_cross_validation(rng):
    A, x = (
        sc.Gaussian(0.5).sample(300, rng=rng) * np.geomspace(0.2, 5, 300),
        sc.Sparse(0.05).sample(300, rng=rng),
    )
    found = sc.recover(A, noisy(A @ x, 50, rng), basis="identity")
    assert "cross-validation" in found.method and error_db(found.x, x) < -20


def test_a_users_denoiser(rng):
    x, A = np.sin(np.linspace(0, 12, 1000)), sc.operators.dct(1000, 250, rng=rng)
    found = sc.recover(
        A, noisy(A @ x, 30, rng), denoiser=lambda r, sigma: scipy.ndimage.gaussian_filter1d(r, 6)
    )
    assert "your denoiser" in found.method and error_db(found.x, x) < -25


@pytest.mark.parametrize("level", [0, 3])
def test_a_constant_signal(level, system):
    found = sc.recover(system[0], system[0] @ np.full(100, level))
    assert found.x == approx(np.full(100, level), abs=1e-8) and not found.too_few_readings


def test_a_learned_prior_is_the_same_whatever_the_run_of_entries(monkeypatch):
    from sparsecast.signals import learned

    rng = np.random.default_rng(0)
    r = rng.standard_normal((2, 900)) * (rng.random(900) < 0.2) + 0.05 * rng.standard_normal((2, 900)) + 1
    for options in ({"baseline": np.full((2, 1), 0.9)}, {"bands": np.arange(900) // 400}):
        found = []
        for run in (10**6, 1):
            monkeypatch.setattr(learned, "_RUN", run)
            prior = learned.LearnedPrior(0.5, **options)
            found.append([prior(r, np.full((2, 1), 0.05**2)) for _ in range(3)][-1])
        np.testing.assert_allclose(*found, atol=1e-9)
