"""What the daemon itself costs: start-up, idling, memory, and its share of a frame's latency."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure, data_folder, median_seconds
from cellcue.demo.daemon_process import DaemonProcess
from cellcue.replay import ReadOptions, open_recording
from cellcue.rules.schema import event_rule
from cellcue_bridge.virtual import VirtualController

IDLE_S = 10.0


def memory_mb(daemon: DaemonProcess, kind: str = "VmRSS") -> float:
    """The resident memory now, or with `VmHWM` its peak."""
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.findall(rf"{kind}:\s*(\d+)", status)[0]) * 1024 / 1e6


def cpu_seconds(daemon: DaemonProcess) -> float:
    fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def command_seconds(*arguments: str) -> float:
    command = [sys.executable, "-m", "cellcue", *arguments]
    return median_seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def restart_seconds(daemon: DaemonProcess) -> float:
    daemon.stop()
    start_s = time.perf_counter()
    daemon.start()
    return time.perf_counter() - start_s


def measure() -> Iterator[Figure]:
    with open_recording(data_folder() / "movies/hela/02", ReadOptions(interval_s=1800)) as movie:
        frames = list(movie.frames())
    with VirtualController() as controller, DaemonProcess("--serial", controller.port) as daemon:
        ready_s = statistics.median(restart_seconds(daemon) for _ in range(3))
        yield Figure("ready, with a warm kernel cache", ready_s, "s", at_most=3)
        status_s = command_seconds("status", "--control", daemon.control)
        yield Figure("cellcue status", status_s, "s", at_most=0.3)
        yield Figure("cellcue --help", command_seconds("--help"), "s", at_most=0.3)

        with daemon.client() as client:
            for frame in frames:
                client.process(frame)
            peak_mb = memory_mb(daemon, "VmHWM")
            yield Figure("peak resident memory over hela/02", peak_mb, "MB", at_most=400)
            # A repeat takes the whole path of a frame, except that the pipeline drops it unseen.
            trip_ms = 1000 * median_seconds(lambda: client.process(frames[-1]), repeats=200)
            yield Figure("round trip of a dense frame, without the pipeline", trip_ms, "ms")
            inside_ms = statistics.median(
                client.process(frames[-1])["latency_ms"] for _ in range(200)
            )
            yield Figure("of which between the daemon's two sockets", inside_ms, "ms")

            # The movie came faster than the controller can pulse; by the deadline all is over.
            time.sleep(event_rule("anaphase_onset").deadline_s)
            before_s = cpu_seconds(daemon)
            time.sleep(IDLE_S)
            share = 100 * (cpu_seconds(daemon) - before_s) / IDLE_S
            yield Figure(
                "idle, with a sender and a controller connected", share, "% core", at_most=1
            )
