"""One position's part of the report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cellcue.bundle.roles import ClassRoles
from cellcue.core.results import Cells, FrameResult
from cellcue.pages import write_page
from cellcue.pages.charts import Chart, line_chart
from cellcue.pages.environment import time_unit
from cellcue.pages.palette import class_colours
from cellcue.replay.lineage import Lineage
from cellcue.replay.mitosis import Mitosis
from cellcue.replay.output import traces
from cellcue.replay.output.durations import duration_chart, phase_durations
from cellcue.replay.output.findings import drift_px
from cellcue.replay.output.history import History
from cellcue.replay.output.spool import CellSpool
from cellcue.replay.output.strips import StripCutter
from cellcue.replay.output.summary import Summary
from cellcue.replay.output.timeline import timeline
from cellcue.replay.output.trees import lineage_trees

_BLUE, _ORANGE = "#0b6bb5", "#e69f00"


@dataclass(frozen=True)
class OutlinedFrame:
    seq: int
    nucleus_count: int
    picture_uri: str
    is_flawed: bool = False


@dataclass(frozen=True)
class Past:
    """What is kept of a position's sound frames."""

    history: History
    lineage: Lineage
    spool: CellSpool

    def add(self, result: FrameResult, cells: Cells, roles: ClassRoles) -> None:
        self.spool.add(result, cells, self.history.add(result, cells))
        self.lineage.add(result, cells, roles)


def write_section(
    path: Path,
    summary: Summary,
    past: Past,
    mitoses: Sequence[Mitosis],
    cutter: StripCutter,
    outlined: OutlinedFrame,
) -> None:
    times_s = np.array(past.history.times_s or [0.0])
    interval_s = float(np.median(np.diff(times_s))) if len(times_s) > 1 else 0.0
    has_tracks = summary.nucleus_count > 0
    write_page(
        path,
        __package__,
        "section.html",
        summary=summary,
        span_s=times_s[-1] - times_s[0],
        interval_s=interval_s,
        strips=cutter.strips(),
        strip_count=len(cutter.triggers),
        outlined=outlined,
        trigger_chart=None if has_tracks else _trigger_chart(summary, times_s),
        cells=_cell_values(summary, past.history) if has_tracks else None,
        cycle=_cycle_values(summary, past, mitoses, interval_s) if has_tracks and mitoses else None,
    )


def _over_time(
    times_s: Sequence[float] | np.ndarray, series: dict[str, Any], inks: dict[str, str], label: str
) -> Chart:
    unit, unit_s = time_unit(times_s[-1] - times_s[0])
    return line_chart(
        (np.array(times_s) - times_s[0]) / unit_s, series, inks, f"time ({unit})", label
    )


def _trigger_chart(summary: Summary, times_s: np.ndarray) -> Chart | None:
    if not summary.triggers:
        return None
    so_far = np.searchsorted([trigger.time_s for trigger in summary.triggers], times_s, "right")
    return _over_time(times_s, {"triggers": so_far}, {"triggers": _BLUE}, "triggers so far")


def _cell_values(summary: Summary, history: History) -> dict[str, Any]:
    times_s, colours = history.times_s, class_colours(list(history.counts))
    seen = {name: series for name, series in history.counts.items() if any(series)}
    commonest = max(seen, key=summary.class_counts.__getitem__)
    others = {name: series for name, series in seen.items() if name != commonest}
    brightness = {"median": history.brightness}
    drift = dict(zip("xy", drift_px(history), strict=True))
    drift_label = "shift of the field (px): x blue, y orange"
    return {
        "colours": {name: colours[name] for name in seen},
        "timeline": timeline(history, summary.triggers, *time_unit(times_s[-1] - times_s[0])),
        "count_charts": [
            _over_time(times_s, seen, colours, "nuclei"),
            _over_time(times_s, others, colours, f"nuclei, without {commonest}"),
        ],
        "imaging_charts": [
            _over_time(times_s, brightness, {"median": _BLUE}, "median brightness of nuclei"),
            _over_time(times_s, drift, {"x": _BLUE, "y": _ORANGE}, drift_label),
        ],
    }


def _cycle_values(
    summary: Summary, past: Past, mitoses: Sequence[Mitosis], interval_s: float
) -> dict[str, Any]:
    measures, times_s = traces.shown_measures(summary.cell_columns), past.history.times_s
    aligned = traces.aligned_traces(past.spool, mitoses, measures, interval_s or 1.0)
    return {
        "durations": phase_durations(mitoses),
        "duration_chart": duration_chart(mitoses),
        "outcomes": Counter(mitosis.outcome for mitosis in mitoses).most_common(),
        "trace_charts": traces.trace_charts(aligned),
        "traced_count": aligned.values.shape[1],
        "forest": lineage_trees(past.lineage, mitoses, (times_s[0], times_s[-1])),
    }
