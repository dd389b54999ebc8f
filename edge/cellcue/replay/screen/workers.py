"""Running jobs: in this process, in others on this machine, or on a Dask cluster."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection

from cellcue.compute.pool import available_cores
from cellcue.errors import CellcueError, import_extra
from cellcue.replay.screen.jobs import Job, run_job

_CONNECT_TIMEOUT_S = 10
_WORKER_TIMEOUT_S = 120
_MAX_WINDOWS_WORKERS = 61  # ProcessPoolExecutor refuses more there.


def worker_count(wanted: int | None, job_count: int) -> int:
    count = min(wanted or available_cores(), job_count)
    return min(count, _MAX_WINDOWS_WORKERS) if sys.platform == "win32" else count


def run_locally(jobs: Sequence[Job], workers: int | None, threads: int | None) -> list[str]:
    """Return the failures' messages. By default there is a worker for each core."""
    workers = worker_count(workers, len(jobs))
    if workers <= 1:
        return sorted({failure for job in jobs for failure in run_job(job, threads)})
    threads = threads or max(1, available_cores() // workers)
    waiting = deque(jobs)
    failures: list[str] = []
    while waiting:
        # One crash costs a pool all its running jobs. Run alone, each shows if it was the cause.
        for suspect in _run_until_crash(waiting, workers, threads, failures):
            if _run_until_crash(deque([suspect]), 1, threads, failures):
                failures.append(_crash_message(suspect))
    return sorted(set(failures))


def run_on_cluster(jobs: Sequence[Job], scheduler: str, threads: int | None) -> list[str]:
    """The scheduler gives a dead worker's jobs to the others."""
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise CellcueError(
            f"No Dask scheduler answers at {scheduler}: give the address that `dask scheduler` "
            "prints, such as tcp://127.0.0.1:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_S)
        except TimeoutError as error:
            raise CellcueError(
                f"{scheduler} has no workers: run dask worker {scheduler}."
            ) from error
        futures = [client.submit(run_job, job, threads or 1, pure=False) for job in jobs]
        failures = []
        for job, future in zip(jobs, futures, strict=True):
            try:
                failures += future.result()
            except distributed.KilledWorker:
                failures.append(_crash_message(job))
            except Exception as error:  # Such as a lost scheduler, or a worker without cellcue.
                failures.append(f"{job.recording}: the cluster could not run it ({error!r}).")
    return sorted(set(failures))


def _crash_message(job: Job) -> str:
    return f"{job.recording}: its worker crashed. The file may be damaged, or too big for memory."


def _run_until_crash(
    waiting: deque[Job], workers: int, threads: int, failures: list[str]
) -> list[Job]:
    """Take jobs from `waiting`. If a worker dies, stop and return those that were running."""
    running: dict[Future[list[str]], Job] = {}
    with contextlib.suppress(BrokenProcessPool), _process_pool(workers) as pool:
        while waiting or running:
            while waiting and len(running) < workers:
                future = pool.submit(run_job, waiting[0], threads)
                running[future] = waiting.popleft()
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                failures += future.result()
                del running[future]
    return list(running.values())


@contextlib.contextmanager
def _process_pool(workers: int) -> Iterator[ProcessPoolExecutor]:
    """Its workers end the moment that the block does, or this process dies."""
    context = multiprocessing.get_context("spawn")  # A fork would copy the locks of other threads.
    listening, lifeline = context.Pipe(duplex=False)
    with ProcessPoolExecutor(workers, context, _follow, (listening,)) as pool, listening, lifeline:
        yield pool


def _follow(lifeline: Connection) -> None:
    def exit_when_cut() -> None:
        with contextlib.suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to answer.
    threading.Thread(target=exit_when_cut, daemon=True).start()
