"""One position's part of the report."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cellcue.pages import write_page
from cellcue.pages.charts import Chart, line_chart
from cellcue.pages.environment import time_unit
from cellcue.pages.palette import class_colours
from cellcue.replay.output.findings import drift_px, phase_durations
from cellcue.replay.output.history import History
from cellcue.replay.output.strips import StripCutter
from cellcue.replay.output.summary import Summary
from cellcue.replay.output.timeline import timeline

_DRIFT_COLOURS = {"x": "#0b6bb5", "y": "#e69f00"}


@dataclass(frozen=True)
class OutlinedFrame:
    seq: int
    nucleus_count: int
    picture_uri: str


def write_section(
    path: Path, summary: Summary, history: History, cutter: StripCutter, outlined: OutlinedFrame
) -> None:
    times_s = np.array(history.times_s) - history.times_s[0]
    unit, unit_s = time_unit(times_s[-1])
    colours = class_colours(list(history.counts))

    def chart(series: dict[str, np.ndarray], inks: dict[str, str], y_label: str) -> Chart:
        return line_chart(times_s / unit_s, series, inks, f"time ({unit})", y_label)

    counts = {name: np.array(series) for name, series in history.counts.items()}
    commonest = max(counts, key=lambda name: counts[name].sum())
    seen = {name: series for name, series in counts.items() if series.any()}
    others = {name: series for name, series in seen.items() if name != commonest}
    brightness = {"median": np.array(history.brightness)}
    drift = dict(zip("xy", drift_px(history), strict=True))
    write_page(
        path,
        __package__,
        "section.html",
        summary=summary,
        span_s=times_s[-1],
        interval_s=np.median(np.diff(times_s)) if len(times_s) > 1 else None,
        colours=colours,
        seen_colours={name: colours[name] for name in seen},
        strips=cutter.strips(),
        strip_count=len(cutter.triggers),
        outlined=outlined,
        timeline=timeline(history, summary.triggers, unit, unit_s),
        durations=phase_durations(history),
        count_charts=[
            chart(seen, colours, "nuclei"),
            chart(others, colours, f"nuclei, without {commonest}"),
        ],
        brightness_chart=chart(brightness, {"median": "#0b6bb5"}, "median brightness of nuclei"),
        drift_chart=chart(drift, _DRIFT_COLOURS, "shift of the field (px): x blue, y orange"),
    )
