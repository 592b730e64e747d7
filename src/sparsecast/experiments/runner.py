"""Running an experiment as numbered chunks whose totals add up.

Each chunk has a seed of its own and totals are added in order, so the result is the same on any executor,
with any number of workers, and across any interruption.
"""

import pickle
import tempfile
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Seed
from ..files.atomic import PathLike, load_archive, save_archive
from ..parallel import as_worker, cores, one_blas_thread
from ..progress import progress_bar

CHECKPOINT_VERSION = 1
_SECONDS_BETWEEN_SAVES = 1.0
_IN_FLIGHT_ELSEWHERE = 1024  # enough to keep a cluster busy, and few enough to bound memory

#: Gives the totals of one chunk, from its number and its generator.
Chunk = Callable[[int, np.random.Generator], np.ndarray]


def run_chunks(
    chunk: Chunk, count: int, facts: dict[str, Any], *,
    rng: Seed, executor: Any, checkpoint: PathLike | None, progress: bool | None,
) -> np.ndarray:  # fmt: skip
    """The sum of `count` chunks. `facts` describes the experiment, so that a checkpoint can be matched."""
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(
            f"executor is {executor!r}; it must be a concurrent.futures executor or a Dask Client"
        )
    seed = int(np.random.default_rng(rng).integers(2**63))
    done, totals, first = 0, np.zeros(1), np.zeros(1)
    if checkpoint is not None and Path(checkpoint).exists():
        done, seed, totals, first = _resume(checkpoint, chunk, facts, None if rng is None else seed)

    def save() -> None:
        if checkpoint is not None and done:
            state = {"experiment": facts, "seed": seed, "chunks_done": done}
            save_archive(
                checkpoint, "checkpoint", CHECKPOINT_VERSION, state, totals=totals, first_chunk=first
            )

    in_flight: deque[Future[np.ndarray]] = deque()
    with ExitStack() as stack:
        window = 4 * cores() if executor is None else _IN_FLIGHT_ELSEWHERE
        submit = stack.enter_context(_workers(executor, chunk))
        show = stack.enter_context(progress_bar(facts["kind"], count, progress))
        stack.callback(lambda: [future.cancel() for future in in_flight])
        stack.callback(save)
        saved_at = -np.inf
        while done < count:
            for index in range(done + len(in_flight), min(done + window, count)):
                in_flight.append(submit(seed, index))
            result = in_flight.popleft().result()
            totals, first, done = totals + result, first if done else result, done + 1
            show(done)
            if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                save()
                saved_at = time.monotonic()
    return totals


@contextmanager
def _workers(executor: Any, chunk: Chunk) -> Iterator[Callable[[int, int], Future[np.ndarray]]]:
    """Yields a function that starts a chunk. `chunk` may hold a user's matrix, so it travels only once."""
    if executor is None:
        with one_blas_thread(), ThreadPoolExecutor(cores()) as threads:
            yield lambda seed, index: threads.submit(_run_chunk, chunk, seed, index)
    elif hasattr(executor, "get_executor"):
        # Unlike scattered data, a task's result waits for workers to start, and survives their loss.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            on_cluster = executor.submit(_itself, chunk, pure=False)
        yield partial(executor.get_executor(pure=False).submit, _run_chunk, on_cluster)
    elif isinstance(executor, ProcessPoolExecutor):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "chunk.pickle")
            path.write_bytes(pickle.dumps(chunk))
            yield lambda seed, index: executor.submit(_run_chunk, partial(_stored_chunk, path), seed, index)
    else:
        yield partial(executor.submit, _run_chunk, chunk)


def _itself(chunk: Chunk) -> Chunk:
    return chunk


def _stored_chunk(path: Path, index: int, rng: np.random.Generator) -> np.ndarray:
    return _unpickled(path)(index, rng)


@lru_cache(maxsize=1)
def _unpickled(path: Path) -> Chunk:
    return pickle.loads(path.read_bytes())


def _run_chunk(chunk: Chunk, seed: int, index: int) -> np.ndarray:
    with as_worker():
        return chunk(index, np.random.default_rng([seed, index]))


def _resume(
    path: PathLike, chunk: Chunk, facts: dict[str, Any], seed: int | None
) -> tuple[int, int, np.ndarray, np.ndarray]:
    state, arrays = load_archive(path, "checkpoint", CHECKPOINT_VERSION)
    stored = state["experiment"]
    differences = [
        f"{name} was {stored.get(name)}, not {value}"
        for name, value in facts.items()
        if not _same(stored.get(name), value)
    ]
    if seed not in (None, state["seed"]):
        differences.append("rng was another")
    # Running the first chunk again also catches what no description shows, such as a matrix's entries.
    if not differences and not _same(_run_chunk(chunk, state["seed"], 0), arrays["first_chunk"], 1e-5):
        differences.append("its first trials came out otherwise")
    if differences:
        raise ValueError(
            f"checkpoint {path} is of a different experiment ({'; '.join(differences)}); use another file"
        )
    return state["chunks_done"], state["seed"], arrays["totals"], arrays["first_chunk"]


def _same(a: Any, b: Any, tolerance: float = 1e-7) -> bool:
    if isinstance(a, float | np.ndarray) and isinstance(b, float | np.ndarray):
        return np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=tolerance, atol=1e-18)
    return bool(a == b)
