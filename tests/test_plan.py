from pathlib import Path

import numpy as np
import pytest
from judges import error_db
from pytest import approx
from scipy.stats import norm

import sparsecast as sc
from sparsecast.planning.confidence import confident_level

LOCALIZED = sc.Blocks([sc.Sparse(0.4), sc.Sparse(0)])


def achieved_db(design, x, rng):
    A = design.operator(rng)
    return error_db(
        design.solve(A, A @ x.ravel() + design.noise_var**0.5 * rng.standard_normal(A.shape[0])).x, x
    )


@pytest.mark.parametrize(
    ("density", "n", "options"),
    [
        (0.1, 128, {}),
        (0.1, 128, {"target_nmse_db": -20, "snr_db": 30}),
        (0.15, 256, {"target_nmse_db": -12, "noise_var": 0.005}),
    ],
)
def test_a_plan_is_enough_and_little_more(density, n, options):
    design = sc.plan(sc.Sparse(density), n, **options)

    def success(m):
        settings = options or {"noise_var": 0, "lam": 0}
        return sc.simulate(
            sc.Sparse(density), sc.RowOrthogonal(m / n), n, trials=2000, rng=0, **settings
        ).success_rate

    assert success(design.measurements) >= 0.87 and success(int(design.measurements / 1.1)) < 0.9


def test_a_signal_that_is_often_all_zeros_needs_a_few_dozen_readings():
    goal = {"target_nmse_db": -20, "snr_db": 30}
    design = sc.plan(sc.Sparse(0.005), 256, **goal)
    run = sc.simulate(sc.Sparse(0.005), design.ensemble, 256, lam=design.lam, trials=1500, rng=0, **goal)
    assert 12 < design.measurements < 60 and run.success_rate >= 0.88


@pytest.mark.parametrize("examples", [3, 6, 12, 40])
def test_a_level_from_few_examples_holds_for_fresh_ones(examples, rng):
    levels = [confident_level(np.tile(rng.standard_normal(examples), 20), 0.9, examples) for _ in range(500)]
    assert 0.885 < norm.cdf(levels).mean() < 0.95


def test_a_blank_example_does_not_widen_the_margin():
    assert confident_level(np.array([-15.0, -300, -14]), 0.9, 3) == confident_level(
        np.array([-15.0, -14]), 0.9, 2
    )


def test_nonnegative_is_refused_beside_a_basis(ecg):
    lifted, setting = np.maximum(ecg + 60, 0), {"snr_db": 30, "estimator": sc.L1(nonnegative=True)}
    with pytest.raises(ValueError, match="nonnegative constrains the signal"):
        sc.predict(sc.Empirical(lifted, "db4"), sc.Gaussian(0.4), **setting)
    for signal in (lifted, sc.Empirical(lifted, "db4")):
        with pytest.raises(ValueError, match="nonnegative constrains the signal"):
            sc.plan(signal, target_nmse_db=-15, **setting)


def test_a_volume_is_predicted_simulated_and_planned(photo, rng):
    volume = sc.Empirical(np.stack([photo[k : k + 16, 20:36] for k in range(16)]), "haar")
    run = sc.simulate(volume, sc.operators.dct(4096, 1600, rng=rng), snr_db=30, trials=4, rng=0)
    assert run.nmse_db == approx(run.prediction.nmse_db, abs=0.5)
    design = sc.plan(volume, target_nmse_db=-12, snr_db=30, sampling="random")
    assert design.shape == (16, 16, 16) and achieved_db(design, volume.signals[0], rng) == approx(
        -12.4, abs=0.8
    )
    assert volume.at_size(512).shape == (8, 8, 8)


def test_noise_and_pattern_decide_between_the_orthogonal_ensembles():
    quiet, loud = (
        sc.plan(LOCALIZED, 4096, target_nmse_db=target, noise_var=noise, weighted=False)
        for target, noise in ((-15, 0.002), (-3.4, 0.15))
    )
    assert isinstance(quiet.ensemble, sc.TOrthogonal) and isinstance(loud.ensemble, sc.RowOrthogonal)
    gaussian = next(one for one in loud.alternatives if isinstance(one.ensemble, sc.Gaussian))
    assert gaussian.measurements > loud.measurements


@pytest.mark.parametrize("patterns", ["any", "binary", "masks"])
def test_a_plan_for_the_ecg_holds_with_a_detector(patterns, ecg, rng):
    design = sc.plan(
        sc.Empirical(ecg + 1024, "sym8"),
        target_nmse_db=-18,
        detector_var=400,
        patterns=patterns,
        sampling="random",
    )
    entries = design.matrix()
    assert entries == approx(design.operator().toarray(), abs=1e-9) and design.noise_var == approx(400)
    if patterns == "any":
        assert np.mean(entries**2) == approx(1)
    else:
        assert set(np.unique(entries)) == ({0, 1} if patterns == "masks" else {-1, 1})
    errors = [achieved_db(design, ecg + 1024, rng) for _ in range(12)]
    assert np.median(errors) == approx(design.prediction.nmse_db, abs=0.8) and np.median(errors) < -18


def test_a_length_with_no_hadamard_matrix(rng):
    design = sc.plan(sc.Sparse(0.1), 2051, target_nmse_db=-15, snr_db=18, patterns="binary")
    measured = sc.simulate(sc.Sparse(0.1), design.operator(), snr_db=18, lam=design.lam, trials=200, rng=0)
    assert measured.mse_db == approx(design.prediction.mse_db, abs=0.2)


def test_units_and_offset_do_not_change_the_plan(ecg):
    plain, counts = (
        sc.plan(x, 256, target_nmse_db=-15, snr_db=30, sampling="random") for x in (ecg / 200, ecg + 1024)
    )
    assert (plain.measurements, plain.basis) == (counts.measurements, counts.basis)
    assert counts.lam == approx(200 * plain.lam, rel=1e-4) and counts.weights == approx(plain.weights)


def test_spikes_on_a_baseline_get_the_identity_basis(rng):
    examples = [50 + sc.Sparse(0.05).sample(400, rng=rng) for _ in range(20)]
    design = sc.plan(examples)
    assert design.basis == "identity" and np.median([achieved_db(design, x, rng) for x in examples[:5]]) < -80


def test_recover_needs_fewer_measurements(rng, few_trials):
    lasso, best = (
        sc.plan(sc.Sparse(0.2), 2048, target_nmse_db=-20, snr_db=35, estimator=name)
        for name in ("l1", "recover")
    )
    assert best.measurements < 0.85 * lasso.measurements
    assert np.median([achieved_db(best, sc.Sparse(0.2).sample(2048, rng=rng), rng) for _ in range(7)]) < -20


def test_the_converse_questions_invert_the_plan():
    m = sc.plan(sc.Sparse(0.1), 1000, target_nmse_db=-15, snr_db=20).measurements
    limit = sc.max_noise(sc.Sparse(0.1), 1000, m, target_nmse_db=-15)
    assert limit.snr_db == approx(20, abs=0.2) and limit.detector_var == approx(m * limit.noise_var)
    assert sc.max_density(1000, m, target_nmse_db=-15, snr_db=20) == approx(0.1, abs=0.004)


def test_an_unreachable_target_gives_the_best_figure():
    with pytest.raises(sc.UnreachableError, match="best reachable") as caught:
        sc.plan(sc.Sparse(0.1), 500, target_nmse_db=-40, snr_db=10)
    assert (
        sc.plan(sc.Sparse(0.1), 500, target_nmse_db=caught.value.best_nmse_db + 0.1, snr_db=10).measurements
        > 450
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"snr_db": 30}, "give target_nmse_db"),
        ({"target_nmse_db": -20}, "exactly one"),
        ({"target_nmse_db": 20, "snr_db": 30}, "negative"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        sc.plan(sc.Sparse(0.1), 100, **options)


@pytest.mark.parametrize("kind", ["blocks", "image", "recover"])
def test_a_saved_design_opens_whole(kind, photo, tmp_path, monkeypatch, few_trials):
    signal, n, options = {
        "blocks": (LOCALIZED, 200, {}),
        "image": (
            sc.Empirical(photo, "haar"),
            256,
            {"patterns": "masks", "confidence": 0.5, "sampling": "random"},
        ),
        "recover": (sc.Sparse(0.1), 4096, {"estimator": "recover"}),
    }[kind]
    design = sc.plan(signal, n, target_nmse_db=-10, snr_db=30, **options)
    design.save(tmp_path / "design.npz")
    loaded, A = sc.load(tmp_path / "design.npz"), design.operator(rng=0)
    y = A @ signal.sample(n, rng=1)
    assert repr(loaded) == repr(design) and repr(loaded.alternatives) == repr(design.alternatives)
    assert loaded.prediction.mse == approx(design.prediction.mse) and loaded.solve(A, y).x == approx(
        design.solve(A, y).x
    )
    monkeypatch.delattr(np.random, "default_rng")  # the operator must not depend on any random stream
    assert np.array_equal(loaded.operator(rng=0).H @ y, A.H @ y)


def test_a_version_1_design_still_opens():
    folder = Path(__file__).parent / "stored"
    design, (x, y) = sc.load(folder / "design-1.npz"), np.load(folder / "design-1-readings.npz").values()
    assert design.operator() @ x == approx(y) and error_db(design.solve(design.operator(), y).x, x) < -15


def test_a_version_1_design_redraws_the_operator_that_it_did():
    design = sc.load(Path(__file__).parent / "stored" / "design-1.npz")
    assert design.sampling == "random" and (design.operator(rng=1) @ np.arange(design.n))[:3] == approx(
        [67.153969, -79.959598, 119.985473]
    )


def test_a_version_2_design_still_opens():
    folder = Path(__file__).parent / "stored"
    design, (x, y) = sc.load(folder / "design-2.npz"), np.load(folder / "design-2-readings.npz").values()
    assert design.operator() @ x == approx(y) and error_db(design.solve(design.operator(), y).x, x) < -10
    assert design.sampling == "multilevel" and design.mask.sum() < design.measurements == design.indices.size


def test_a_damaged_or_newer_design_is_refused(tmp_path):
    stored = Path(__file__).parent / "stored" / "design-1.npz"
    (tmp_path / "cut.npz").write_bytes(stored.read_bytes()[:-50])
    np.savez(tmp_path / "new.npz", **dict(np.load(stored)) | {"format_version": 3})
    for name, message in (("cut.npz", "damaged"), ("new.npz", "upgrade")):
        with pytest.raises(ValueError, match=message):
            sc.load(tmp_path / name)
