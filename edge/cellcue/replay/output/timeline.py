"""The picture of phases along tracks: one line a track, daughters under their mother."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cellcue.core.results import Trigger
from cellcue.pages.charts import round_ticks
from cellcue.replay.output.history import History, Stays

MAX_TRACKS = 1500

_FULL_WIDTH = 1140
_LABELLED_TRACKS = 45
_TRACKS_A_PANEL = 150
_MAX_PANELS = 3
_LEFT, _RIGHT, _TOP = 34, 14, 22


@dataclass(frozen=True)
class Panel:
    """In SVG units. `paths` has one path a class, `rows` a (y, track, mother) for each line."""

    height: int
    paths: dict[str, str]
    rows: list[tuple[int, int, int]]
    trigger_marks: list[tuple[float, int]]


@dataclass(frozen=True)
class Timeline:
    panels: list[Panel]
    width: int
    row_height: int
    is_labelled: bool
    ticks: list[tuple[float, str]]
    shown_count: int
    track_count: int


def timeline(history: History, triggers: Sequence[Trigger], unit: str, unit_s: float) -> Timeline:
    stays = history.stays()
    tracks = _by_lineage(_chosen_tracks(stays, triggers), history.mothers)
    panel_count = min(max(math.ceil(len(tracks) / _TRACKS_A_PANEL), 1), _MAX_PANELS)
    width = _FULL_WIDTH // panel_count
    is_labelled = len(tracks) <= _LABELLED_TRACKS
    row_height = 13 if is_labelled else 4
    times_s = np.array(history.times_s) - history.times_s[0]
    edges_s = np.append(times_s, times_s[-1] + (times_s[-1] / max(len(times_s) - 1, 1) or 1))

    def across(time_s: np.ndarray | float) -> np.ndarray:
        return np.interp(np.asarray(time_s), (0, edges_s[-1]), (_LEFT, width - _RIGHT)).round(1)

    def panel(own_tracks: list[int]) -> Panel:
        y_of = {track: _TOP + row * row_height for row, track in enumerate(own_tracks)}
        own = np.isin(stays.track, own_tracks)
        spans = across(edges_s[stays.first[own]]), across(edges_s[stays.last[own] + 1])
        names, paths = list(history.counts), defaultdict(list)
        for track, label, start, stop in zip(
            stays.track[own], stays.label[own], *spans, strict=True
        ):
            paths[names[label]].append(f"M{start:g} {y_of[track]}H{stop:g}")
        return Panel(
            _TOP + row_height * len(own_tracks),
            {name: "".join(steps) for name, steps in paths.items()},
            [(y, track, int(history.mothers[track])) for track, y in y_of.items()],
            [
                (float(across(trigger.time_s - history.times_s[0])), y_of[trigger.track])
                for trigger in triggers
                if trigger.track in y_of
            ],
        )

    ticks = [tick for tick in round_ticks(0, edges_s[-1] / unit_s) if tick * unit_s <= edges_s[-1]]
    return Timeline(
        [panel(part.tolist()) for part in np.array_split(np.array(tracks, int), panel_count)],
        width,
        row_height,
        is_labelled,
        [(float(across(tick * unit_s)), f"{tick:g} {unit}") for tick in ticks],
        len(tracks),
        len(np.unique(stays.track)),
    )


def _chosen_tracks(stays: Stays, triggers: Sequence[Trigger]) -> list[int]:
    """All of them, or if there are too many, those that triggered and then the longest."""
    lengths = np.bincount(stays.track, stays.last - stays.first + 1)
    tracks = np.flatnonzero(lengths)
    triggered = np.isin(tracks, [trigger.track for trigger in triggers])
    return sorted(tracks[np.lexsort((-lengths[tracks], ~triggered))[:MAX_TRACKS]].tolist())


def _by_lineage(tracks: list[int], mothers: np.ndarray) -> list[int]:
    shown = set(tracks)
    daughters = defaultdict(list)
    for track in reversed(tracks):
        daughters[int(mothers[track]) if mothers[track] in shown else 0].append(track)
    ordered, waiting = [], daughters[0]
    while waiting:
        ordered.append(waiting.pop())
        waiting += daughters[ordered[-1]]
    return ordered
