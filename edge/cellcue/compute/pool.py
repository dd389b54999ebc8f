"""The process's one thread pool."""

import contextlib
import functools
import math
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

# Once glibc has freed a block of this size, it keeps twice as much for reuse. Otherwise it returns
# each frame's working arrays to the system, and the page faults add a third to the time.
np.empty(24 * 2**20, np.uint8)

_this_thread = threading.local()
Result = TypeVar("Result")


def available_cores() -> int:
    """The cores that this process may use, which on a Jetson depends on the power mode."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@functools.cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """Keyed on the process, because a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="cellcue-pool")


@contextlib.contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Make `threads` the default of every `run_in_chunks` that this thread calls meanwhile."""
    outer = getattr(_this_thread, "limit", None)
    _this_thread.limit = threads or outer
    try:
        yield
    finally:
        _this_thread.limit = outer


def thread_count(threads: int | None = None) -> int:
    """How many threads a `run_in_chunks` from this thread would use."""
    limit = getattr(_this_thread, "limit", None) or available_cores()
    return min(threads or limit, limit)


def even_chunk(count: int, most: int, threads: int | None = None) -> int:
    """A chunk of at most `most` items with which all threads finish together."""
    sharers = thread_count(threads)
    rounds = max(1, math.ceil(count / (most * sharers)))
    return max(1, math.ceil(count / (rounds * sharers)))


def run_in_chunks(
    work: Callable[[int, int], object], count: int, chunk: int, threads: int | None = None
) -> None:
    """Call `work(start, stop)` for each run of `chunk` items out of `count`, on several threads.

    The chunks are the same for any number of threads. The caller takes its share, and a call
    made from inside `work` stays on its thread, so threaded stages can be nested freely.
    """
    starts = range(0, count, chunk)
    pending = iter(starts)

    def drain() -> None:
        with thread_limit(1):
            for start in pending:
                work(start, min(start + chunk, count))

    helper_count = min(thread_count(threads), len(starts)) - 1
    helpers = [_pool(os.getpid()).submit(drain) for _ in range(helper_count)]
    try:
        drain()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()


def alongside(work: Callable[[], Result]) -> Callable[[], Result]:
    """Begin `work` on another thread, if one may be used. Call what is returned for its result.

    Work that has not begun by then is done by the caller.
    """
    if (threads := thread_count()) == 1:
        return work

    def limited() -> Result:
        with thread_limit(threads - 1):
            return work()

    future = _pool(os.getpid()).submit(limited)
    return lambda: work() if future.cancel() else future.result()
