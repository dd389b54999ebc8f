"""Balanced accuracy of the default trainer beside the paper's method, on held-out groups.

Predictions are pooled over five folds. It takes about 20 minutes of one core.
"""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks.figures import Figure, data_folder, median_seconds
from benchmarks.paper_method import paper_forest
from cellcue.bundle import Bundle
from cellcue.features import extract
from cellcue.features.catalogue import expand_sets
from cellcue_trainer.data.cells import LabelledCells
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
    ours = np.empty_like(targets)
    costs_us, claims = [], []
    for rows, held_out in splits(cells, labels_a_class):
        bundle = train(cells.take(rows)).bundle
        best = bundle.classify(cells.vignettes[held_out]).argmax(axis=1)
        ours[held_out] = np.searchsorted(cells.classes, bundle.classes)[best]
        costs_us.append(_cost_us(bundle, cells.vignettes[:256]))
        claims.append(bundle.classifier.entry.card.balanced_accuracy)
    title = f"{name}, {f'{labels_a_class} labels a class' if labels_a_class else 'all labels'}"
    recalls = [np.mean(ours[targets == index] == index) for index in range(len(cells.classes))]
    yield Figure(f"{title}: balanced accuracy", balanced_accuracy(targets, ours), at_least=target)
    yield Figure(f"{title}: the paper's method", paper_accuracy(cells, labels_a_class))
    yield Figure(f"{title}: the cards' own estimate", float(np.mean(claims)))
    yield Figure(f"{title}: worst recall ({cells.classes[np.argmin(recalls)]})", min(recalls))
    yield Figure(f"{title}: dearest features", max(costs_us), "us/cell", at_most=MAX_COST_US)


def splits(
    cells: LabelledCells, labels_a_class: int | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The training rows and the held-out mask of each fold, the same for both methods."""
    folds = grouped_folds(cells.targets, cells.group_numbers, FOLD_COUNT)
    for fold in range(folds.max() + 1):
        others = np.flatnonzero(folds != fold)
        yield _some_of_each_class(others, cells.targets, labels_a_class, fold), folds == fold


def paper_accuracy(cells: LabelledCells, labels_a_class: int | None) -> float:
    """The paper's 12 groups on every channel, in a forest with balanced class weights."""
    # These equal charmfeatures' values, and take a twentieth of its time.
    features = extract(cells.vignettes, expand_sets(["paper"], cells.vignettes.shape[1]))
    predicted = np.empty_like(cells.targets)
    for seed, (rows, held_out) in enumerate(splits(cells, labels_a_class)):
        forest = paper_forest(seed).fit(features[rows], cells.targets[rows])
        predicted[held_out] = forest.predict(features[held_out])
    return balanced_accuracy(cells.targets, predicted)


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
