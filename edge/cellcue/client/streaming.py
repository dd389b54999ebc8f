"""Playing frames into a daemon, as a microscope would."""

import time
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from cellcue.client.sender import Client, NoAnswer
from cellcue.core.frame import Frame
from cellcue.core.wording import counted

_SILENCE_S = 60.0


def stream(
    client: Client, frames: Iterable[Frame], rate_hz: float | None = None, run: str | None = None
) -> Iterator[dict[str, Any]]:
    """Send `frames` as one new run, and yield the result of each.

    Without `rate_hz`, each frame waits for the result of the one before, so none is dropped.
    """
    run = run or uuid.uuid4().hex[:12]
    in_run = (replace(f, run=f"{run}/{f.run}" if f.run else run) for f in frames)
    if rate_hz is None:
        return map(client.process, in_run)
    return _at_rate(client, in_run, rate_hz)


def _at_rate(client: Client, frames: Iterator[Frame], rate_hz: float) -> Iterator[dict[str, Any]]:
    awaited: Counter[tuple[str, int]] = Counter()
    runs = set()

    def next_result(until_s: float) -> dict[str, Any] | None:
        while result := client.receive(until_s - time.monotonic()):
            key = (result["position"], result["seq"])
            if key in awaited and ("run" not in result or result["run"] in runs):
                awaited[key] -= 1
                if not awaited[key]:
                    del awaited[key]
                return result
        return None

    start_s = time.monotonic()
    for index, frame in enumerate(frames):
        while result := next_result(start_s + index / rate_hz):
            yield result
        if not client.send(frame, _SILENCE_S):
            raise NoAnswer(f"The daemon took no frame for {_SILENCE_S:g} s. See its log.")
        awaited[frame.position, frame.seq] += 1
        runs.add(frame.run)
    while awaited:
        if not (result := next_result(time.monotonic() + _SILENCE_S)):
            raise NoAnswer(
                f"{counted(awaited.total(), 'frame')} got no result. See the daemon's log."
            )
        yield result
