"""Reporter traces, aligned to anaphase onset."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cellcue.pages.charts import Chart, line_chart
from cellcue.pages.environment import time_unit
from cellcue.replay.mitosis import Mitosis
from cellcue.replay.output.spool import CellSpool, column_of

MAX_DIVISIONS = 300
MAX_LINES = 20

# A trace reaches the shorter of these to either side of the onset.
_REACH_S = 6 * 3600.0
_REACH_FRAMES = 90
_LINE_COLOUR, _MEDIAN_COLOUR = "#9db4c866", "#0b6bb5"
_SHOWN_PERCENTILES = (0.5, 99.5)


@dataclass(frozen=True)
class Traces:
    """`values` is `(measures, divisions, offsets)`, and NaN where no cell was seen."""

    measures: Sequence[str]
    offsets_s: np.ndarray
    values: np.ndarray


def shown_measures(measures: Sequence[str]) -> list[str]:
    """Each reporter's mean and ratio, then the mean of the nuclear channel, which is the first."""
    means = [name for name in measures if name.startswith("mean_")]
    ratios = [name for name in measures if name.startswith("ratio_")]
    return [*means[1:], *ratios[1:], *means[:1]]


def aligned_traces(
    spool: CellSpool, mitoses: Sequence[Mitosis], measures: Sequence[str], interval_s: float
) -> Traces:
    """The mother up to her onset, and from then on the mean of her daughters."""
    divisions = [mitosis for mitosis in mitoses if mitosis.onset_is_timed and mitosis.track]
    divisions = divisions[:: math.ceil(len(divisions) / MAX_DIVISIONS) or 1]
    reach = int(np.clip(_REACH_S / interval_s, 1, _REACH_FRAMES))
    sums = np.zeros((len(measures), len(divisions), 2 * reach + 1))
    counts = np.zeros_like(sums)
    family = [(k, track) for k, m in enumerate(divisions) for track in (m.track, *m.daughters)]
    owners, tracks = np.array(family, int).reshape(-1, 2).T
    onsets_s = np.array([division.until_s for division in divisions])[owners]
    for rows in spool.frames() if sums.size else ():
        steps = np.rint((rows["time_s"][0] - onsets_s) / interval_s).astype(int)
        near = np.flatnonzero(abs(steps) <= reach)
        members, found = np.nonzero(tracks[near, None] == rows["track"])
        at = owners[near[members]], steps[near[members]] + reach
        for k, name in enumerate(measures):
            values = column_of(rows, name)[found]
            np.add.at(sums[k], at, np.where(np.isfinite(values), values, 0))
            np.add.at(counts[k], at, np.isfinite(values))
    means = np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)
    return Traces(measures, interval_s * np.arange(-reach, reach + 1), means)


def trace_charts(traces: Traces) -> list[Chart]:
    charts = []
    for name, values in zip(traces.measures, traces.values, strict=True):
        seen = np.isfinite(values).any(axis=0)
        if not seen.any():
            continue
        values, offsets_s = values[:, seen], traces.offsets_s[seen]
        # A ratio over an all but empty ring would otherwise set the scale.
        bounds = np.nanpercentile(values, _SHOWN_PERCENTILES)
        some = values[:: math.ceil(len(values) / MAX_LINES)].clip(*bounds)
        series = {f"division {k}": line for k, line in enumerate(some, 1)}
        colours = dict.fromkeys(series, _LINE_COLOUR) | {"median": _MEDIAN_COLOUR}
        series["median"] = np.nanmedian(values, axis=0)
        unit, unit_s = time_unit(abs(offsets_s).max())
        x_label = f"time since anaphase onset ({unit})"
        charts.append(line_chart(offsets_s / unit_s, series, colours, x_label, name))
    return charts
