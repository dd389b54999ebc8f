"""What `cellcue-trainer score` writes and prints."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cellcue.errors import CellcueError
from cellcue.io.files import atomic_path
from cellcue.io.tables import write_table
from cellcue.pages import write_page
from cellcue.pages.charts import line_chart
from cellcue.pages.environment import duration
from cellcue.scoring.counts import Counts
from cellcue.scoring.events import Placed, Tolerance
from cellcue_trainer.assess.score.figures import Score
from cellcue_trainer.assess.score.replayed import Replayed
from cellcue_trainer.assess.score.strips import FRAME_OFFSETS, cut_strips
from cellcue_trainer.assess.score.truth import Truth

MAX_STRIPS = 1000

_VERSION = 1
_FILES = ("score.html", "score.json", "matches.csv", "confidence.csv")
_MATCH_COLUMNS = (
    *("outcome", "position", "seq", "x_px", "y_px"),
    *("trigger_id", "confidence", "delay_frames", "delay_s"),
)
_COLOURS = {"precision": "#0b6bb5", "recall": "#e69f00", "f1": "#16794c"}


def write_report(
    out: Path, replayed: Replayed, truth: Truth, tolerance: Tolerance, score: Score
) -> list[str]:
    """Write the files into `out`, and return the lines to print."""
    page, figures, matches_table, confidence_table = files = [out / name for name in _FILES]
    if truth.path.resolve() in map(Path.resolve, files):
        raise CellcueError(f"The score would replace {truth.path}: give another --out.")
    matches = score.matches
    errors: dict[str, Sequence[Placed]] = {
        "Misses": matches.misses,
        "False alarms": sorted(matches.false_alarms, key=lambda trigger: -trigger.confidence),
    }
    shown = {kind: places[:MAX_STRIPS] for kind, places in errors.items()}
    strips, picture_notes = cut_strips(replayed, [*shown["Misses"], *shown["False alarms"]])
    notes = [*truth.notes, *picture_notes]
    trade_off = [
        {"min_confidence": least} | score.rates(counts)
        for least, counts in score.by_confidence.items()
    ]

    write_table(matches_table, _MATCH_COLUMNS, _match_rows(score))
    columns = ("min_confidence", *score.rates(Counts()))
    write_table(confidence_table, columns, map(_without_nan, trade_off))
    with atomic_path(figures) as scratch:
        values = {"version": _VERSION, "rule": replayed.rule} | _without_nan(score.headline())
        scratch.write_text(json.dumps(values, indent=1) + "\n", encoding="utf-8")
    curves = {name: [row[name] for row in trade_off] for name in _COLOURS}
    write_page(
        page,
        __package__,
        "score.html",
        replayed=replayed,
        truth=truth,
        tolerance=tolerance,
        notes=notes,
        headline=_headline(score),
        trade_off=trade_off,
        plot=line_chart(list(score.by_confidence), curves, _COLOURS, "min_confidence", "share"),
        colours=_COLOURS,
        delays=sorted(Counter(matches.delays_frames.tolist()).items()),
        errors=errors,
        shown=shown,
        strips=strips,
        frame_offsets=FRAME_OFFSETS,
        number=_number,
    )
    lines = [f"{label:<30} {value}" for label, value in _headline(score).items()]
    return [*lines, *(f"Note: {note}" for note in notes), f"Report: {page}"]


def _number(value: float, style: str = ".3f") -> str:
    return "n/a" if math.isnan(value) else format(value, style)


def _headline(score: Score) -> dict[str, str]:
    figures = score.headline()
    return {
        "hits": f"{figures['hits']}",
        "misses": f"{figures['misses']}",
        "false alarms": f"{figures['false_alarms']}",
        "precision": _number(figures["precision"]),
        "recall": _number(figures["recall"]),
        "F1": _number(figures["f1"]),
        "median delay": duration(score.median_delay_s) if score.delays_s else "n/a",
        "hits in the exact frame": _number(figures["exact_frame_share"], ".1%"),
        "false triggers per cell-hour": _number(figures["false_per_cell_hour"], ".2g"),
        "cell-hours watched": f"{score.cell_hours:,.1f}",
    }


def _without_nan(figures: dict[str, float]) -> dict[str, Any]:
    return {name: None if math.isnan(value) else round(value, 8) for name, value in figures.items()}


def _match_rows(score: Score) -> Iterator[tuple[object, ...]]:
    """A hit has its event's frame and place."""
    for (event, trigger), delay_s in zip(score.matches.hits, score.delays_s, strict=True):
        place = (event.position, event.seq, round(event.x_px, 2), round(event.y_px, 2))
        yield "hit", *place, trigger.id, trigger.confidence, trigger.seq - event.seq, delay_s
    for event in score.matches.misses:
        place = (event.position, event.seq, round(event.x_px, 2), round(event.y_px, 2))
        yield "miss", *place, None, None, None, None
    for trigger in score.matches.false_alarms:
        place = (trigger.position, trigger.seq, trigger.x_px, trigger.y_px)
        yield "false_alarm", *place, trigger.id, trigger.confidence, None, None
