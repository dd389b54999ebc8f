"""How long mitosis and the cell cycle last, timed between events."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cellcue.pages.charts import Chart, line_chart
from cellcue.pages.environment import time_unit
from cellcue.replay.mitosis import Mitosis

_CURVE_POINTS = 300


@dataclass(frozen=True)
class PhaseDuration:
    """`count` were seen from start to end; `quartiles_s` are of those, and None without any."""

    name: str
    span: str
    count: int
    censored_count: int
    quartiles_s: list[float] | None


def phase_durations(mitoses: Sequence[Mitosis]) -> list[PhaseDuration]:
    def phase(name: str, span: str, lengths_s: list[float | None]) -> PhaseDuration:
        whole_s = [length_s for length_s in lengths_s if length_s is not None]
        quartiles_s = np.percentile(whole_s, (25, 50, 75)).tolist() if whole_s else None
        return PhaseDuration(name, span, len(whole_s), len(mitoses) - len(whole_s), quartiles_s)

    before_s = [
        m.from_s - m.birth_s if m.entry and m.birth_s is not None else None for m in mitoses
    ]
    return [
        phase("Mitosis", "entry to anaphase onset", [m.duration_s for m in mitoses]),
        phase("Interphase", "the mother's anaphase onset to entry", before_s),
        phase("Cell cycle", "one anaphase onset to the next", [m.cycle_s for m in mitoses]),
    ]


def share_still_in_mitosis(mitoses: Sequence[Mitosis], after_s: np.ndarray) -> np.ndarray:
    """Kaplan and Meier's estimate: a mitosis with no onset counts for as long as it was seen."""
    entered = sorted((m.least_duration_s, m.duration_s is None) for m in mitoses if m.entry)
    lengths_s, censored = np.array(entered).T
    shares = np.cumprod(1 - (1 - censored) / np.arange(len(entered), 0, -1))
    return np.append(1.0, shares)[np.searchsorted(lengths_s, after_s, side="right")]


def duration_chart(mitoses: Sequence[Mitosis]) -> Chart | None:
    longest_s = max((m.least_duration_s for m in mitoses if m.entry), default=0.0)
    if not longest_s:
        return None
    unit, unit_s = time_unit(longest_s)
    after_s = np.linspace(0, 1.05 * longest_s, _CURVE_POINTS)
    curve = {"not yet in anaphase": 100 * share_still_in_mitosis(mitoses, after_s)}
    labels = f"time since mitotic entry ({unit})", "not yet in anaphase (%)"
    return line_chart(after_s / unit_s, curve, dict.fromkeys(curve, "#e69f00"), *labels)
