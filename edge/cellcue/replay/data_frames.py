"""A replay's tables as pandas data frames."""

import contextlib
import warnings
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from cellcue.bundle import Bundle
from cellcue.config import PipelineSettings
from cellcue.core.results import CELL_COLUMNS, TRIGGER_COLUMNS, FrameResult
from cellcue.core.sequence import order
from cellcue.core.wording import counted
from cellcue.errors import import_extra
from cellcue.replay.api import FilePath, build_pipeline
from cellcue.replay.lineage import Lineage
from cellcue.replay.measures import MEASURE_COLUMNS, MeasureTotals
from cellcue.replay.mitosis import DIVISION_COLUMNS
from cellcue.replay.output.rows import FRAME_COLUMNS, HELD_COLUMNS, frame_row, held_row
from cellcue.replay.sources import frames_of

if TYPE_CHECKING:
    from pandas import DataFrame

_WHOLE_OR_UNKNOWN = ("track", "daughter_1", "daughter_2", "entry_seq", "onset_seq")


class ReplayTables(NamedTuple):
    """Each has the rows and columns of the CSV file of its name."""

    cells: "DataFrame"
    triggers: "DataFrame"
    divisions: "DataFrame"
    frames: "DataFrame"
    measurements: "DataFrame"
    held_back: "DataFrame"


@dataclass
class _Series:
    """A position's frames from one start: its tracks count from 1."""

    name: str
    results: list[FrameResult] = field(default_factory=list)
    lineage: Lineage = field(default_factory=Lineage)
    totals: MeasureTotals = field(default_factory=MeasureTotals)


def replay_tables(
    source: FilePath | Any,
    *,
    bundle: Bundle | FilePath | None = None,
    config: FilePath | None = None,
    settings: PipelineSettings | FilePath | None = None,
    diameter: float | None = None,
    threads: int | None = None,
    **read_options: Any,
) -> ReplayTables:
    """Replay `source`, and return the tables that `cellcue replay` writes. It needs pandas.

    Parameters
    ----------
    source, bundle, config, settings, diameter, threads, **read_options
        As for `replay`.

    Examples
    --------
    >>> from cellcue.sim import Specimen
    >>> tables = replay_tables(Specimen(shape=(200, 200), nuclei=8).frames(3))
    >>> tables.cells.groupby("seq").size().index.tolist()
    [0, 1, 2]
    >>> list(tables.divisions.columns[:5])
    ['position', 'track', 'entry_s', 'onset_s', 'duration_s']
    """
    import_extra("pandas", "tables")
    pipeline = build_pipeline(bundle, config, settings, diameter, threads)
    started: list[_Series] = []
    latest: dict[tuple[str | None, str], _Series] = {}
    refusals: Counter[str | None] = Counter()
    with contextlib.closing(frames_of(source, read_options, threads)) as frames:
        for frame in frames:
            result = pipeline.process(frame)
            if result.cells is None:
                refusals[result.reason] += 1
                continue
            key = frame.run, frame.position
            if key not in latest or order(frame, latest[key].results[-1]) != "next":
                latest[key] = _Series(frame.position)
                started.append(latest[key])
            position = latest[key]
            position.results.append(result)
            if not result.flaw:
                position.lineage.add(result, result.cells, pipeline.bundle.roles)
                position.totals.add(result.cells)
    for reason, count in refusals.items():
        warnings.warn(f"{counted(count, 'frame')} could not be analysed: {reason}", stacklevel=2)
    return _tables(started)


def _tables(positions: list[_Series]) -> ReplayTables:
    import pandas as pd

    def table(rows: Any, columns: tuple[str, ...]) -> "DataFrame":
        return pd.DataFrame(list(rows), columns=list(columns))

    results = [result for position in positions for result in position.results]
    cells = [pd.DataFrame(result.cell_columns()) for result in results if result.cells]
    triggers = (trigger for result in results for trigger in result.triggers)
    divisions = (m.fields(p.name) for p in positions for m in p.lineage.finish())
    types = {name: "float64" for name in DIVISION_COLUMNS if name.endswith("_s")}
    return ReplayTables(
        pd.concat(cells, ignore_index=True) if cells else table([], CELL_COLUMNS),
        table((one.fields(number) for number, one in enumerate(triggers, 1)), TRIGGER_COLUMNS),
        table(divisions, DIVISION_COLUMNS).astype(
            types | dict.fromkeys(_WHOLE_OR_UNKNOWN, "Int64")
        ),
        table(map(frame_row, results), FRAME_COLUMNS),
        table((row for p in positions for row in p.totals.rows(p.name)), MEASURE_COLUMNS),
        table((held_row(one) for result in results for one in result.held_back), HELD_COLUMNS),
    )
