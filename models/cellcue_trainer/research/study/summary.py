"""Boiling learning curves down to areas, and to what it costs to reach an accuracy."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from cellcue_trainer.research.study.labelling_run import CurvePoint
from cellcue_trainer.research.study.protocol import Protocol

SETUP = ["learner", "strategy", "per_cycle"]


def mean_curves(points: Iterable[CurvePoint]) -> pd.DataFrame:
    """One row for each setup and number of labels that all of its repeats reached."""
    by_count = pd.DataFrame(points).groupby([*SETUP, "labels"], sort=False)
    means = by_count.agg(
        balanced_accuracy=("balanced_accuracy", "mean"),
        error=("balanced_accuracy", "sem"),
        expert_s=("expert_s", "mean"),
        compute_s=("compute_s", "mean"),
        repeats=("repeat", "size"),
    ).reset_index()
    is_whole = means["repeats"] == means.groupby(SETUP)["repeats"].transform("max")
    return means[is_whole].fillna({"error": 0})


def summarise(points: Iterable[CurvePoint], protocol: Protocol) -> pd.DataFrame:
    """One row a setup, from its mean curve. A level that the curve never reaches gives NaN.

    An area is the mean height of the curve. The one over time ends when an expert who never
    waited would have finished, so a slow learner loses the end of its curve.
    """
    rows = []
    for setup, curve in mean_curves(points).groupby(SETUP, sort=False):
        labels, heights, times_s = curve[["labels", "balanced_accuracy", "expert_s"]].to_numpy().T
        row = dict(zip(SETUP, setup, strict=True)) | {
            "area_per_query": mean_height(labels, heights, labels[0], labels[-1]),
            "area_per_second": mean_height(times_s, heights, *labels[[0, -1]] * protocol.label_s),
            "final_accuracy": heights[-1],
            "final_error": curve["error"].iloc[-1],
            "compute_s": curve["compute_s"].iloc[-1],
        }
        for level in protocol.accuracies:
            reached = heights >= level
            row[f"labels_to_{level:g}"] = labels[reached][0] if reached.any() else np.nan
            row[f"seconds_to_{level:g}"] = times_s[reached][0] if reached.any() else np.nan
        rows.append(row)
    return pd.DataFrame(rows).round(4)


def mean_height(x: np.ndarray, y: np.ndarray, start: float, stop: float) -> float:
    """The area under straight lines through the points, from `start` to `stop`, over that span."""
    if stop <= start:
        return float(y[0])
    knots = np.concatenate([[start], x[(x > start) & (x < stop)], [stop]])
    return float(np.trapezoid(np.interp(knots, x, y), knots) / (stop - start))
