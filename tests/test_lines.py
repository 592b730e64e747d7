"""Spectral lines, against the Cramér-Rao bound."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from judges import error_db, noisy
from pytest import approx

import sparsecast as sc


def draw(rng, count, is_real, n=256):
    """Lines at least three bins apart, a quarter of their samples at 40 dB, and the bounds on the errors."""
    frequency = (
        np.sort(rng.choice(np.arange(4, n // 2 - 4, 4), count, replace=False)) + rng.random(count)
    ) / n
    amplitude = rng.uniform(0.5, 1.5, (count, 1)) * np.exp(7j * rng.random((count, 1)))
    times, mask = np.arange(n), rng.permutation(n) < n // 4
    waves = np.exp(2j * np.pi * np.outer(frequency, times))
    part = np.real if is_real else np.asarray
    x = part(np.sum(amplitude * waves, axis=0))
    deviation = 0.01 * x.std()
    noise = rng.standard_normal((n // 4, 2)) @ ([1, 0] if is_real else [1, 1j])
    jacobian = part(np.r_[2j * np.pi * times * amplitude * waves, waves, 1j * waves])
    bound = deviation**2 * np.linalg.inv((jacobian[:, mask].conj() @ jacobian[:, mask].T).real)
    signal_bound = np.sum(bound * (jacobian.conj() @ jacobian.T).real) / n
    return mask, x[mask] + deviation * noise, x, frequency, signal_bound, np.diag(bound)[:count]


@pytest.mark.parametrize(("count", "is_real"), [(2, True), (5, True), (8, False)])
def test_errors_are_near_the_bound_and_standard_errors_cover(count, is_real, rng):
    signal, claims, frequency, scores = [], [], [], []
    for _ in range(12):
        mask, y, x, truth, signal_bound, bounds = draw(rng, count, is_real)
        found = sc.recover(sc.operators.sampling(mask), y, basis="lines", faults=False)
        misses = found.lines.frequency - truth
        signal.append(np.mean(np.abs(found.x - x) ** 2) / signal_bound)
        claims.append(found.mse / signal_bound)
        frequency += list(misses**2 / bounds)
        scores += list(misses / found.lines.frequency_stderr)
    assert np.mean(signal) < 2 and np.mean(frequency) < 2 and 0.7 < np.mean(claims) < 2.5
    assert 0.6 < np.std(scores) < 1.5


@settings(max_examples=10)
@given(st.floats(-0.45, 0.45), st.floats(0, 0.03), st.floats(-6, 6), st.floats(-3, 3))
def test_an_exact_line_gives_its_parameters(frequency, decay, log_amplitude, phase):
    x = 10**log_amplitude * np.exp((2j * np.pi * frequency - decay) * np.arange(96) + 1j * phase)
    A = np.random.default_rng(0).standard_normal((30, 96))
    (line,) = sc.recover(A, A @ x, basis="lines").lines.rows()
    found = line["frequency"], line["decay"], np.log10(line["amplitude"]), line["phase"]
    assert found == approx((frequency, decay, log_amplitude, phase), abs=1e-7)


def test_lines_win_unasked_for_tones_and_not_for_an_ecg(ecg, rng):
    A, x = sc.operators.dct(1024, 256, rng=0), 5 + np.cos(0.377 * np.arange(1024) + 1)
    found = sc.recover(A, noisy(A @ (x - 5), 40, rng) + A @ np.full(1024, 5.0))
    assert found.basis == "lines" and error_db(found.x, x) < -50
    assert found.lines.frequency == approx([0, 0.377 / (2 * np.pi)], abs=1e-5)
    assert sc.recover(A, noisy(A @ ecg, 30, rng)).lines is None


@pytest.mark.parametrize("is_centred", [False, True])
def test_lines_are_found_in_the_transform_of_a_spectrum(is_centred, rng):
    frequency, mask = rng.uniform(-0.4, 0.4, 20), rng.permutation(128) < 40
    decays = np.exp(np.arange(128)[:, None] * (2j * np.pi * frequency - 0.02))
    A = sc.operators.fourier(128, mask=mask) if is_centred else np.fft.ifft(np.eye(128))[mask]
    found = sc.recover(A, decays[mask] + 0.003 * rng.standard_normal((40, 20, 2)) @ [1, 1j])
    assert [own.frequency[0] for own in found.lines] == approx(frequency, abs=2e-4)
    whole = sc.operators.fourier(128, mask=mask | True) if is_centred else np.fft.ifft(np.eye(128))
    assert error_db(whole @ found.x, decays) < -45


def test_the_command_lists_the_lines(run, rng):
    mask, y, _, frequency, *_ = draw(rng, 2, True)
    np.save("A.npy", np.eye(256)[mask]), np.save("y.npy", y)
    lines = run("recover A.npy y.npy --basis lines")["lines"]
    assert [line["frequency"] for line in lines] == approx(frequency, abs=1e-4)
    assert "one axis" in run("recover A.npy y.npy --basis lines --shape 16x16", 2)


def test_a_tone_at_the_nyquist_frequency_has_its_own_amplitude(rng):
    mask = rng.random(256) < 0.3
    y = noisy((-1.0) ** np.flatnonzero(mask), 35, rng)
    lines = sc.recover(sc.operators.sampling(mask), y, basis="lines").lines
    assert lines.frequency == approx([0.5]) and lines.amplitude == approx([1], abs=0.03)


def test_one_wild_sample_is_not_fitted_by_lines_that_cancel():
    rng, t = np.random.default_rng(1), np.arange(256)
    x = np.cos(0.459 * t + 0.4) + 0.5 * np.exp(-0.01 * t) * np.cos(1.326 * t)
    mask = rng.random(256) < 0.3
    y = x[mask] + 0.02 * rng.standard_normal(mask.sum()) + (np.arange(mask.sum()) == 20)
    found = sc.recover(sc.operators.sampling(mask), y, basis="lines")
    assert len(found.lines) == 2 and error_db(found.x, x) < min(found.nmse_db + 3, -15)
