"""`predict` for masks, band by band."""

import numpy as np
import pytest
import pywt
from judges import error_db
from pytest import approx

import sparsecast as sc
from sparsecast.arrays import standard_normal
from sparsecast.ensembles import ScalarStage
from sparsecast.ensembles.multilevel import Multilevel

PICTURE = pywt.data.camera().reshape(128, 4, 128, 4).mean(axis=(1, 3))


def falling(kind, shape, core, rng):
    axes = [np.abs(np.arange(s) - s // 2) * 2 / s if kind == "fourier" else np.arange(s) / s for s in shape]
    radius = np.sqrt(sum(axis**2 for axis in np.ix_(*axes)))
    return rng.random(shape) < (core / np.maximum(radius, core)) ** (1 + len(shape))


@pytest.mark.parametrize(
    ("kind", "wavelet", "shape"),
    [
        ("dct", "db4", (1024,)),
        ("fourier", "db2", (1024,)),
        ("hadamard", "haar", (32, 32)),
        ("dct", "haar", (32, 32)),
    ],
)
def test_the_linear_stage_matches_dense_algebra(kind, wavelet, shape, rng):
    mask, W = falling(kind, shape, 0.35, rng), sc.operators.basis(wavelet, shape)
    A, count = (getattr(sc.operators, kind)(shape, mask=mask) @ W).toarray(), W.bands.max() + 1
    response, error = np.geomspace(30, 0.5, count), np.geomspace(50, 1, count)
    inverse = np.linalg.inv(0.3 * np.eye(len(A)) + A * response[W.bands] @ A.conj().T)
    lifted, sizes = A.conj().T @ inverse, np.bincount(W.bands)
    gain = np.bincount(W.bands, np.diag(lifted @ A).real) / sizes
    lifted /= gain[W.bands, None]
    noises = np.abs(lifted @ A - np.eye(1024)) ** 2 @ error[W.bands] + 0.2 * (np.abs(lifted) ** 2).sum(axis=1)
    ensemble, half = Multilevel.of(kind, W, mask * 1.0), np.full((count, 1), 0.5)
    scalar = ScalarStage(response[:, None], 0 * half, half, error[:, None] / 4)
    step, noise = ensemble.linear_stage(scalar, 0.3 / mask.mean(), 0.2 / mask.mean())
    assert step[:, 0] == approx(1 / gain - response, rel=0.25)
    assert noise[:, 0] == approx(np.bincount(W.bands, noises) / sizes, rel=0.25)


@pytest.mark.parametrize(
    ("kind", "wavelet", "within"), [("hadamard", "haar", 0.5), ("dct", "sym8", 1), ("fourier", "db4", 1)]
)
def test_a_mask_is_predicted_in_all_and_by_band(kind, wavelet, within, rng):
    A = 3 * getattr(sc.operators, kind)(PICTURE.shape, mask=falling(kind, PICTURE.shape, 0.3, rng))
    signal, x = sc.Empirical(PICTURE, wavelet), PICTURE.ravel()
    p, y = sc.predict(signal, A, noise_var=225), A @ x + 15 * standard_normal(rng, A.shape[0], A.is_complex)
    best, *others = (
        sc.solve(A, y, p.lam * factor, basis=wavelet, shape=PICTURE.shape, tol=1e-3).x
        for factor in (1, 0.3, 4)
    )
    assert error_db(best, x) == approx(p.nmse_db, abs=within)
    assert all(error_db(best, x) < error_db(other, x) + 0.05 for other in others)
    errors = np.bincount(signal.layout, np.abs(signal.synthesis.H @ (best - x)) ** 2) / np.bincount(
        signal.layout
    )
    assert errors[-6:] == approx(p.block_mse[-6:], rel=0.35)


def test_each_bands_own_lam_beats_a_common_one(rng):
    A = sc.operators.hadamard(PICTURE.shape, mask=falling("hadamard", PICTURE.shape, 0.4, rng))
    signal = sc.Empirical(PICTURE, "haar")
    p, y = sc.predict(signal, A, noise_var=100), A @ PICTURE.ravel() + 10 * rng.standard_normal(A.shape[0])
    common, each = (
        error_db(
            sc.solve(
                A, y, 1, penalty=sc.L1(lams[signal.layout]), basis="haar", shape=PICTURE.shape, tol=1e-4
            ).x,
            PICTURE,
        )
        for lams in (np.full(p.block_lam.size, p.lam), p.block_lam)
    )
    assert each < common - 0.05 and p.stable
    assert sc.optimal_weights(signal, A, noise_var=100).weights == approx(p.block_lam / p.block_lam.mean())


def test_every_frequency_read_twice_halves_the_noise():
    A = sc.operators.dct(PICTURE.shape, mask=np.ones(PICTURE.shape, bool))
    twice = A[np.tile(np.arange(PICTURE.size), 2)]
    assert sc.predict(sc.Empirical(PICTURE), twice, noise_var=[2, 8], lam=0).mse == approx([1, 4], rel=0.02)


def test_masks_that_the_theory_does_not_describe_are_refused(rng):
    good, (i, j) = falling("dct", PICTURE.shape, 0.3, rng), np.indices(PICTURE.shape)
    for mask, message in [
        (rng.random(PICTURE.shape) < 0.3, "coarsest band"),
        (good & (i + j > 0), "not the mean"),
        (np.isin(i, np.r_[:20, rng.choice(128, 30)]), "lines"),
        ((i + j < 40) | ((i % 2 == 0) & (j % 2 == 0)), "lattice"),
    ]:
        with pytest.raises(sc.NotCoveredError, match=message):
            sc.predict(sc.Empirical(PICTURE), sc.operators.dct(PICTURE.shape, mask=mask), noise_var=4)
    for kind, basis, estimator in [
        ("hadamard", "sym8", "l1"),
        ("dct", "dct", "l1"),
        ("dct", "sym8", "l0"),
        ("dct", "sym8", sc.L1(np.arange(1, 11))),
    ]:
        A = getattr(sc.operators, kind)(PICTURE.shape, mask=good)
        with pytest.raises(sc.NotCoveredError):
            sc.predict(sc.Empirical(PICTURE, basis), A, noise_var=4, estimator=estimator)
