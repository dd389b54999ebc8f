"""Balanced accuracy of the default trainer beside the paper's method, on held-out groups.

Predictions are pooled over five folds. It takes about 20 minutes of one core.
"""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks.figures import Figure, data_folder, median_seconds
from benchmarks.paper_method import paper_forest
from cellcue.bundle import Bundle
from cellcue.features import PAPER_GROUPS, extract
from cellcue_trainer.data.folds import balanced_accuracy, grouped_folds
from cellcue_trainer.label_sources import load_cells
from cellcue_trainer.training import train

FOLD_COUNT = 5
MAX_COST_US = 100
# The set, the training labels a class (None for all), and the target.
TABLE = (
    ("cellcognition", 16, 0.88),
    ("cellcognition", None, 0.93),
    ("mitocheck", 16, 0.83),
    ("mitocheck", None, 0.90),
    ("roboscope-zeiss", None, 0.86),
)


def measure() -> Iterator[Figure]:
    for row in TABLE:
        yield from measure_set(*row)


def measure_set(name: str, labels_a_class: int | None, target: float) -> Iterator[Figure]:
    cells = load_cells([data_folder() / "vignettes" / name / "labels.csv"])
    targets = cells.targets
    folds = grouped_folds(targets, cells.group_numbers, FOLD_COUNT)
    # These equal charmfeatures' values, and take a twentieth of its time.
    paper_features = extract(cells.vignettes, PAPER_GROUPS)
    ours, papers = np.empty_like(targets), np.empty_like(targets)
    costs_us, claims = [], []
    for fold in range(folds.max() + 1):
        held_out = folds == fold
        rows = _some_of_each_class(np.flatnonzero(~held_out), targets, labels_a_class, fold)
        bundle = train(cells.take(rows)).bundle
        best = bundle.classify(cells.vignettes[held_out]).argmax(axis=1)
        ours[held_out] = np.searchsorted(cells.classes, bundle.classes)[best]
        forest = paper_forest(fold).fit(paper_features[rows], targets[rows])
        papers[held_out] = forest.predict(paper_features[held_out])
        costs_us.append(_cost_us(bundle, cells.vignettes[:256]))
        claims.append(bundle.classifier.entry.card.balanced_accuracy)
    title = f"{name}, {f'{labels_a_class} labels a class' if labels_a_class else 'all labels'}"
    recalls = [np.mean(ours[targets == index] == index) for index in range(len(cells.classes))]
    yield Figure(f"{title}: balanced accuracy", balanced_accuracy(targets, ours), at_least=target)
    yield Figure(f"{title}: the paper's method", balanced_accuracy(targets, papers))
    yield Figure(f"{title}: the cards' own estimate", float(np.mean(claims)))
    yield Figure(f"{title}: worst recall ({cells.classes[np.argmin(recalls)]})", min(recalls))
    yield Figure(f"{title}: dearest features", max(costs_us), "us/cell", at_most=MAX_COST_US)


def _some_of_each_class(
    rows: np.ndarray, targets: np.ndarray, count: int | None, seed: int
) -> np.ndarray:
    shuffled = np.random.default_rng(seed).permutation(rows)
    chosen = [shuffled[targets[shuffled] == index][:count] for index in np.unique(targets)]
    return np.sort(np.concatenate(chosen))


def _cost_us(bundle: Bundle, vignettes: np.ndarray) -> float:
    def features() -> None:
        extract(vignettes, bundle.groups, threads=1, bundle=bundle)

    return median_seconds(features, clock=time.thread_time) * 1e6 / len(vignettes)
