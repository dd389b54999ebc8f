"""The page beside a bundle that says how good it is, and where it errs."""

from pathlib import Path
from typing import Any

import numpy as np

from cellcue.bundle.card import card_text
from cellcue.features.costs import Costs
from cellcue.pages import pictures, write_page
from cellcue.pages.charts import Chart, Line, round_ticks
from cellcue_trainer.assess.class_figures import confusion_counts, roc_curves
from cellcue_trainer.fitting.validation import ModelTrial
from cellcue_trainer.training import Training

_MISTAKES_SHOWN = 24
_PICTURE_PX = 128
_KEY = {
    "table groups": "#0072b2",
    "with the learned group": "#e69f00",
    "MLP or forest": "#999999",
    "chosen": "#c0301c",
    "budget": "#c9ced6",
}


def write_report(training: Training, path: Path, costs: Costs | None = None) -> None:
    """`costs` are those that the training was given, if any."""
    chosen, classes = training.chosen, training.cells.classes
    confusion = confusion_counts(chosen.targets, chosen.probabilities)
    roc, roc_key = roc_curves(chosen.targets, chosen.probabilities, classes)
    write_page(
        path,
        "cellcue_trainer.assess",
        "training.html",
        training=training,
        costs=costs,
        name=training.bundle.name,
        manifest=training.bundle.classifier.entry,
        card_text=card_text(training.bundle),
        accuracy_error=_accuracy_error(confusion),
        frontier=_frontier(training),
        frontier_key=_KEY,
        confusion=confusion,
        roc=roc,
        roc_key=roc_key,
        importances=sorted(training.importances.items(), key=lambda item: -item[1]),
        mistakes=_confident_mistakes(training),
    )


def _accuracy_error(confusion: np.ndarray) -> float:
    """Two standard errors of the balanced accuracy, if cells were independent."""
    totals = confusion.sum(axis=1)
    right, totals = confusion.diagonal()[totals > 0], totals[totals > 0]
    # Agresti and Coull's two extra hits and misses keep a class without mistakes uncertain.
    recalls = (right + 2) / (totals + 4)
    return float(2 * np.sqrt((recalls * (1 - recalls) / (totals + 4)).sum()) / len(totals))


def _frontier(training: Training) -> Chart:
    """Each trial's accuracy against its cost."""
    trials = training.trials
    accuracies = [trial.balanced_accuracy for trial in trials]
    x_ticks = round_ticks(0, max(training.budget_us or 0, *(trial.cost_us for trial in trials)))
    y_ticks = round_ticks(min(accuracies) - 0.01, min(1.0, max(accuracies) + 0.01))

    def across(cost_us: float) -> float:
        return round(float(np.interp(cost_us, (0, x_ticks[-1]), (Chart.left, Chart.right))), 1)

    def up(accuracy: float) -> float:
        span = (y_ticks[0], y_ticks[-1])
        return round(float(np.interp(accuracy, span, (Chart.bottom, Chart.top))), 1)

    def ring(trial: ModelTrial, kind: str, radius: int) -> Line:
        choice, accuracy = trial.choice, trial.balanced_accuracy
        title = f"{len(choice.groups)} table groups, {choice.model}: {accuracy:.3f}"
        path = f"M{across(trial.cost_us)} {up(accuracy) - radius}a{radius} {radius} 0 1 0 .01 0"
        return Line(title, _KEY[kind], path)

    lines = [ring(trial, _kind(trial), 2) for trial in trials]
    lines.append(ring(training.chosen, "chosen", 7))
    if training.budget_us:
        path = f"M{across(training.budget_us)} {Chart.top}V{Chart.bottom}"
        lines.insert(0, Line("budget", _KEY["budget"], path))
    return Chart(
        "estimated microseconds a cell",
        "balanced accuracy",
        [(across(tick), f"{tick:g}") for tick in x_ticks],
        [(up(tick), f"{tick:g}") for tick in y_ticks],
        lines,
    )


def _kind(trial: ModelTrial) -> str:
    if trial.choice.model != "linear":
        return "MLP or forest"
    return "with the learned group" if trial.choice.learned else "table groups"


def _confident_mistakes(training: Training) -> list[dict[str, Any]]:
    cells, probabilities = training.cells, training.chosen.probabilities
    predicted, confidences = probabilities.argmax(axis=1), probabilities.max(axis=1)
    wrong = np.flatnonzero(predicted != training.chosen.targets)
    mistakes = []
    for index in wrong[np.argsort(-confidences[wrong])][:_MISTAKES_SHOWN]:
        row = training.scored_rows[index]
        planes = [pictures.resize(pictures.stretch(p), _PICTURE_PX) for p in cells.vignettes[row]]
        mistakes.append(
            {
                "picture": pictures.data_uri(pictures.strip(planes)),
                "name": cells.names[row],
                "label": cells.labels[row],
                "predicted": cells.classes[predicted[index]],
                "confidence": confidences[index],
            }
        )
    return mistakes
