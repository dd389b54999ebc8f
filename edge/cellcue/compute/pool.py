"""The process's one thread pool."""

import contextlib
import functools
import math
import os
import queue
import threading
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np

# Once glibc has freed a block of this size, it keeps twice as much for reuse. Otherwise it returns
# each frame's working arrays to the system, and the page faults add a third to the time.
np.empty(24 * 2**20, np.uint8)


class _ThisThread(threading.local):
    limit: int | None = None


_this_thread = _ThisThread()
Result = TypeVar("Result")
# `alongside` or `later`.
Begin = Callable[[Callable[[], Any]], Callable[[], Any]]


def available_cores() -> int:
    """The cores that this process may use, which on a Jetson depends on the power mode."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Task(Generic[Result]):
    """Work that is done once, by whichever thread comes to it first.

    Unlike a future, it lets a thread that waits for it do other work meanwhile.
    """

    def __init__(self, work: Callable[[], Result], threads: int) -> None:
        self._work: Callable[[], Result] | None = work
        self._threads, self._queue = threads, _queue(os.getpid(), threads)
        self._claim, self._unfinished = threading.Lock(), threading.Lock()
        self._error: BaseException | None = None
        self._unfinished.acquire()
        self._queue.put(self)

    def run(self) -> None:
        if not (self._claim.acquire(blocking=False) and self._work):
            return
        outer, _this_thread.limit = _this_thread.limit, self._threads
        try:
            self._result = self._work()
        except BaseException as error:
            self._error = error
        # It may stay in the queue for a while, and must not keep a frame alive.
        self._work, _this_thread.limit = None, outer
        self._unfinished.release()

    def result(self, helping: bool = True) -> Result:
        self.run()
        while helping and self._unfinished.locked():
            try:
                self._queue.get_nowait().run()
            except queue.Empty:
                break
        with self._unfinished:
            if self._error:
                raise self._error
            return self._result


@functools.cache
def _queue(process_id: int, threads: int) -> "queue.SimpleQueue[_Task]":
    """Keyed on the process, because a forked child has none of its parent's threads."""
    tasks: queue.SimpleQueue[_Task] = queue.SimpleQueue()

    def serve() -> None:
        while True:
            tasks.get().run()

    for index in range(threads - 1):
        threading.Thread(target=serve, name=f"cellcue-pool_{index}", daemon=True).start()
    return tasks


@contextlib.contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Make `threads` the default of every `run_in_chunks` that this thread calls meanwhile."""
    outer = _this_thread.limit
    _this_thread.limit = threads or outer or available_cores()
    try:
        yield
    finally:
        _this_thread.limit = outer


def thread_count(threads: int | None = None) -> int:
    """How many threads a `run_in_chunks` from this thread would use."""
    limit = _this_thread.limit or available_cores()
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
    starts, outer = range(0, count, chunk), _this_thread.limit
    pending = iter(starts)

    def drain() -> None:
        _this_thread.limit = 1
        for start in pending:
            work(start, min(start + chunk, count))

    sharers = thread_count(threads) if len(starts) > 1 else 1
    helpers = [_Task(drain, sharers) for _ in range(min(sharers, len(starts)) - 1)]
    try:
        drain()
    finally:
        _this_thread.limit = outer
        for helper in helpers:
            helper.result(helping=False)


def alongside(work: Callable[[], Result]) -> Callable[[], Result]:
    """Begin `work` on another thread, if one may be used. Call what is returned for its result.

    Work that has not begun by then is done by the caller, who otherwise helps with its chunks.
    """
    threads = thread_count()
    return later(work) if threads == 1 else _Task(work, threads).result


def later(work: Callable[[], Result]) -> Callable[[], Result]:
    """In place of `alongside`, for work that is too brief to be worth waking a thread."""
    results: list[Result] = []

    def result() -> Result:
        if not results:
            results.append(work())
        return results[0]

    return result
