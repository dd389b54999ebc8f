"""`sightings.jsonl`: all that an event rule is told, so that it can decide again without pixels."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from cellcue.calibration.stage import StageCalibration
from cellcue.core.frame import Frame
from cellcue.core.results import Event, FrameResult, Trigger
from cellcue.errors import CellcueError
from cellcue.rules.firing import PositionRules
from cellcue.rules.history import PositionHistory, RunHistory
from cellcue.rules.schema import OnEvent, Rule
from cellcue.tracking.tracker import Step

SIGHTINGS_FILE = "sightings.jsonl"


class Sightings(NamedTuple):
    """One frame's line. It is also the part of the tracker's step that an event rule reads."""

    position: str
    run: str | None
    seq: int
    time_s: float
    shape: Sequence[int]
    stage_um: tuple[float, float] | None
    pixel_size_um: float | None
    diameter_px: float
    shift_px: tuple[float, float]
    events: list[Event]

    def blank_frame(self) -> Frame:
        pixels = np.broadcast_to(np.uint8(0), self.shape)
        return Frame(
            *(self.position, self.seq, self.time_s, pixels, self.run),
            pixel_size_um=self.pixel_size_um,
            stage_um=self.stage_um,
        )


def note_sightings(path: Path, position: str, frame: Frame, result: FrameResult) -> None:
    """Append the frame's line, unless it is flawed: the rules are not shown such a frame."""
    line = Sightings(
        *(position, frame.run, frame.seq, frame.time_s, frame.pixels.shape[-2:]),
        *(frame.stage_um, frame.pixel_size_um, result.diameter_px or 0.0, result.shift_px),
        list(result.events),
    )
    with path.open("a", encoding="ascii", newline="") as file:
        if not result.flaw:
            file.write(json.dumps(line._asdict(), default=lambda number: number.item()) + "\n")


def read_sightings(path: Path) -> list[Sightings]:
    try:
        with path.open(encoding="ascii") as lines:
            return [
                Sightings(**fields | {"events": [Event(*event) for event in fields["events"]]})
                for fields in map(json.loads, lines)
            ]
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise CellcueError(f"{path} is missing or damaged: replay the recording again.") from error


def decide_again(
    frames: Sequence[Sightings], rules: tuple[Rule, ...], calibration: StageCalibration | None
) -> Iterator[Trigger]:
    """What event `rules` fire in the `frames` of one recording, visited as a replay does."""
    assert all(isinstance(rule.condition, OnEvent) for rule in rules)
    runs: dict[str | None, RunHistory] = defaultdict(RunHistory)
    positions: dict[str, PositionRules] = {}
    for seen in sorted(frames, key=lambda seen: seen.seq):
        if seen.position not in positions:
            positions[seen.position] = PositionRules(PositionHistory(runs[seen.run]))
        step, frame = cast(Step, seen), seen.blank_frame()
        triggers = positions[seen.position].fire(rules, step, seen.events, frame, calibration)
        yield from (trigger for trigger in triggers if not trigger.held_back)
