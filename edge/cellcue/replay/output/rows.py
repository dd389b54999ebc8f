"""The rows of `frames.csv` and `held_back.csv`."""

from typing import Any

from cellcue.core.results import TRIGGER_COLUMNS, FrameResult, Trigger

FRAME_COLUMNS = ("position", "seq", "time_s", "nuclei", "flaw")
HELD_COLUMNS = (*TRIGGER_COLUMNS[1:], "reason")


def frame_row(result: FrameResult) -> tuple[Any, ...]:
    return result.position, result.seq, result.time_s, len(result.cells or ()), result.flaw


def held_row(trigger: Trigger) -> dict[str, Any]:
    return trigger.fields(0) | {"reason": trigger.held_back}
