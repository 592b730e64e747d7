"""Threads for work that releases the GIL, without fighting the BLAS library's own."""

import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()
_limiting = threading.Lock()


def cores() -> int:
    """How many threads the caller may start: one if it is itself a worker."""
    if getattr(_this_thread, "alone", False):
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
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


def map_runs(function: Callable[[slice], Result], count: int, size: int) -> list[Result]:
    """`function` on each run of `size` among `count` items, on all cores."""
    return thread_map(function, [slice(start, start + size) for start in range(0, count, size)])


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401 (SciPy carries a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread in the whole process, unless that is already being done.

    threadpoolctl lets only the thread that set a limit lift it. So whoever starts workers must hold the
    limit for them, or it would end with the first worker to finish.
    """
    if not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with _thread_pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        _limiting.release()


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
