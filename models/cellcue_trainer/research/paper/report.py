"""What `cellcue-trainer evaluate` writes and prints."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cellcue.io.outputs import ResultsFolder
from cellcue.io.tables import write_table
from cellcue.pages import write_page
from cellcue.pages.charts import Chart, line_chart
from cellcue.pages.palette import class_colours
from cellcue_trainer.assess.class_figures import confusion_counts, roc_curves
from cellcue_trainer.data.cells import label_warnings
from cellcue_trainer.data.folds import balanced_accuracy
from cellcue_trainer.fitting.ranking.pruning import Step, mean_auc
from cellcue_trainer.fitting.ranking.settings import DESCRIPTIONS, Method
from cellcue_trainer.research.paper.evaluation import Evaluation

_FILES = ("evaluation.html", "methods.csv", "pruning.csv", "groups.csv")
_HEADINGS = {
    "accuracy": "as published",
    "nested_accuracy": "nested",
    "auc": "AUC",
    "nested_auc": "nested AUC",
    "size": "kept",
    "cost_us": "us a cell",
}
_PSEUDO = (Method.CNN, Method.CNN_DROP)
_SELECTORS = (Method.FISHER_ALL, Method.FISHER, Method.FOREST_ALL, Method.FOREST, Method.MLP)
_MOST_PSEUDO_FEATURES_SHOWN = 256

Row = dict[str, Any]


def results_folder(out: Path, sources: Sequence[Path] = ()) -> ResultsFolder:
    return ResultsFolder(out, "evaluate", _FILES, inputs=sources)


def write_report(results: ResultsFolder, evaluation: Evaluation) -> list[str]:
    """Write the files, and return the lines to print."""
    with results.writing() as folder:
        lines = _write_files(folder, evaluation)
    return [*lines, f"Report: {results.path / _FILES[0]}"]


def _write_files(folder: Path, evaluation: Evaluation) -> list[str]:
    page, *tables = (folder / name for name in _FILES)
    methods = evaluation.protocol.methods
    selectors = [str(method) for method in methods if method in _SELECTORS]
    results, steps = list(_method_rows(evaluation)), list(_pruning_rows(evaluation))
    groups = _group_rows(evaluation, selectors)
    for path, rows in zip(tables, (results, steps, groups), strict=True):
        write_table(path, list(rows[0]), rows)

    summary = {
        method: [_spread(_values(results, method, column), column) for column in _HEADINGS]
        for method in methods
    }
    targets = np.concatenate([bootstrap.targets for bootstrap in evaluation.bootstraps])
    by_class = {}
    for method in methods:
        scores = np.vstack([each.outcomes[method].nested for each in evaluation.bootstraps])
        roc = roc_curves(targets, scores, evaluation.cells.classes)
        by_class[method] = (confusion_counts(targets, scores), roc)
    conditions, warnings = _conditions(evaluation), label_warnings(evaluation.cells)
    write_page(
        page,
        "cellcue_trainer.assess",
        "evaluation.html",
        evaluation=evaluation,
        conditions=conditions,
        warnings=warnings,
        headings=_HEADINGS,
        summary=summary,
        descriptions=DESCRIPTIONS,
        charts=list(_charts(steps, methods)),
        selectors=selectors,
        groups=groups,
        by_class=by_class,
    )
    table = {"method": list(_HEADINGS.values())} | {str(m): row for m, row in summary.items()}
    lines = [f"{name:<10}" + "".join(f"{text:>15}" for text in row) for name, row in table.items()]
    return [conditions, *lines, *(f"Warning: {text}" for text in warnings)]


def _conditions(evaluation: Evaluation) -> str:
    protocol = evaluation.protocol
    censored_count = len(evaluation.bootstraps[0].fisher) - len(evaluation.fast)
    return (
        f"Balanced accuracy over {protocol.bootstraps} bootstrap(s) of {evaluation.per_class} "
        f"cells a class, in up to {protocol.folds} grouped folds, with {protocol.trees} trees. "
        f"{censored_count} group(s) above {evaluation.slow_us:.3g} us were censored."
    )


def _measure(evaluation: Evaluation, step: Step, targets: np.ndarray) -> Row:
    return {
        "size": step.size,
        "cost_us": round(evaluation.costs.total_us(step.groups), 1) if step.groups else None,
        **_scores(targets, step.scores),
    }


def _scores(targets: np.ndarray, scores: np.ndarray, prefix: str = "") -> Row:
    return {
        f"{prefix}accuracy": round(balanced_accuracy(targets, scores.argmax(axis=1)), 4),
        f"{prefix}auc": round(mean_auc(targets, scores), 4),
    }


def _method_rows(evaluation: Evaluation) -> Iterator[Row]:
    for number, bootstrap in enumerate(evaluation.bootstraps):
        for method, outcome in bootstrap.outcomes.items():
            yield {
                "method": str(method),
                "bootstrap": number,
                **_measure(evaluation, outcome.chosen, bootstrap.targets),
                **_scores(bootstrap.targets, outcome.nested, "nested_"),
                "groups": "; ".join(outcome.chosen.groups),
            }


def _pruning_rows(evaluation: Evaluation) -> Iterator[Row]:
    for number, bootstrap in enumerate(evaluation.bootstraps):
        for method, outcome in bootstrap.outcomes.items():
            for step in outcome.curve:
                measures = _measure(evaluation, step, bootstrap.targets)
                yield {"method": str(method), "bootstrap": number, **measures}


def _group_rows(evaluation: Evaluation, selectors: Sequence[str]) -> list[Row]:
    """One row a group, the most important first. A method's column counts its choices."""
    bootstraps = evaluation.bootstraps
    rows: list[Row] = [
        {
            "group": name,
            "cost_us": round(evaluation.costs.total_us([name]), 1),
            "censored": int(name not in evaluation.fast),
            "fisher_score": round(float(np.mean([each.fisher[name] for each in bootstraps])), 4),
            "importance": round(float(np.mean([each.importance[name] for each in bootstraps])), 7),
            **{
                method: sum(name in b.outcomes[Method(method)].chosen.groups for b in bootstraps)
                for method in selectors
            },
        }
        for name in bootstraps[0].fisher
    ]
    return sorted(rows, key=lambda row: -row["importance"])


def _values(rows: Sequence[Row], method: Method, column: str) -> list[float]:
    return [row[column] for row in rows if row["method"] == method and row[column] is not None]


def _spread(values: Sequence[float], column: str) -> str:
    style = {"size": ".1f", "cost_us": ".0f"}.get(column, ".3f")
    if len(values) < 2:
        return format(values[0], style) if values else "-"
    return f"{np.mean(values):{style}} +- {np.std(values, ddof=1):{style}}"


def _charts(
    steps: Sequence[Row], methods: Sequence[Method]
) -> Iterator[tuple[Chart, dict[str, str]]]:
    """Each method's mean over the bootstraps, against the number of groups or pseudo-features."""
    colours = class_colours(list(Method))
    shown = [
        row | {"error": 1 - row["auc"]}
        for row in steps
        if row["size"] <= _MOST_PSEUDO_FEATURES_SHOWN
    ]
    for family, unit, column, label in (
        (_SELECTORS, "groups", "error", "1 - AUC"),
        (_SELECTORS, "groups", "cost_us", "microseconds a cell"),
        (_PSEUDO, "pseudo-features", "error", "1 - AUC"),
    ):
        key = {str(method): colours[method] for method in methods if method in family}
        if sizes := sorted({row["size"] for row in shown if row["method"] in key}):
            at_size = [[row for row in shown if row["size"] == size] for size in sizes]
            series = {
                name: [np.mean(_values(rows, Method(name), column) or np.nan) for rows in at_size]
                for name in key
            }
            yield line_chart(sizes, series, key, unit, label), key
