"""A followed cell's small frame, from `send` to the first byte at the serial port."""

import os
import select
import statistics
import time
import tty
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.figures import Figure
from cellcue.core.frame import FollowedCell, Frame
from cellcue.demo.daemon_process import DaemonProcess
from cellcue.sim import Specimen

SHAPE, ZOOM, INTERVAL_S = (256, 256), 2, 10.0
FOLLOWS, TURNS = 40, range(-15, 5)  # The onset is at turn 0.
# The daemon's threads are asleep when a real frame comes.
PAUSE_S = 0.004


def follows() -> Iterator[Frame]:
    """Frames at twice the survey's magnification, centred on a cell that divides among others."""
    for seed in range(FOLLOWS):
        specimen = Specimen(
            seed, (192, 192), 14, dividing_share=0.3, dividing_within_s=1800, margin_px=64
        )
        first = specimen.cells_at(0.0)
        row = np.argmin(np.where(first.onset_s > -TURNS[0] * INTERVAL_S, first.onset_s, np.inf))
        cell, middle_px = first.id[row], (specimen.shape[0] - 1) / 2
        followed = FollowedCell("survey", seed + 1, ZOOM * specimen.diameter_px)
        offset_px = first.x_px[row] - middle_px, first.y_px[row] - middle_px
        for seq, turn in enumerate(TURNS):
            time_s = first.onset_s[row] + turn * INTERVAL_S
            cells = specimen.cells_at(time_s, offset_px)
            is_own = (cells.id == cell) | (cells.parent == cell)
            off_px = np.array([cells.x_px[is_own].mean(), cells.y_px[is_own].mean()]) - middle_px
            offset_px = tuple(offset_px + off_px)
            pixels = specimen.view(time_s, "H2B", offset_px, SHAPE, ZOOM)
            yield Frame(f"follow {seed}", seq, time_s, pixels, run="follows", follow=followed)


def measure() -> Iterator[Figure]:
    frames, (wire, port) = list(follows()), os.openpty()
    tty.setraw(port)
    options = ("--serial", os.ttyname(port), "--dialect", "line")
    to_port_s, to_result_s = [], []
    with DaemonProcess(*options) as daemon, daemon.client() as client:
        client.wait_until_ready()
        # The first pass finds the frames that fire, and the second waits for them at the port.
        fires = []
        for frame in frames:
            time.sleep(PAUSE_S)
            start_s = time.perf_counter()
            fires.append(bool(client.process(frame)["triggers"]))
            to_result_s.append(time.perf_counter() - start_s)
        for frame, will_fire in zip(frames, fires, strict=True):
            again = replace(frame, position=f"{frame.position} again")
            while select.select([wire], [], [], PAUSE_S)[0]:
                os.read(wire, 65536)
            start_s = time.perf_counter()
            client.send(again)
            if will_fire:
                assert select.select([wire], [], [], 10)[0]
                to_port_s.append(time.perf_counter() - start_s)
            client.receive(10)
    os.close(wire)
    os.close(port)
    yield Figure("simulated 256 x 256 frames that fire", len(to_port_s), at_least=20)
    yield Figure(
        "  send to the serial port", 1000 * statistics.median(to_port_s), "ms", at_most=1.5
    )
    yield Figure("any such frame, send to its result", 1000 * statistics.median(to_result_s), "ms")
