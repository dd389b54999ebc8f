"""The study's figures."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cellcue_trainer.labelling.active.strategies import STRATEGIES

_COLOURS = ("#0072b2", "#555555", "#e69f00", "#d55e00", "#cc79a7", "#8fbf3f", "#009e73", "#56b4e9")
_COLOUR_OF = dict(zip(STRATEGIES, _COLOURS, strict=True))
_PANEL_INCHES = (5.2, 3.2)


def learning_curves(curves: pd.DataFrame) -> Figure:
    """A row for each learner, against labels and against time. Bands are one standard error."""
    figure, rows = _panels(curves["learner"].nunique())
    for axes, (learner, of_learner) in zip(
        rows, curves.groupby("learner", sort=False), strict=True
    ):
        for strategy, curve in of_learner.groupby("strategy", sort=False):
            mean, error, colour = curve["balanced_accuracy"], curve["error"], _COLOUR_OF[strategy]
            for axis, x in zip(axes, (curve["labels"], curve["expert_s"] / 60), strict=True):
                axis.plot(x, mean, color=colour, label=strategy)
                axis.fill_between(x, mean - error, mean + error, color=colour, alpha=0.12, lw=0)
        axes[0].set(title=f"Learner: {learner}", xlabel="labels", ylabel="balanced accuracy")
        axes[1].set(xlabel="minutes of the expert's time, with retraining")
    rows[0, 0].legend(fontsize="small", ncols=2, loc="lower right")
    return figure


def cycle_sweep(summary: pd.DataFrame) -> Figure:
    """Both areas against the queries a cycle."""
    figure, rows = _panels(summary["learner"].nunique())
    sizes = sorted(summary["per_cycle"].unique())
    for axes, (learner, of_learner) in zip(
        rows, summary.groupby("learner", sort=False), strict=True
    ):
        for axis, area in zip(axes, ("area_per_query", "area_per_second"), strict=True):
            for strategy, line in of_learner.sort_values("per_cycle").groupby("strategy"):
                axis.plot(
                    "per_cycle", area, "o-", data=line, c=_COLOUR_OF[strategy], label=strategy
                )
            axis.set(xscale="log", xlabel="queries a cycle", ylabel=area.replace("_", " "))
            axis.set_xticks(sizes, map(str, sizes))
            axis.minorticks_off()
        axes[0].set_title(f"Learner: {learner}")
    rows[0, 0].legend(fontsize="small", ncols=2)
    return figure


def _panels(row_count: int) -> tuple[Figure, np.ndarray]:
    width, height = _PANEL_INCHES
    figure = Figure((2 * width, row_count * height), layout="constrained")
    rows = figure.subplots(row_count, 2, sharey=True, squeeze=False)
    for axis in rows.flat:
        axis.grid(color="#e5e5e5")
        axis.spines[["top", "right"]].set_visible(False)
    return figure, rows
