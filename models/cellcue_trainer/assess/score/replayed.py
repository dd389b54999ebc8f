"""What the scoring needs of the folder that `cellcue replay` wrote."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cellcue.errors import CellcueError, suggest
from cellcue.events.detector import ANAPHASE_ONSET
from cellcue.io.own_tables import read_own_table
from cellcue.replay.provenance import Origin, ReplayRecord, read_record
from cellcue.rules.schema import Rule

_START = re.compile(r" \(start \d+\)$")
_TRIGGER_COLUMNS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("id", "seq"), int),
    **dict.fromkeys(("rule", "position", "evidence"), str),
    **dict.fromkeys(("x_px", "y_px", "confidence"), float),
}


@dataclass(frozen=True)
class ReplayedTrigger:
    id: int
    position: str
    seq: int
    x_px: float
    y_px: float
    confidence: float
    evidence: str


@dataclass(eq=False)
class ReplayedPosition:
    """`seqs`, `times_s` and `nuclei` have one entry for each frame that was analysed."""

    origin: Origin
    seqs: list[int] = field(default_factory=list)
    times_s: list[float] = field(default_factory=list)
    nuclei: list[int] = field(default_factory=list)
    triggers: list[ReplayedTrigger] = field(default_factory=list)

    def time_s(self, seq: int) -> float:
        return float(np.interp(seq, self.seqs, self.times_s))

    def cell_hours(self) -> float:
        """The time for which nuclei were watched, added up over the nuclei."""
        return float(np.trapezoid(self.nuclei, self.times_s)) / 3600

    def end_at(self, last_seq: int) -> None:
        kept = int(np.searchsorted(self.seqs, last_seq, side="right"))
        del self.seqs[kept:], self.times_s[kept:], self.nuclei[kept:]
        self.triggers = [trigger for trigger in self.triggers if trigger.seq <= last_seq]


@dataclass(frozen=True)
class Replayed:
    """The chosen positions of a replay, with the triggers of one rule."""

    folder: Path
    record: ReplayRecord
    rule: str
    positions: dict[str, ReplayedPosition]

    @property
    def rule_in_use(self) -> Rule | None:
        """None for a replay by 0.1.0, which kept only the names."""
        rules = self.record.settings.rules if self.record.settings else None
        return next((rule for rule in rules or () if rule.name == self.rule), None)


def read_replay(folder: Path, rule: str | None, positions: Sequence[str]) -> Replayed:
    record = read_record(folder)
    if rule is None and len(record.rules) > 1 and ANAPHASE_ONSET not in record.rules:
        raise CellcueError(
            f"{folder} has several rules: give --rule, one of {', '.join(record.rules)}."
        )
    default_rule = record.rules[0] if len(record.rules) == 1 else ANAPHASE_ONSET
    rule = spelt_as_in(record.rules, rule or default_rule, f"{folder} has no rule")
    names = [spelt_as_in(record.positions, name, f"{folder} has no position") for name in positions]
    chosen = {name: ReplayedPosition(record.positions[name]) for name in names or record.positions}

    columns = {"position": str, "seq": int, "time_s": float, "nuclei": int}
    for row in _rows_by_start(folder, "frames", columns):
        if position := chosen.get(row["position"]):
            position.seqs.append(row["seq"])
            position.times_s.append(row["time_s"])
            position.nuclei.append(row["nuclei"])
    if empty := [name for name, position in chosen.items() if not position.seqs]:
        raise CellcueError(f"{folder / 'frames.csv'} has no frame of {empty[0]}: replay again.")

    for row in _rows_by_start(folder, "triggers", _TRIGGER_COLUMNS):
        if row.pop("rule") == rule and (position := chosen.get(row["position"])):
            position.triggers.append(ReplayedTrigger(**row))
    return Replayed(folder, record, rule, chosen)


def _rows_by_start(
    folder: Path, table: str, columns: Mapping[str, Callable[[str], Any]]
) -> Iterator[dict[str, Any]]:
    """The rows of `frames.csv` or `triggers.csv`, each under its name in `positions.csv`.

    If a recorded run started a position again, all its rows have the live name, start by start.
    """
    starts: dict[str, deque[str]] = defaultdict(deque)
    for row in read_own_table(folder / "positions.csv", {"position": str, table: int}):
        starts[_START.sub("", row["position"])].extend([row["position"]] * row[table])
    for row in read_own_table(folder / f"{table}.csv", columns):
        waiting = starts[row["position"]]
        yield row | {"position": waiting.popleft()} if waiting else row


def spelt_as_in(names: Collection[str], typed: str, complaint: str) -> str:
    """The name that was meant by `typed`, in any letter case.

    A spreadsheet saves the name `02` as `2`, so leading zeros do not matter either.
    """
    if typed in names:
        return typed
    alike = [name for name in names if name.casefold().lstrip("0") == typed.casefold().lstrip("0")]
    if len(alike) != 1:
        raise CellcueError(f"{complaint} {typed!r}. {suggest(typed, names)}")
    return alike[0]
