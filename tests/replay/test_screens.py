"""Many recordings: on local processes, on a Dask cluster, interrupted, and with bad files."""

import contextlib
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from cellcue.errors import CellcueError
from cellcue.replay.screen.workers import worker_count
from tests.replay.support import contents, dividing_movie, invoke, rows, save_movie

WELLS = [f"B{column:02}" for column in range(2, 11)]


def wait_until(condition, process=None):
    """Fails at once if `process`, which should bring the condition about, ends."""
    deadline_s = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline_s and (process is None or process.poll() is None)
        time.sleep(0.02)
    return found


@contextlib.contextmanager
def started(program, *arguments):
    command = [Path(sys.executable).with_name(program), *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def finished_units(out):
    return list(out.glob(".unfinished/*/" + "?" * 16))


def is_writing(process):
    """Whether it is in the middle of a recording. It is left stopped if so."""
    process.suspend()
    if any(file.path.endswith(".tally") for file in process.open_files()):
        return True
    process.resume()
    return False


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plate")
    for seed, well in enumerate(WELLS):
        save_movie(folder / f"{well}.tif", dividing_movie(seed))
    return folder


@pytest.fixture(scope="module")
def expected(plate, tmp_path_factory):
    out = tmp_path_factory.mktemp("one-worker")
    invoke(plate, "--out", out, "--masks", "--workers", 1, "--threads", 1)
    return out


def test_every_output_keeps_the_wells_names(expected, page):
    assert [row["position"] for row in rows(expected / "positions.csv")] == WELLS
    assert sorted(path.name for path in (expected / "masks").iterdir()) == WELLS
    ids = [int(row["id"]) for row in rows(expected / "triggers.csv")]
    assert ids == list(range(1, len(ids) + 1)) and len(ids) > len(WELLS)
    page.goto((expected / "report.html").as_uri())
    page.click("text=B07")
    assert page.inner_text("h1") == "Replay of B07" and page.locator(".strip").count()


def test_an_interrupted_run_on_two_workers_resumes_to_the_same_output(plate, expected, tmp_path):
    arguments = (plate, "--out", tmp_path, "--masks")
    with started("cellcue", "replay", *arguments, "--workers", 2) as command:
        wait_until(lambda: finished_units(tmp_path), command)
        workers = psutil.Process(command.pid).children()
        command.send_signal(signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, workers)))
    assert len(workers) >= 2 and not (tmp_path / "cells.csv").exists()
    with pytest.raises(CellcueError, match="interrupted replay with other"):
        invoke(*arguments, "--diameter", 30)
    done = len(finished_units(tmp_path))
    assert f"already done: {done}." in invoke(*arguments, "--workers", 1)
    assert contents(tmp_path) == contents(expected)


def is_running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_local_worker_that_dies_costs_nothing(plate, tmp_path, expected):
    wells = [plate / f"{well}.tif" for well in WELLS[:2]]
    with started("cellcue", "replay", *wells, "--out", tmp_path, "--workers", 2) as command:
        children = psutil.Process(command.pid).children
        wait_until(lambda: next(filter(is_writing, children()), None), command).kill()
        assert command.wait() == 0
    triggers = [row for row in rows(expected / "triggers.csv") if row["position"] in WELLS[:2]]
    assert rows(tmp_path / "triggers.csv") == triggers


def test_a_cluster_gives_the_same_output_though_a_worker_is_killed(plate, expected, tmp_path):
    notice, out = tmp_path / "scheduler.json", tmp_path / "out"
    private = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    with contextlib.ExitStack() as stack:
        stack.enter_context(
            started("dask", "scheduler", *private, "--port", 0, "--scheduler-file", notice)
        )
        address = json.loads(wait_until(lambda: notice.exists() and notice.read_text()))["address"]
        worker = ("dask", "worker", address, *private, "--no-nanny", "--nthreads", 1)
        workers = [
            stack.enter_context(started(*worker, "--local-directory", tmp_path)) for _ in "ab"
        ]
        command = stack.enter_context(
            started("cellcue", "replay", plate, "--out", out, "--masks", "--scheduler", address)
        )
        watched = [psutil.Process(process.pid) for process in workers]
        wait_until(lambda: next(filter(is_writing, watched), None), command).kill()
        assert command.wait() == 0
    assert contents(out) == contents(expected)


def test_a_bad_file_stops_nothing_and_is_retried_alone(tmp_path, movie):
    paths = [save_movie(tmp_path / day / "A01.tif", movie[:3]) for day in ("mon", "tue")]
    paths[0].write_bytes(b"not a picture")
    arguments = (*paths, "--out", tmp_path / "out", "--workers", 1)
    with pytest.raises(CellcueError, match=r"mon.A01.tif cannot be read"):
        invoke(*arguments)
    assert {row["position"] for row in rows(tmp_path / "out/cells.csv")} == {"tue_A01"}
    assert "Not replayed" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    save_movie(paths[0], movie[:3])
    assert "already done: 1." in invoke(*arguments)
    assert {row["position"] for row in rows(tmp_path / "out/cells.csv")} == {"mon_A01", "tue_A01"}


def test_an_address_that_is_none_is_refused(plate, tmp_path):
    with pytest.raises(CellcueError, match="No Dask scheduler"):
        invoke(plate, "--out", tmp_path, "--scheduler", "nonsense://127.0.0.1")


@pytest.mark.parametrize(("platform", "count"), [("win32", 61), ("linux", 128)])
def test_windows_gets_no_more_workers_than_it_can_wait_on(monkeypatch, platform, count):
    monkeypatch.setattr(sys, "platform", platform)
    assert worker_count(128, job_count=384) == count
