import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import linprog
from threadpoolctl import threadpool_info, threadpool_limits

import sparsecast as sc
from sparsecast.files.atomic import load_archive

LOCALIZED = sc.Blocks([sc.Sparse(0.3), sc.Sparse(0.02)])


def small(**options):
    return sc.simulate(
        sc.Sparse(0.2),
        sc.Gaussian(0.5),
        20,
        **{"noise_var": 0.01, "lam": 0.1, "trials": 300, "rng": 0} | options,
    )


@pytest.mark.parametrize(
    "ensemble",
    [
        sc.Gaussian(0.5),
        sc.Rademacher(0.5),
        sc.RowOrthogonal(0.5),
        sc.TOrthogonal(2),
        sc.Geometric(0.5, 3),
        sc.RotationallyInvariant(0.5, [1, 4]),
    ],
    ids=repr,
)
def test_every_ensemble_agrees_with_the_theory(ensemble):
    result = sc.simulate(LOCALIZED, ensemble, 800, noise_var=0.05, trials=480, rng=0)
    assert result.mse_db == approx(result.prediction.mse_db, abs=0.2)


@pytest.mark.parametrize("complex_", [False, True])
@pytest.mark.parametrize("estimator", ["l1", "l2", sc.ElasticNet(0.8), "bayes"], ids=repr)
def test_every_estimator_agrees_with_the_theory(estimator, complex_):
    A = (sc.operators.fourier if complex_ else sc.operators.dct)(2048, 1024, rng=0)
    result = sc.simulate(
        sc.Sparse(0.1, complex=complex_), A, noise_var=0.01, estimator=estimator, trials=48, rng=0
    )
    assert result.mse_db == approx(result.prediction.mse_db, abs=0.3)


def test_two_standard_errors_cover_the_mean():
    runs = [small(rng=seed, trials=192) for seed in range(200)]
    mean = np.mean([run.mse for run in runs])
    assert 0.92 <= np.mean([abs(run.mse - mean) <= 2 * run.mse_stderr for run in runs]) <= 0.98


def test_two_standard_errors_cover_the_mean_when_failures_are_rare():
    setting = {"noise_var": 1e-6, "lam": 1e-3, "trials": 96}
    runs = [sc.simulate(sc.Sparse(0.1), sc.Gaussian(0.6), 40, rng=seed, **setting) for seed in range(60)]
    errors, bars = np.array([(run.mse, run.mse_stderr) for run in runs]).T
    assert np.mean(abs(errors - errors.mean()) <= 2 * bars) >= 0.93 and np.median(bars) < 2 * errors.std()


def test_a_tensor_is_simulated_as_its_array_is(rng):
    torch, A = pytest.importorskip("torch"), sc.Gaussian(0.5).sample(60, rng=rng)
    for estimator in ("l1", "bayes"):
        array, tensor = (
            sc.simulate(sc.Sparse(0.1), own, noise_var=0.01, estimator=estimator, trials=20, rng=0).mse
            for own in (A, torch.tensor(A, requires_grad=True))
        )
        assert tensor == approx(array, rel=1e-3)


def test_the_oracle_lam_beats_the_predicted_one():
    assert small(lam="oracle").mse < small(lam=None).mse


def test_the_critical_rate_matches_linear_programs(rng):
    def rows_needed():
        A, x = rng.standard_normal((10, 10)), np.r_[rng.standard_normal(5), np.zeros(5)]
        for m in range(9, 0, -1):
            if linprog(np.ones(20), A_eq=np.c_[A[:m], -A[:m]], b_eq=A[:m] @ x).fun < np.abs(x).sum() - 1e-8:
                return m + 1
        return 1

    outside = np.array([rows_needed() for _ in range(400)]) / 10
    for signal, ensemble in [(0.5, None), (sc.Sparse(0.5, [-1, 1]), sc.RowOrthogonal(1))]:
        found = sc.simulate_critical_rate(signal, 10, ensemble=ensemble, trials=4000, rng=0)
        assert found.rate == approx(outside.mean(), abs=3.5 * outside.std() / 20)


def test_figure_2b_extrapolates_to_the_threshold():
    comparison = sc.reproduce("lp-2b").comparisons[0]
    assert comparison.ours == approx(0.8313, abs=0.002)


def test_a_success_map_turns_at_the_threshold():
    rates = sc.critical_rate(0.2) + np.array([-0.15, 0, 0.15])
    assert sc.success_map([0.2], rates, 100, trials=400, rng=0).probability[0] == approx(
        [0, 0.5, 1], abs=0.12
    )


def test_extrapolation_recovers_a_polynomial():
    sizes = np.array([10, 20, 40, 80])
    fit = sc.extrapolate(sizes, 3 + 2 / sizes - 5 / sizes**2, np.full(4, 0.01))
    assert fit.limit == approx(3) and fit.interval[0] < 3 < fit.interval[1]


def test_the_result_does_not_depend_on_the_workers():
    with (
        ThreadPoolExecutor(1) as one,
        ThreadPoolExecutor(5) as five,
        ProcessPoolExecutor(2, get_context("spawn")) as two,
    ):
        assert len({small(executor=executor).mse for executor in (None, one, five, two)}) == 1


def test_a_killed_run_resumes(tmp_path):
    path = tmp_path / "run.npz"
    call = f"simulate_critical_rate(0.5, 30, trials=600_000, rng=3, checkpoint={str(path)!r})"
    with subprocess.Popen([sys.executable, "-c", f"import sparsecast; sparsecast.{call}"]) as process:
        while not path.exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert 0 < load_archive(path, "checkpoint", 1)[1]["totals"].sum() < 600_000
    resumed, whole = (
        sc.simulate_critical_rate(0.5, 30, trials=600_000, rng=3, checkpoint=own) for own in (path, None)
    )
    assert np.array_equal(resumed.histogram, whole.histogram)


def test_a_checkpoint_refuses_another_experiment(tmp_path):
    path = tmp_path / "run.npz"
    small(checkpoint=path)
    for change in ({"noise_var": 0.02}, {"rng": 1}, {"trials": 301}):
        with pytest.raises(ValueError, match="different experiment"):
            small(checkpoint=path, **change)


def test_a_version_1_checkpoint_still_opens(tmp_path):
    path = tmp_path / "run.npz"
    path.write_bytes((Path(__file__).parent / "stored" / "checkpoint-1.npz").read_bytes())
    assert small(checkpoint=path).mse == approx(small().mse, rel=1e-6)


def test_a_dask_run_that_loses_a_worker():
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client, ThreadPoolExecutor(1) as background:
        victim = next(iter(client.run(os.getpid).values()))
        run = background.submit(small, trials=100_000, executor=client)
        while not any(client.processing().values()):
            time.sleep(0.01)
        os.kill(victim, 9)
        assert not run.done()
        assert run.result().mse == small(trials=100_000).mse


def test_workers_get_one_blas_thread_and_the_callers_limit_comes_back():
    seen = set()

    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    class Watched(sc.Gaussian):
        def draw(self, m, n, rng):
            seen.update(blas_threads())
            return super().draw(m, n, rng)

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        sc.simulate(sc.Sparse(0.1), Watched(0.5), 60, noise_var=0.01, trials=200, rng=0)
        assert seen == {1} and blas_threads() == before
