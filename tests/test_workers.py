"""Sharing an experiment among threads, processes and Dask."""

import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from sparsecast.experiments.runner import run_chunks
from sparsecast.parallel import one_blas_thread

forks = pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")


def blas_threads():
    return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


def set_blas_threads(count):
    """From a thread that ends, as threadpoolctl obeys no other while it lives."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(threadpool_limits, count, "blas").result()


@pytest.fixture
def two_blas_threads():
    before = blas_threads()
    set_blas_threads(2)
    yield
    set_blas_threads(before)


class Chunk:
    """Counts how often it is pickled, and reports the BLAS limit that it runs under."""

    pickled = 0

    def __getstate__(self):
        Chunk.pickled += 1
        return {}

    def __call__(self, index, rng):
        return np.array([blas_threads()])


def run(executor, count=30):
    Chunk.pickled = 0
    return run_chunks(Chunk(), count, {"kind": ""}, rng=0, executor=executor, checkpoint=None, progress=False)


def test_the_limit_holds_until_the_last_thread_is_done(two_blas_threads):
    arrived, first_has_left = threading.Event(), threading.Event()

    def second():
        with one_blas_thread():
            arrived.set()
            first_has_left.wait(30)
            return blas_threads()

    with ThreadPoolExecutor(1) as pool:
        with one_blas_thread():
            seen = pool.submit(second)
            arrived.wait(30)
        first_has_left.set()
        assert seen.result() == 1 and blas_threads() == 2


@forks
def test_a_process_pool_gets_the_work_once_and_its_limit_back(two_blas_threads):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert run(pool) == 30 and Chunk.pickled == 1
        assert pool.submit(blas_threads).result() == blas_threads() == 2


def test_dask_gets_the_work_once(two_blas_threads):
    from distributed import Client

    with Client(
        n_workers=1, host="127.0.0.1", protocol="tcp", processes=False, dashboard_address=None
    ) as client:
        assert run(client, 3) == 3
        for_three = Chunk.pickled  # Dask's own checks and hops each count
        assert run(client) == 30 and Chunk.pickled == for_three
    assert blas_threads() == 2
