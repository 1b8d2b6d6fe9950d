"""Runs indexed replicates on threads, in processes or on a Dask cluster."""

import math
import pickle
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import batched
from typing import Any

lazy from distributed import Client
lazy from distributed.protocol.pickle import dumps
lazy from joblib import Parallel, delayed, parallel_config
lazy from threadpoolctl import threadpool_limits

from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.core.progress import ProgressCallback

_CONNECT_TIMEOUT_SECONDS = 10
_TIMING_SECONDS = 0.05
# A batch should outweigh its overhead, and be short enough for Ctrl-C to be prompt.
_BATCH_SECONDS = 0.12
_MIN_BATCH_COUNT = 12
_MIN_SECONDS_TO_START_PROCESSES = 1.0
_MIN_SECONDS_TO_USE_PROCESSES = 0.2
_UNPICKLABLE_MESSAGE = "The learner cannot be sent to other processes, since it cannot be pickled."
_requested_seconds = 0.0
"""The total work requested of processes. They outlive a run, so short runs share their start-up."""


@dataclass(frozen=True)
class ParallelConfig:
    """Where replicates run, and in batches of what size."""

    worker_count: int | None = None
    """If None, every core is used."""
    has_processes: bool = False
    """Whether the workers are processes, for work that holds the GIL."""
    scheduler: str | None = None
    batch_size: int | None = 1
    """The number of replicates in a task. If None, the first replicates are timed in this process.
    That sets the batch size, and keeps the rest here if starting processes would take longer.
    """

    @property
    def is_threaded(self) -> bool:
        return not (self.has_processes or self.scheduler)


def map_replicates[T](
    replicate: Callable[[int], T],
    replicate_count: int,
    config: ParallelConfig,
    progress: ProgressCallback,
) -> Iterator[T]:
    """Yield `replicate(index)` for each index below `replicate_count`, in order."""
    timings: list[float] = []
    while (
        config.batch_size is None
        and len(timings) < replicate_count
        and sum(timings[1:]) < _TIMING_SECONDS
    ):
        start_time = time.perf_counter()
        result = replicate(len(timings))
        timings.append(time.perf_counter() - start_time)
        yield result
        progress("Resampling", len(timings), replicate_count)
    if timings:
        config = _tune_config(
            config, statistics.median_low(timings), replicate_count - len(timings)
        )
    yield from _map_on_workers(replicate, len(timings), replicate_count, config, progress)


def _tune_config(
    config: ParallelConfig, replicate_seconds: float, remaining_count: int
) -> ParallelConfig:
    global _requested_seconds
    seconds = replicate_seconds * remaining_count
    if config.worker_count == 1 or (
        config.has_processes and seconds < _MIN_SECONDS_TO_USE_PROCESSES
    ):
        return ParallelConfig(worker_count=1)
    if config.has_processes:
        _requested_seconds += seconds
        if _requested_seconds < _MIN_SECONDS_TO_START_PROCESSES:
            return ParallelConfig(worker_count=1)
    batch_size = min(
        _BATCH_SECONDS / max(replicate_seconds, 1e-3), remaining_count / _MIN_BATCH_COUNT
    )
    return replace(config, batch_size=max(math.ceil(batch_size), 1))


def _map_on_workers[T](
    replicate: Callable[[int], T],
    completed_count: int,
    replicate_count: int,
    config: ParallelConfig,
    progress: ProgressCallback,
) -> Iterator[T]:
    run_batch = _run_batch if config.is_threaded else _run_batch_single_threaded
    batches = batched(range(completed_count, replicate_count), config.batch_size or 1, strict=False)
    with _open_workers(config, replicate) as parallel:
        results = parallel(delayed(run_batch)(replicate, batch) for batch in batches)
        try:
            for batch_results in results:
                yield from batch_results
                completed_count += len(batch_results)
                progress("Resampling", completed_count, replicate_count)
        except pickle.PicklingError as error:
            raise InputError(
                f"{_UNPICKLABLE_MESSAGE} Pass --jobs 1 to run it in this one."
            ) from error
        except BrokenExecutor as error:
            raise InputError(
                "A worker process ended unexpectedly. It may have run out of memory, or been "
                "unable to import the learner. Pass --jobs 1 to run everything in this process."
            ) from error
        finally:
            if completed_count < replicate_count:
                # joblib warns of the work that was abandoned, as it is after Ctrl-C.
                with warnings.catch_warnings(action="ignore"):
                    results.close()


def _run_batch[T](replicate: Callable[[int], T], batch: tuple[int, ...]) -> list[T]:
    return [replicate(index) for index in batch]


def _run_batch_single_threaded[T](replicate: Callable[[int], T], batch: tuple[int, ...]) -> list[T]:
    """Run `batch` on one thread, since the thread count changes a learner's rounding errors."""
    with threadpool_limits(1), parallel_config("sequential"):
        return _run_batch(replicate, batch)


@contextmanager
def _open_workers(config: ParallelConfig, replicate: object) -> Iterator[Any]:
    with ExitStack() as stack:
        if config.scheduler:
            client = stack.enter_context(_connect_to_scheduler(config.scheduler))
            _check_workers(client, replicate)
            stack.enter_context(parallel_config("dask", client=client, scatter=[replicate]))
            backend = None
        else:
            backend = "loky" if config.has_processes else "threading"
        # Arrays mapped from a file would be read-only, and each kernel compiled again for them.
        yield Parallel(
            config.worker_count or -1, backend, return_as="generator", batch_size=1, max_nbytes=None
        )


def _check_workers(client: Any, replicate: object) -> None:
    """Raise InputError unless every Dask worker can unpickle `replicate`."""
    serialize: Any = dumps
    try:
        payload = serialize(replicate)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"{_UNPICKLABLE_MESSAGE} Leave out --scheduler, and pass --jobs 1."
        ) from error
    try:
        client.run(_load_payload, payload)
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"A Dask worker cannot load the work ({error}). Every worker needs the learner's "
            "module and this version of prognoval. Install them there, or leave out --scheduler."
        ) from error


def _load_payload(payload: bytes) -> None:
    pickle.loads(payload)


@contextmanager
def _connect_to_scheduler(address: str) -> Iterator[Any]:
    if not find_spec("distributed"):
        raise InputError('--scheduler needs Dask. Install it with: pip install "prognoval[dask]"')
    connect: Any = Client
    try:
        client = connect(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {quote_text(address)}. Give the address that it printed "
            "when it started, such as tcp://127.0.0.1:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_TIMEOUT_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The scheduler at {quote_text(address)} has no workers. Start some with "
                "`dask worker`."
            ) from None
        yield client
