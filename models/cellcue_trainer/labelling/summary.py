"""What the page says about the project as a whole."""

import math
from collections import Counter
from typing import Any

from scipy.stats import binomtest

from cellcue.pages import render
from cellcue.pages.charts import line_chart
from cellcue.pages.palette import class_colours
from cellcue_trainer.labelling.active.progress import LOOK_BACK_LABELS, has_settled
from cellcue_trainer.labelling.project import MAX_CLASSES
from cellcue_trainer.labelling.records import CellClass, Mark
from cellcue_trainer.labelling.session import Session

CLASS_KEYS = "1234567890abcdefghij"
_FEW_LABELS = 5
_SPOT_CHECKS_COUNTED = 50
_LINE_COLOURS = {"Accuracy on your labels": "#0b6bb5", "Stability": "#e69f00"}


def class_list(classes: list[CellClass]) -> list[dict[str, Any]]:
    # Free slots get a colour too, so that a merge changes no other class's.
    name_in = {known.slot: known.name for known in classes}
    colours = class_colours([name_in.get(slot, f"\0{slot}") for slot in range(MAX_CLASSES)])
    return [
        vars(known)
        | {"key": CLASS_KEYS[known.slot : known.slot + 1], "colour": colours[known.name]}
        for known in classes
    ]


def summarise(session: Session) -> dict[str, Any]:
    with session.project.transaction():
        classes, marks = session.project.classes(), session.project.marks()
    counts = Counter(mark.class_id for mark in marks)
    curve = [point for point in session.curve.checkpoints if not math.isnan(point.accuracy)]
    chart = None
    if curve:
        labels, *shares = zip(*curve, strict=True)
        percents = [[100 * share for share in line] for line in shares]
        series = dict(zip(_LINE_COLOURS, percents, strict=True))
        chart = line_chart(labels, series, _LINE_COLOURS, "labels", "%")
    progress = render(
        "cellcue_trainer.labelling",
        "progress.html",
        plot=chart,
        colours=_LINE_COLOURS,
        latest=curve[-1] if curve else None,
        has_settled=has_settled(curve),
        look_back=LOOK_BACK_LABELS,
        thin=[known.name for known in classes if counts[known.id] < _FEW_LABELS],
        few=_FEW_LABELS,
        spot=_spot_check(marks),
    )
    return {
        "classes": class_list(classes),
        "counts": {known.id: counts[known.id] for known in classes},
        "labelled": len(marks) - counts[None],
        "skipped": counts[None],
        "progress": progress,
    }


def _spot_check(marks: list[Mark]) -> dict[str, float] | None:
    """How often the model named a randomly drawn cell rightly, before it saw the answer."""
    checks = [mark for mark in marks if mark.mode == "random" and mark.class_id and mark.guess_id]
    if not (checks := checks[-_SPOT_CHECKS_COUNTED:]):
        return None
    right = sum(mark.class_id == mark.guess_id for mark in checks)
    low, high = binomtest(right, len(checks)).proportion_ci(method="wilson")
    return {"right": right, "count": len(checks), "low": low, "high": high}
