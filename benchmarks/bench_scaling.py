"""Simulated frames of many sizes, counts, channels and positions, through serve and replay."""

import dataclasses
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.figures import Figure
from cellcue.client import Client
from cellcue.core.frame import Frame
from cellcue.demo.daemon_process import DaemonProcess
from cellcue.sim import Specimen

FRAMES = 12
# Width, height, nuclei and channels.
CASES = (
    *((512, 512, 1, 1), (512, 512, 100, 1), (1392, 1040, 300, 1), (1392, 1040, 300, 2)),
    *((1295, 1295, 1000, 1), (2048, 2048, 2500, 1)),
    *((4096, 4096, 1, 1), (4096, 4096, 1000, 1), (4096, 4096, 10_000, 1), (4096, 4096, 10_000, 2)),
)
TEN_TIMES = {
    "cells": ((4096, 4096, 1000, 1), (4096, 4096, 10_000, 1)),
    "pixels and cells": ((1295, 1295, 1000, 1), (4096, 4096, 10_000, 1)),
}


def serve_ms(client: Client, frames: list[Frame]) -> list[float]:
    times_ms = []
    for frame in frames:
        start_s = time.perf_counter()
        result = client.process(frame)
        times_ms.append(1000 * (time.perf_counter() - start_s))
        assert result["status"] == "ok", result
    return times_ms


def replay_s(frames: list[Frame]) -> float:
    """The whole command, with start-up and report."""
    with tempfile.TemporaryDirectory() as folder:
        stack, movie = np.stack([frame.planes for frame in frames]), Path(folder) / "movie.tif"
        tifffile.imwrite(movie, stack, imagej=True, metadata={"axes": "TCYX", "finterval": 60})
        command = [sys.executable, "-m", "cellcue", "replay", movie, "--out", Path(folder) / "out"]
        start_s = time.perf_counter()
        subprocess.run([*command, "--channel", "1"], check=True, capture_output=True)
        return time.perf_counter() - start_s


def measure() -> Iterator[Figure]:
    medians_ms = {}
    with DaemonProcess("--dry-run") as daemon, daemon.client() as client:
        for case in CASES:
            width, height, nuclei, channels = case
            name = f"{width} x {height}, {nuclei} nuclei, {channels} ch"
            specimen = Specimen(1, (height, width), nuclei, position=name, channels=channels)
            frames = list(specimen.frames(FRAMES))
            first_ms, *later_ms = serve_ms(client, frames)
            medians_ms[case] = np.median(later_ms)
            yield Figure(f"serve {name}", medians_ms[case], "ms")
            yield Figure("  first frame, which estimates the diameter", first_ms, "ms")
            yield Figure(f"  replay of {FRAMES} frames", replay_s(frames), "s")
        for what, (small, large) in TEN_TIMES.items():
            ratio = medians_ms[large] / medians_ms[small]
            yield Figure(f"time for ten times the {what}", ratio, "x", at_most=12)

        frames = list(Specimen(2, (512, 512), 100).frames(4))
        plate = [dataclasses.replace(f, position=f"well {k}") for f in frames for k in range(384)]
        later_ms = serve_ms(client, plate)[384:]
        yield Figure("serve 512 x 512, 100 nuclei, 384 positions", np.median(later_ms), "ms")
