"""Daemons that are killed, run out of disk or lose a thread."""

import os
import resource
import signal
import socket
import threading

import numba
import pytest

from cellcue.client.sender import NoAnswer
from cellcue.compute.jit import kernel
from cellcue.demo.daemon_process import DaemonProcess
from cellcue.journal import RecordedRun, read_journal, recorded_runs
from cellcue.service.logs import Throttle, daemon_log, log
from tests.service.support import (
    PATIENCE_S,
    Terminal,
    eventually,
    fired,
    held_back,
    movie,
    places,
    play,
)

PATIENT_RULE = '[[rules]]\nname = "{}"\nevent = "anaphase_onset"\ndeadline_s = {}\n'
SABOTAGE = """
import os
from cellcue.pipeline import Pipeline

process = Pipeline.process

def sabotaged(self, frame, *arguments):
    if frame.position == "poison":
        raise RuntimeError("a bug")
    if frame.position == "hang":
        open(os.environ["LATCH"]).read()
    return process(self, frame, *arguments)

Pipeline.process = sabotaged
"""


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "cellcue.toml"
    path.write_text(PATIENT_RULE.format("onset", 600))
    return path


def kill(daemon):
    daemon.process.kill()
    daemon.process.wait()


def test_a_kill_on_a_full_disk_loses_no_trigger_and_repeats_none(config):
    with (
        Terminal() as terminal,
        DaemonProcess("--config", config, "--serial", terminal.port, "--dialect", "line") as daemon,
        daemon.client() as client,
    ):
        first = fired(play(client, movie("A1")))
        eventually(
            lambda: daemon.commands().status()["triggers"]["outcomes"] == {"sent": len(first)}
        )
        eventually(lambda: len(read_journal(daemon.state_dir)) >= len(first))
        # Like a full disk, this lets the ledger be overwritten and the journal grow no further.
        journal_bytes = next(daemon.state_dir.glob("journal/*.jsonl")).stat().st_size
        full = (max(journal_bytes, 256 * (2 * len(first) + 1)), resource.RLIM_INFINITY)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, full)
        second = fired(play(client, movie("A2")))
        assert places(second) == places(first) != []
        eventually(lambda: daemon.commands().status()["problems"])
        terminal.lines(at_least=2 * len(first))
        daemon.commands().disarm()
        kill(daemon)

        assert not client.send(movie("while down")[0], timeout_s=0.2)
        daemon.start()
        assert daemon.commands().status()["armed"] is False
        daemon.commands().arm()
        resent = play(client, movie("A1") + movie("A2"))
        assert not fired(resent)
        assert places(held_back(resent, "fired_before_restart")) == places(first + second)
        third = fired(play(client, movie("A1", run="next")))
        assert places(third) == places(first)
        assert daemon.commands().status()["positions"] == 2

        daemon.commands().disarm()
        daemon.process.send_signal(signal.SIGINT)
        assert daemon.process.wait(PATIENCE_S) == 0
        ids = [trigger["id"] for trigger in first + second + third]
        assert ids == sorted(set(ids))
        assert len(terminal.lines()) == len(ids)
        assert [e.id for e in read_journal(daemon.state_dir) if e.outcome != "held_back"] == ids
        daemon.start()
        assert daemon.commands().status()["armed"] is True
        assert "Traceback" not in daemon.log


def test_a_recorded_run_repeats_exactly(config):
    with DaemonProcess("--config", config, "--record") as daemon, daemon.client() as client:
        results = play(client, movie("plain") + movie("plain")[:2])
        daemon.commands().disarm()
        results += play(client, movie("held"))
        daemon.commands().arm()
        config.write_text(PATIENT_RULE.format("hasty", 1e-6) + PATIENT_RULE.format("new", 600))
        daemon.commands().reload()
        results += play(client, movie("reloaded"))
        burst = [f for turn in zip(movie("X"), movie("Y", seed=2), strict=True) for f in turn]
        assert all(client.send(frame, PATIENCE_S) for frame in burst)
        results += [client.receive(PATIENCE_S) for _ in burst]
        assert daemon.stop() == 0
        assert "No --serial port" in daemon.log

        (folder,) = recorded_runs(daemon.state_dir)
        recorded = RecordedRun(folder)
        assert recorded.lost_steps == 0
        repeats = [repeat for repeat in recorded.repeat() if repeat.result.status == "ok"]
    live = [result for result in results if result["status"] == "ok"]
    assert held_back(live, "disarmed") and held_back(live, "stale") and fired(live)
    for repeat, result in zip(repeats, live, strict=True):
        again = repeat.result
        assert again.cell_columns() == result["cells"]
        numbered = zip(again.triggers, repeat.trigger_ids, strict=True)
        assert [trigger.fields(number) for trigger, number in numbered] == result["triggers"]
        assert [t.held_back for t in again.held_back] == [t["reason"] for t in result["held_back"]]


def test_systemd_hears_of_readiness_a_hung_loop_and_a_dead_thread(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SABOTAGE)
    os.mkfifo(latch := tmp_path / "latch")
    address = f"cellcue-test-{os.getpid()}"
    env = os.environ | {
        "PYTHONPATH": str(tmp_path),
        "LATCH": str(latch),
        "NOTIFY_SOCKET": f"@{address}",
        "WATCHDOG_USEC": "400000",
    }
    systemd = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    systemd.bind(f"\0{address}")

    def hear(within_s):
        systemd.settimeout(within_s)
        try:
            return systemd.recv(100)
        except TimeoutError:
            return None

    with systemd, DaemonProcess("--dry-run", env=env) as daemon, daemon.client() as client:
        assert [hear(PATIENCE_S), hear(PATIENCE_S)] == [b"READY=1", b"WATCHDOG=1"]
        assert client.send(movie("hang")[0], PATIENCE_S)
        eventually(lambda: hear(0.8) is None)
        assert daemon.commands().status()["frames"]["ok"] == 0
        assert hear(0.3) is None
        latch.write_text("go on")
        assert hear(PATIENCE_S) == b"WATCHDOG=1"

        poison = movie("poison")
        assert "a bug" in client.process(poison[0])["reason"]
        assert client.process(movie("healthy")[0])["status"] == "ok"
        assert [result["status"] for result in play(client, poison[1:3])] == ["rejected"] * 2
        assert daemon.process.wait(PATIENCE_S) == 1
        assert "frame loop thread died" in daemon.log
        with pytest.raises(NoAnswer):
            client.process(poison[3], timeout_s=0.2)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_truncated_kernel_cache_is_compiled_again(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def double(value):
        return 2 * value

    assert kernel(double)(2) == 4
    (cached,) = tmp_path.rglob(f"*.{suffix}")
    os.truncate(cached, cached.stat().st_size // 2)
    for cache_hits in (0, 1):
        restarted = kernel(double)
        assert restarted(2) == 4
        assert restarted.stats.cache_hits.total() == cache_hits


def test_journald_gets_levels_and_no_second_clock(capfd, monkeypatch):
    monkeypatch.setattr(threading, "excepthook", threading.excepthook)
    monkeypatch.setenv("JOURNAL_STREAM", f"{os.fstat(2).st_dev}:{os.fstat(2).st_ino}")
    with daemon_log():
        throttle = Throttle()
        for _ in range(100):
            throttle.log("Dropped.")
        log.error("Two\nlines.")
    assert capfd.readouterr().err == "<4>Dropped.\n<3>Two\n<3>lines.\n"
