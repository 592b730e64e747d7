"""Timing, the outside judge, and the race that gives each peer its best setting."""

import multiprocessing
import statistics
import subprocess
import time
import tracemalloc
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

import sparsecast as sc

GAP = 1e-6
PATIENCE = 25  # times our own time, after which a peer is stopped
_COMPILING = 8.0


@dataclass
class Result:
    """One case. `peers` holds seconds."""

    case: str
    ours: float
    peers: dict
    memory: float | None = None  # peak bytes beyond the input
    allowance: float | None = None
    note: str = ""
    target: float | None = None  # the least ratio, where it is not that of the whole row

    @property
    def fastest(self):
        return min(self.peers, key=self.peers.get)

    @property
    def ratio(self):
        return float(self.peers[self.fastest] / self.ours)


def once(function):
    start = time.perf_counter()
    value = function()
    return time.perf_counter() - start, value


def median_time(function, budget=1.5):
    """The median of at least three runs. The pause lets other libraries' spinning threads go to sleep."""
    time.sleep(0.25)
    times = []
    while len(times) < 3 or (sum(times) < budget and len(times) < 200):
        times.append(once(function)[0])
    return statistics.median(times)


def peak_memory(function):
    """Peak bytes allocated during a call, as tracemalloc sees them (NumPy and Numba both report to it)."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def lasso_gap(A, y, lam, x):
    """The worst relative duality gap over the columns of x, from x alone and apart from all solvers."""
    x = np.reshape(x, (A.shape[1], -1))
    y = np.reshape(y, (A.shape[0], -1))
    residual = y - A @ x
    primal = 0.5 * np.sum(np.abs(residual) ** 2, axis=0) + lam * np.abs(x).sum(axis=0)
    adjoint = A.H if hasattr(A, "H") else A.conj().T
    dual_point = residual / np.maximum(1, np.abs(adjoint @ residual).max(axis=0) / lam)
    dual = np.sum((dual_point.conj() * (y - dual_point / 2)).real, axis=0)
    return float(np.max((primal - dual) / primal))


@dataclass
class Watched:
    """A peer that an oracle stops. `run` takes a function, which it must call on each iterate."""

    run: Callable


@dataclass
class Apart:
    """A peer in another Python. `command` gets a pipe, `problem` and then settings, and times itself."""

    command: list
    problem: dict
    settings: np.ndarray


class _StopError(Exception):
    pass


def race(case, ours, peers, passes, allowance=None):
    """Time `ours` and each peer at the loosest setting whose answer `passes`.

    A peer is `Watched`, `Apart`, or a function of one setting with its settings from loose to tight. It is
    dropped once a run takes far longer than another peer's passing one, or than `PATIENCE` allows.
    """
    if not passes(ours()):
        raise AssertionError(f"{case}: sparsecast's answer fails the outside judge")
    own, memory, times, gave_up_at = median_time(ours), peak_memory(ours), {}, {}
    for name, peer in peers.items():
        best = min(times.values(), default=np.inf)
        limit = min(1.3 * best + 0.3, max(PATIENCE * own, 3))
        if isinstance(peer, Apart):
            passed, seconds = _apart(peer, passes, limit)
            if passed:
                times[name] = seconds
            else:
                gave_up_at[f"{name}, not there yet"] = seconds
            continue
        run, seconds = (
            _first_passing(peer.run, passes, limit)
            if isinstance(peer, Watched)
            else _loosest(*peer, passes, limit)
        )
        if run is None:
            gave_up_at[f"{name}, not there yet"] = seconds
            continue
        times[name] = seconds
        if seconds < 1.2 * best and seconds < 5:  # a contender, and quick enough for one run to mislead
            run()  # compiles and warms up
            times[name] = median_time(run)
    note = "" if times else "no peer reached the gap, so the ratio is a lower bound"
    return Result(case, own, times or gave_up_at, memory, allowance, note)


def _first_passing(run, passes, limit):
    """A run that ends within 2% of the first passing iterate, or None. Its time leaves out the judge."""
    count, due, passed, start = 0, 1, False, time.perf_counter()

    def judge(x):
        nonlocal count, due, passed, start
        count += 1
        if count >= due:
            judging, passed = once(partial(passes, x))
            due, start = 1.02 * count, start + judging
        if passed or time.perf_counter() > start + limit:
            raise _StopError

    def again():
        left = iter(range(count - 1))
        with suppress(StopIteration):
            run(lambda _: next(left))

    with suppress(_StopError):
        run(judge)
    return again if passed else None, time.perf_counter() - start


def _loosest(run, settings, passes, limit):
    """A run at the first passing setting or None, and its time. A child tries them, so it can be killed."""

    def trials():
        run(settings[0])
        sender.send(None)
        for setting in settings:
            seconds, answer = once(partial(run, setting))
            sender.send((bool(passes(answer)), seconds))

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=trials)
    child.start()
    sender.close()  # so a peer that crashes ends the run with EOFError, and does not pass for a slow one
    try:
        if not receiver.poll(limit + _COMPILING):
            return None, limit
        receiver.recv()
        for setting in settings:
            passed, seconds = receiver.recv() if receiver.poll(limit) else (None, limit)
            if passed is not False:
                return (partial(run, setting) if passed else None), seconds
        return None, seconds
    finally:
        child.kill()
        child.join()


def _apart(peer, passes, limit):
    """Whether any setting passes, and the median time of the first that does."""
    ours, theirs = multiprocessing.Pipe()
    child = subprocess.Popen([*peer.command, str(theirs.fileno())], pass_fds=[theirs.fileno()])
    theirs.close()

    def run(setting, patience=None):
        ours.send(float(setting))
        return ours.recv() if ours.poll(patience) else (limit, None)

    try:
        ours.send(peer.problem)
        ours.recv()
        for setting in peer.settings:
            seconds, answer = run(setting, limit)
            if answer is None:
                break
            if passes(answer):
                return True, statistics.median(run(setting)[0] for _ in range(5 if seconds < 1 else 1))
        return False, seconds
    finally:
        child.kill()
        child.wait()


def instance(A, density, noise_var, rng, signals=None, complex=False):
    """Readings of `Sparse(density)` through A."""
    rng, signal = np.random.default_rng(rng), sc.Sparse(density, complex=complex)
    x = np.stack([signal.sample(A.shape[1], rng=rng) for _ in range(signals or 1)], axis=1)
    y = A @ x + np.sqrt(noise_var) * rng.standard_normal((A.shape[0], signals or 1))
    return y if signals else y[:, 0]


def optimal_lam(ensemble, density, noise_var):
    return sc.predict(sc.Sparse(density), ensemble, noise_var=noise_var).lam


def allowance(A, signals=1):
    """The memory limit: 40 vectors of length n for each signal, and 1.5 times a dense matrix."""
    dense = getattr(A, "matrix", A)
    return 40 * A.dtype.itemsize * A.shape[1] * signals + 1.5 * getattr(dense, "nbytes", 0)
