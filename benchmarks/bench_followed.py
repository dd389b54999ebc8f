"""A followed cell's small frame, from `send` to the first byte at the serial port."""

import os
import select
import statistics
import time
import tty
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.figures import Figure
from cellcue.core.frame import Frame
from cellcue.demo.daemon_process import DaemonProcess
from cellcue.sim import Specimen

SHAPE, DIAMETER_PX, INTERVAL_S, FRAMES_A_FOLLOW = (256, 256), 40.0, 10.0, 24
FOLLOWS = 40
# The daemon's threads are asleep when a real frame comes.
PAUSE_S = 0.004


def follows() -> Iterator[Frame]:
    """A few nuclei at a high magnification, of which some divide."""
    for seed in range(FOLLOWS):
        specimen = Specimen(
            seed,
            SHAPE,
            6,
            DIAMETER_PX,
            INTERVAL_S,
            position=f"follow {seed}",
            dividing_share=0.3,
            dividing_within_s=INTERVAL_S * (FRAMES_A_FOLLOW - 6),
            dying_share=0,
        )
        yield from (replace(frame, run="follows") for frame in specimen.frames(FRAMES_A_FOLLOW))


def measure() -> Iterator[Figure]:
    frames, (wire, port) = list(follows()), os.openpty()
    tty.setraw(port)
    options = ("--serial", os.ttyname(port), "--dialect", "line", "--diameter", DIAMETER_PX)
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
