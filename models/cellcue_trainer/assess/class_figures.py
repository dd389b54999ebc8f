"""The confusion matrix and the ROC curves of held-out scores, for `class_figures.html`."""

from collections.abc import Sequence

import numpy as np

from cellcue.errors import import_extra
from cellcue.pages.charts import Chart, line_chart
from cellcue.pages.palette import class_colours

_ROC_POINTS = 201


def confusion_counts(targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """How many cells of each row's class score highest in each column's."""
    confusion = np.zeros((scores.shape[1], scores.shape[1]), int)
    np.add.at(confusion, (targets, scores.argmax(axis=1)), 1)
    return confusion


def roc_curves(
    targets: np.ndarray, scores: np.ndarray, classes: Sequence[str]
) -> tuple[Chart, dict[str, str]]:
    """Each class against the rest, and a key that gives the areas."""
    metrics = import_extra("sklearn.metrics", "trainer")
    false_rates = np.linspace(0, 1, _ROC_POINTS)
    colours, curves, key = class_colours(classes), {}, {}
    for index in np.unique(targets):
        false, true, _ = metrics.roc_curve(targets == index, scores[:, index])
        name = f"{classes[index]} ({metrics.auc(false, true):.3f})"
        curves[name], key[name] = np.interp(false_rates, false, true), colours[classes[index]]
    return line_chart(false_rates, curves, key, "false positive rate", "true positive rate"), key
