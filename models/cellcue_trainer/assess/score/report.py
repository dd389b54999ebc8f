"""What `cellcue-trainer score` writes and prints."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cellcue.core.wording import counted
from cellcue.io.outputs import ResultsFolder
from cellcue.io.tables import write_table
from cellcue.pages import write_page
from cellcue.pages.charts import line_chart
from cellcue.pages.environment import duration
from cellcue.replay.freshness import read_stamp
from cellcue.scoring.events import Placed, Tolerance
from cellcue_trainer.assess.score.figures import Score
from cellcue_trainer.assess.score.limits import why_not_predicted
from cellcue_trainer.assess.score.replayed import Replayed
from cellcue_trainer.assess.score.strips import cut_strips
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
    results = ResultsFolder(out, "score", _FILES, inputs=[truth.path])
    matches, rule = score.matches, replayed.rule_in_use
    errors: dict[str, Sequence[Placed]] = {
        "Misses": matches.misses,
        "False alarms": sorted(matches.false_alarms, key=lambda trigger: -trigger.confidence),
    }
    if at_edge := score.outcome.triggers_at_edge():
        errors["Triggers left out at the edge"] = at_edge
    shown = {kind: places[:MAX_STRIPS] for kind, places in errors.items()}
    strips, picture_notes = cut_strips(replayed, [p for places in shown.values() for p in places])
    notes = [*truth.notes, *_edge_notes(score, tolerance), *picture_notes]
    trade_off = [
        {"min_confidence": limit}
        | score.rates(outcome)
        | {"in_use": int(bool(rule and limit == rule.min_confidence))}
        for limit, outcome in score.by_limit.items()
    ]
    curves = {name: [row[name] for row in trade_off] for name in _COLOURS}
    limits, stamp = list(score.by_limit), read_stamp(replayed.folder, out)
    with results.writing() as folder:
        page, figures, matches_table, confidence_table = (folder / name for name in _FILES)
        write_table(matches_table, _MATCH_COLUMNS, _match_rows(score))
        columns = ("min_confidence", *score.rates(score.outcome), "in_use")
        write_table(confidence_table, columns, map(_without_nan, trade_off))
        values = {"version": _VERSION, "rule": replayed.rule, "replay_id": stamp.replay_id}
        text = json.dumps(values | _without_nan(score.headline()), indent=1)
        figures.write_text(text + "\n", encoding="utf-8")
        write_page(
            page,
            __package__,
            "score.html",
            replayed=replayed,
            truth=truth,
            tolerance=tolerance,
            stamp=stamp,
            notes=notes,
            headline=_headline(score),
            trade_off=trade_off,
            why_not_predicted=why_not_predicted(replayed),
            fired_count=len(score.outcome.triggers),
            plot=line_chart(limits, curves, _COLOURS, "min_confidence", "share")
            if limits[1:]
            else None,
            colours=_COLOURS,
            delays=sorted(Counter(matches.delays_frames.tolist()).items()),
            errors=errors,
            shown=shown,
            strips=strips,
            number=_number,
        )
    lines = [f"{label:<30} {value}" for label, value in _headline(score).items()]
    return [*lines, *(f"Note: {note}" for note in notes), f"Report: {out / _FILES[0]}"]


def _edge_notes(score: Score, tolerance: Tolerance) -> list[str]:
    triggers, events = score.outcome.triggers_at_edge(), score.outcome.events_at_edge()
    if not (triggers or events):
        return []
    return [
        f"Left out, as unmatched and within {tolerance.edge_px:g} px of the edge: "
        f"{counted(len(triggers), 'trigger')} and {counted(len(events), 'event')}. "
        "--edge 0 counts them as false alarms and misses."
    ]


def _number(value: float, style: str = ".3f") -> str:
    return "n/a" if math.isnan(value) else format(value, style)


def _headline(score: Score) -> dict[str, str]:
    figures = score.headline()
    return {
        "triggers fired": f"{figures['triggers']}",
        "hits": f"{figures['hits']}",
        "misses": f"{figures['misses']}",
        "false alarms": f"{figures['false_alarms']}",
        "triggers left out at the edge": f"{figures['triggers_at_edge']}",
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
    matches, outcome = score.matches, score.outcome
    for kind, events in (("miss", matches.misses), ("event_at_edge", outcome.events_at_edge())):
        for event in events:
            place = (event.position, event.seq, round(event.x_px, 2), round(event.y_px, 2))
            yield kind, *place, None, None, None, None
    unmatched = (
        ("false_alarm", matches.false_alarms),
        ("trigger_at_edge", outcome.triggers_at_edge()),
    )
    for kind, triggers in unmatched:
        for trigger in triggers:
            place = (trigger.position, trigger.seq, trigger.x_px, trigger.y_px)
            yield kind, *place, trigger.id, trigger.confidence, None, None
