"""Two workers against one single-threaded worker, on a screen of copies of the HeLa movie."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.movies import HELA_INTERVAL_S
from benchmarks.replaying import command_seconds, linked_hela

_WELLS = 16
_FRAMES = 92


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for well in range(_WELLS):
            linked_hela(scratch / f"plate/B{well + 1:02}", _FRAMES)
        for well in range(2):
            linked_hela(scratch / f"tiny/B{well + 1:02}", 2)

        def seconds(screen: str, workers: int) -> float:
            options = ("--interval", HELA_INTERVAL_S, "--workers", workers, "--threads", 1)
            return command_seconds(scratch / screen, "--out", scratch / "out", *options)

        seconds("tiny", 1)  # Fills the kernel cache.
        start_up_s = [seconds("tiny", workers) for workers in (1, 2)]
        whole_s = [seconds("plate", workers) for workers in (1, 2)]
    for workers, total_s in enumerate(whole_s, 1):
        yield Figure(f"{_WELLS} movies, workers: {workers}", _WELLS * _FRAMES / total_s, "frames/s")
    yield Figure("two workers over one, whole command", whole_s[0] / whole_s[1], "x", at_least=1.7)
    net = (whole_s[0] - start_up_s[0]) / (whole_s[1] - start_up_s[1])
    yield Figure("two workers over one, less start-up", net, "x")
