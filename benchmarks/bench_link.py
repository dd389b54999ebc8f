"""The serial link: its delay, its conduct over a bad cable, and a long run of fuzzing."""

import contextlib
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from cellcue_bridge.link import Link
from cellcue_bridge.virtual import VirtualController
from tests.bridge.boards import SimulatedUno, VirtualBoard, build_uno
from tests.bridge.cable import Outcomes, cue, run_over_bad_cable
from tests.bridge.fuzzing import fuzz

TIMED_TRIGGERS = 300
FUZZED_INPUTS = 1_000_000
FIELDS = {"rule": "anaphase_onset", "position": "A1", "seq": 7, "x_px": 10.5, "y_px": 33.25}


def measure() -> Iterator[Figure]:
    yield Figure("decision to first byte read, line (median)", _line_delay_ms(), "ms", at_most=1)
    yield Figure("decision to virtual pulse, native (median)", _pulse_delay_ms(), "ms", at_most=1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from _bad_cable("virtual controller", VirtualBoard(), folder, 10_000, 0.001, 200)
        with contextlib.closing(SimulatedUno(*build_uno(folder))) as uno:
            yield from _bad_cable("firmware in simavr", uno, folder, 200, 1.0, 20)
    yield Figure(f"faults in {FUZZED_INPUTS:,} fuzzed inputs", fuzz(FUZZED_INPUTS, 1), at_most=0)


def _line_delay_ms() -> float:
    wire, port = os.openpty()
    delays_s = []
    with Link(os.ttyname(port), "line", on_outcome=Outcomes()) as link:
        for index in range(TIMED_TRIGGERS):
            time.sleep(0.005)
            decided_s = time.monotonic()
            link.submit(cue(index, **FIELDS))
            os.read(wire, 4096)
            delays_s.append(time.monotonic() - decided_s)
    os.close(wire)
    os.close(port)
    return 1000 * statistics.median(delays_s)


def _pulse_delay_ms() -> float:
    outcomes, delays_s = Outcomes(), []
    with VirtualController() as controller, Link(controller.port, on_outcome=outcomes) as link:
        link.wait_until_connected(10)
        for index in range(TIMED_TRIGGERS):
            time.sleep(0.005)
            decided_s = time.monotonic()
            link.submit(cue(index))
            outcomes.of(index)
            delays_s.append(controller.pulses[index].start_s - decided_s)
    return 1000 * statistics.median(delays_s)


def _bad_cable(
    name: str, board: object, folder: Path, count: int, width_step_ms: float, unplug_every: int
) -> Iterator[Figure]:
    outcomes, faults = run_over_bad_cable(board, folder, count, width_step_ms, unplug_every)
    for fault, times in faults.items():
        yield Figure(f"{name}, {count:,} triggers: {fault}", times, at_most=0)
    for outcome, times in outcomes.most_common():
        yield Figure(f"{name}, {count:,} triggers: {outcome}", times)
