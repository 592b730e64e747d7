"""Plans whose patterns depend on frequency, and plans for a budget."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.fft
from hypothesis import given
from hypothesis import strategies as st
from judges import error_db
from pytest import approx

import sparsecast as sc
from sparsecast.arrays import standard_normal
from sparsecast.operators.resolvent import Resolvent
from sparsecast.planning.densities import Spectrum
from sparsecast.planning.schedule import DARK, Schedule
from sparsecast.signals.tabulated import Tabulated
from sparsecast.theory.allocation import band_rates


@pytest.fixture(scope="module")
def small(photo):
    return photo.reshape(32, 2, 32, 2).mean(axis=(1, 3))


def achieved_db(design, x, rng):
    A = design.operator(rng)
    y = A @ x.ravel() + design.noise_var**0.5 * standard_normal(rng, A.shape[0], A.is_complex)
    return error_db(design.solve(A, y, **({"tol": 1e-2} if design.penalty else {})).x, x)


def test_a_target_takes_fewer_masks_than_random_ones_and_is_met(photo, rng):
    design = sc.plan(photo, target_nmse_db=-15, snr_db=30, patterns="masks")
    counts = {other.sampling: other.measurements for other in reversed(design.alternatives)}
    assert design.sampling == "multilevel" and design.measurements < 0.85 * min(
        counts["random"], counts["lowest"]
    )
    assert np.median([achieved_db(design, photo + 500, rng) for _ in range(5)]) == approx(-15.3, abs=0.3)
    assert set(np.unique(design.operator()[:20].toarray().round(9))) == {0, 1}


def test_a_budget_for_recover_beats_both_rivals(photo, rng):
    design = sc.plan(photo, measurements=600, snr_db=18, estimator="recover")
    A, ours = sc.operators.dct(4096, 600, rng=rng), achieved_db(design, photo, rng)
    y = A @ photo.ravel() + design.noise_var**0.5 * rng.standard_normal(600)
    lowest = np.hypot(*np.indices((64, 64))) < 27.1
    noise = (design.noise_var * 600 / 4096) ** 0.5 * rng.standard_normal((64, 64))
    inverted = error_db(
        scipy.fft.idctn((scipy.fft.dctn(photo, norm="ortho") + noise) * lowest, norm="ortho"), photo
    )
    assert design.measurements == 600 and ours == approx(design.prediction.nmse_db, abs=0.7)
    assert ours < min(error_db(sc.recover(A, y, shape=(64, 64)).x, photo), inverted) - 0.5
    naive = next(other for other in design.alternatives if other.estimator == "inverse transform")
    assert naive.nmse_db == approx(inverted, abs=0.4)


def test_the_naive_design_is_taken_where_it_wins(small, rng):
    design = sc.plan(small, measurements=150, snr_db=30)
    assert (design.sampling, design.estimator) == ("lowest", "inverse transform")
    assert achieved_db(design, small, rng) == approx(design.prediction.nmse_db, abs=0.1)
    y = design.operator() @ small.ravel()
    assert design.operator() @ small.ravel() == approx(
        scipy.fft.dctn(small, norm="ortho").ravel()[design.indices] * (1024 / 150) ** 0.5
    )
    assert np.count_nonzero(design.solve(design.operator(), y, lam="auto", tol=1e-2).coefficients) < 300


def test_repeats_are_planned_only_where_noise_makes_them_pay(small, rng):
    quiet, loud = (
        sc.plan(small, measurements=500, detector_var=own, patterns="binary", sampling="multilevel")
        for own in (1, 2e6)
    )
    assert quiet.mask.sum() == 500 and loud.mask.sum() < 400 and set(np.unique(loud.matrix())) == {-1, 1}
    once = replace(loud, schedule=quiet.schedule)
    errors = [np.mean([achieved_db(own, small, rng) for _ in range(4)]) for own in (loud, once)]
    assert errors[0] < errors[1] - 0.5


@pytest.mark.parametrize("patterns", ["kspace", "lines"])
def test_k_space_is_at_the_natural_scale(patterns, small, rng):
    design = sc.plan(small, measurements=330, noise_var=4, patterns=patterns, sampling="multilevel")
    kspace = np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(small), norm="ortho"))
    assert design.operator() @ small.ravel() == approx(kspace[design.mask]) and design.noise_var == approx(4)
    assert design.measurements == design.mask.sum() == (320 if patterns == "lines" else 330)
    assert np.all(design.mask == design.mask[:, :1]) == (patterns == "lines") and design.mask[16, 16]
    assert achieved_db(design, small, rng) == approx(design.prediction.nmse_db, abs=1.5)


def test_one_sided_k_space_reads_few_opposite_points(small):
    density = Spectrum(sc.Empirical(small), "fourier", False).one_sided(300, 1.4)
    both = density * np.roll(np.flip(density), 1, (0, 1))
    assert density.sum() == approx(300) and 30 < both.sum() < 60 and both[15:18, 15:18] == approx(1)


def test_a_budget_for_a_sparse_law_inverts_the_plan():
    m = sc.plan(sc.Sparse(0.1), 1000, target_nmse_db=-15, snr_db=20).measurements
    assert sc.plan(sc.Sparse(0.1), 1000, measurements=m, snr_db=20).target_nmse_db == approx(-15, abs=0.1)


def test_the_bands_rates_beat_their_neighbours(photo):
    signal = sc.Empirical(photo, "haar")
    rates, sizes = band_rates(Tabulated.smoothed(signal, False), 25, 0.3), np.bincount(signal.layout)

    def error(rates):
        """Each band apart, by the row-orthogonal theory."""
        bands = (signal.coefficients[0, signal.layout == band] for band in range(sizes.size))
        return sum(
            own @ own if rate < 1e-3 else own.size * sc.predict(
                sc.Empirical(own, "identity"), sc.RowOrthogonal(min(rate, 1)), noise_var=25 / rate
            ).mse
            for own, rate in zip(bands, rates, strict=True)
        )  # fmt: skip

    assert rates @ sizes == approx(0.3 * photo.size)
    assert error(rates) < min(error(0.8 * rates + 0.06), error(np.where(sizes < 1024, 1, 0.2 / 3)))


@given(
    st.sampled_from(["dct", "hadamard", "fourier"]), st.integers(1, 3000), st.floats(0.5, 4), st.floats(1, 3)
)
def test_any_density_gives_the_exact_count_and_the_mean(small, transform, total, exponent, repeats):
    spectrum, bands = (
        Spectrum(sc.Empirical(small), transform, False),
        sc.operators.basis("haar", (32, 32)).bands,
    )
    rates = np.geomspace(repeats, 0.1, bands.max() + 1)
    for density in (
        spectrum.falling(total, exponent, repeats),
        spectrum.by_band(total, bands, rates),
        spectrum.lowest(total),
    ):
        schedule = Schedule.on_grid(transform, (32, 32), density.astype(np.float32), False, True, total)
        assert schedule.rows.size == total and schedule.mask[spectrum.origin]
        assert np.abs(np.bincount(schedule.rows[0], minlength=1024) - density.ravel()).max() < 1.001


@pytest.mark.parametrize("sampling", ["random", "multilevel"])
def test_masks_include_dark_and_complementary_patterns(sampling, small):
    design = sc.plan(small, measurements=300, snr_db=30, patterns="masks", sampling=sampling)
    for operator in (design.operator(), design.operator(rng=1)):
        masks = operator.toarray().round()
        assert len(masks) == 300 and np.flatnonzero(~masks.any(axis=1)).tolist() == [0, 100, 199, 299]
        lit = masks[masks.any(axis=1)]
        assert (np.sum(lit @ lit.T == 0) >= 2 * 9) == (sampling == "multilevel")
        values = np.linalg.eigvalsh(masks @ masks.T)
        gram = Resolvent(operator).gram  # known without a factorisation, so solves stay fast
        assert np.sort(np.repeat(gram.eigenvalues, gram.counts(300).astype(int))) == approx(values, abs=1e-6)


@pytest.mark.parametrize("sampling", ["random", "multilevel"])
@pytest.mark.parametrize("patterns", ["binary", "masks"])
def test_a_file_holds_shuffled_dark_and_repeated_rows(sampling, patterns, small, tmp_path):
    design = sc.plan(
        small, measurements=60, snr_db=30, patterns=patterns, sampling=sampling
    ).at_unit_strength()
    assert abs(np.corrcoef(design.indices, np.arange(60))[0, 1]) < 0.5
    rows, flips, expected = design.schedule.rows.copy(), design.schedule.flips.copy(), design.matrix()
    rows[0, 3], rows[0, 5], flips[0, 5] = DARK, rows[0, 4], flips[0, 4]
    expected[3], expected[5] = 0, expected[4]
    design = replace(design, schedule=replace(design.schedule, rows=rows, flips=flips))
    design.save(tmp_path / "d.npz")
    loaded = sc.load(tmp_path / "d.npz")
    assert np.array_equal(loaded.indices, rows[0]) and loaded.operator().toarray() == approx(
        1.0 * expected, abs=1e-9
    )
    assert loaded.operator(rng=1).toarray() == approx(design.operator(rng=1).toarray())


@pytest.mark.parametrize(
    ("signal", "options", "message"),
    [
        (sc.Sparse(0.1), {"n": 64, "sampling": "multilevel"}, "needs example signals"),
        (sc.Sparse(0.1), {"n": 32}, "at most n = 32"),
        (np.arange(100.0), {"sampling": "lowest", "patterns": "masks"}, "power of two"),
        (np.arange(64.0), {"patterns": "lines"}, "need an image"),
        (np.eye(64), {"patterns": "lines"}, "count points"),
        (np.arange(64.0), {"target_nmse_db": -10}, "exactly one"),
    ],
)
def test_bad_input(signal, options, message):
    with pytest.raises(ValueError, match=message):
        sc.plan(signal, measurements=40, snr_db=30, **options)
