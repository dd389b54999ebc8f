"""What the daemon spends a frame on the live page, after the frame's result has left."""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks.figures import Figure
from cellcue.core.frame import Frame
from cellcue.core.results import FrameResult, Trigger
from cellcue.service.dispatcher import Verdict
from cellcue.service.viewing import Viewing

_TRIGGERS_A_FRAME = 3
_RESULT = bytes(40_000)
# Positions, their (H, W), rounds, and the most milliseconds for the median frame.
_CASES = ((1, (700, 1100), 200, 0.2), (8, (2048, 2048), 12, 3.0), (96, (700, 1100), 8, 1.0))


def measure() -> Iterator[Figure]:
    for position_count, shape, rounds, limit_ms in _CASES:
        times_ms = _times_ms(position_count, shape, rounds)
        name = f"{position_count} x {shape[1]} x {shape[0]} px: keep a frame and its strips"
        yield Figure(name, float(np.median(times_ms[len(times_ms) // 2 :])), "ms", at_most=limit_ms)


def _times_ms(position_count: int, shape: tuple[int, int], rounds: int) -> list[float]:
    viewing, times_ms = Viewing(), []
    pixels = np.random.default_rng(0).integers(0, 4096, shape, np.uint16)
    for seq in range(rounds):
        for name in map(str, range(position_count)):
            frame = Frame(name, seq, 600.0 * seq, pixels.copy())
            trigger = Trigger("rule", name, seq, frame.time_s, 1, 300.0, 300.0, 1.0, "seen")
            triggers = (trigger,) * _TRIGGERS_A_FRAME
            result = FrameResult(name, seq, frame.time_s, triggers=triggers, diameter_px=22.0)
            verdict = Verdict(result, [], list(range(_TRIGGERS_A_FRAME)), [])
            start_s = time.thread_time()
            viewing.keep(frame, start_s, verdict, _RESULT)
            times_ms.append(1000 * (time.thread_time() - start_s))
    return times_ms
