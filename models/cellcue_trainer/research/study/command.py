"""Running a study and writing what it found."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from cellcue.errors import CellcueError
from cellcue.io.outputs import ResultsFolder
from cellcue.io.tables import write_table
from cellcue.pages import write_page
from cellcue_trainer.data.cells import LabelledCells
from cellcue_trainer.label_sources import load_cells
from cellcue_trainer.labelling.active.features import describe
from cellcue_trainer.progress import stage_progress
from cellcue_trainer.research.study import plots
from cellcue_trainer.research.study.labelling_run import CurvePoint, LabelledSet, run_trial
from cellcue_trainer.research.study.protocol import Protocol
from cellcue_trainer.research.study.summary import mean_curves, summarise

_LEAST_CELLS = 6
_PLOT_DPI = 110
_FILES = ("report.html", "curves.csv", "summary.csv", "curves.png", "per_cycle.png")


def in_fixed_order(cells: LabelledCells) -> LabelledCells:
    """Ordered and named by their pixels. A seed draws row numbers, and would otherwise draw other
    cells from a folder than from a table of the same files."""
    digests = [hashlib.sha256(vignette.tobytes()).hexdigest() for vignette in cells.vignettes]
    return replace(cells, names=digests).take(np.lexsort((cells.groups, cells.labels, digests)))


def load_set(path: Path) -> LabelledSet:
    cells = in_fixed_order(load_cells([path]))
    if len(cells.classes) < 2 or len(cells) < _LEAST_CELLS:
        raise CellcueError(
            f"{path} has {len(cells)} cells in {len(cells.classes)} class(es), but a study needs "
            f"at least {_LEAST_CELLS} cells in two classes."
        )
    # Groups go by name, so that a seed holds out the same ones in whatever order cells are listed.
    names = pd.Series(
        [group or name for group, name in zip(cells.groups, cells.names, strict=True)]
    )
    groups = names.groupby(cells.group_numbers).transform("min").to_numpy(str)
    return LabelledSet(describe(cells.vignettes), cells.targets, groups)


def run_trials(cells: LabelledSet, protocol: Protocol, jobs: int = 1) -> Iterator[list[CurvePoint]]:
    """Each trial's curve, in order. Processes, since scikit-learn's small fits hold the GIL."""
    calls = (joblib.delayed(run_trial)(cells, protocol, trial) for trial in protocol.trials())
    return joblib.Parallel(jobs, return_as="generator")(calls)


def study(path: Path, out: Path, protocol: Protocol, jobs: int) -> None:
    if jobs < 1:
        raise CellcueError(f"--jobs is {jobs}, but must be 1 or more.")
    cells = load_set(path)
    results = ResultsFolder(out, "study", _FILES, inputs=[path])
    points: list[CurvePoint] = []
    share = 1 / len(list(protocol.trials()))
    try:
        with stage_progress() as advance:
            for curve in run_trials(cells, protocol, jobs):
                points += curve
                advance("Replaying labelling", share)
    except BaseException:
        if points:  # Hours of work survive a Ctrl-C.
            with results.writing() as folder:
                write_table(folder / "curves.csv", CurvePoint._fields, points)
        raise
    with results.writing() as folder:
        write_table(folder / "curves.csv", CurvePoint._fields, points)
        summary = write_results(points, protocol, folder, path.name)
    print(summary.to_string(index=False, na_rep="-"))
    print(f"Wrote curves.csv, summary.csv, the plots and report.html to {out}.")


def write_results(
    points: Sequence[CurvePoint], protocol: Protocol, out: Path, name: str
) -> pd.DataFrame:
    summary, curves = summarise(points, protocol), mean_curves(points)
    rows = summary.astype(object).where(summary.notna(), None).to_dict("records")
    write_table(out / "summary.csv", list(summary.columns), rows)
    per_cycle = protocol.per_cycle[0]
    figures = {"curves.png": plots.learning_curves(curves[curves["per_cycle"] == per_cycle])}
    if summary["per_cycle"].nunique() > 1:
        figures["per_cycle.png"] = plots.cycle_sweep(summary)
    for file, figure in figures.items():
        figure.savefig(out / file, dpi=_PLOT_DPI)
    write_page(
        out / "report.html",
        "cellcue_trainer.research.study",
        "study.html",
        name=name,
        protocol=protocol,
        rows=rows,
        is_sweep="per_cycle.png" in figures,
    )
    return summary
