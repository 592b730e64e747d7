"""Threads for work that releases the GIL, without fighting the BLAS library's own."""

import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

_this_thread = threading.local()


def cores() -> int:
    """How many threads the caller may start: one if it is itself a worker."""
    if getattr(_this_thread, "alone", False):
        return 1
    return os.process_cpu_count() or 1


def thread_map[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The caller takes part: a new thread may be slow to start, or to find an idle core."""
    helpers = min(cores(), len(items)) - 1
    if helpers < 1:
        return [function(item) for item in items]
    tickets, results, failed = itertools.count(), dict[int, Result](), threading.Event()

    def work() -> None:
        try:
            while not failed.is_set() and (index := next(tickets)) < len(items):
                results[index] = function(items[index])
        except BaseException:  # Ctrl-C too
            failed.set()
            raise

    with ThreadPoolExecutor(helpers) as pool:
        others = [pool.submit(work) for _ in range(helpers)]
        work()
        for other in others:
            other.result()
    return [results[index] for index in range(len(items))]


def runs(count: int, size: int) -> list[slice]:
    """`count` items, in runs of `size`."""
    return [slice(start, start + size) for start in range(0, count, size)]


def map_runs[Result](function: Callable[[slice], Result], count: int, size: int) -> list[Result]:
    """`function` on each run of `size` among `count` items, on all cores."""
    return thread_map(function, runs(count, size))


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401 (SciPy carries a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _SharedLimit:
    """Holds the process's BLAS to one thread from the first user's arrival until the last one leaves."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._limiter: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limiter = _in_a_passing_thread(
                    partial(_thread_pools().limit, limits=1, user_api="blas")
                )
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                _in_a_passing_thread(self._limiter.restore_original_limits)


def _in_a_passing_thread[Result](function: Callable[[], Result]) -> Result:
    """While the thread that last set OpenBLAS's limit lives, threadpoolctl ignores every other."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


# By process: a forked child must not count its parent's users, or wait for its lock.
_shared_limits: dict[int, _SharedLimit] = {}


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. OpenBLAS has one limit for the process, and MKL one for each thread."""
    with (
        _shared_limits.setdefault(os.getpid(), _SharedLimit()),
        _thread_pools().limit(limits=1, user_api="blas"),
    ):
        yield


@contextmanager
def as_worker() -> Iterator[None]:
    """Run on this thread alone, which also makes rounding independent of the number of cores."""
    before = getattr(_this_thread, "alone", False)
    _this_thread.alone = True
    try:
        with one_blas_thread():
            yield
    finally:
        _this_thread.alone = before
