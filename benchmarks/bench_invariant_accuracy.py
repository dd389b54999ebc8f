"""What the rotation-invariant groups alone give the linear model, also on disturbed cells."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import ndimage

from benchmarks.figures import Figure, data_folder
from cellcue.features import INVARIANT_GROUPS, extract
from cellcue_trainer.data.folds import balanced_accuracy, grouped_folds
from cellcue_trainer.fitting.heads import ClassModel
from cellcue_trainer.label_sources import load_cells

FOLDS = 5
FEW_A_CLASS = 16
FEW_DRAWS = 5
DISTURBANCES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "turned 30 degrees": lambda v: ndimage.rotate(v, 30, (1, 2), reshape=False, mode="mirror"),
    "2 px off centre": lambda v: ndimage.shift(v, (0, 2, 0), order=0, mode="mirror"),
    "blurred by 0.6 px": lambda v: ndimage.gaussian_filter(v, (0, 0.6, 0.6)),
}


def measure_set(name: str) -> Iterator[Figure]:
    cells = load_cells([data_folder() / "vignettes" / name / "labels.csv"], channel_count=1)
    vignettes, targets = cells.vignettes[:, 0], cells.targets
    folds = grouped_folds(targets, cells.group_numbers, FOLDS)
    clean, random = extract(vignettes, INVARIANT_GROUPS), np.random.default_rng(0)

    def accuracy(tested: np.ndarray, few: bool = False) -> float:
        predicted = np.empty_like(targets)
        for fold in np.unique(folds):
            rows = random.permutation(np.flatnonzero(folds != fold))
            if few:
                rows = np.hstack([rows[targets[rows] == k][:FEW_A_CLASS] for k in set(targets)])
            classes = ClassModel.of(clean[rows], targets[rows], len(rows))
            linear = classes.discriminant(np.arange(clean.shape[1]))
            predicted[folds == fold] = linear.scores(tested[folds == fold]).argmax(axis=1)
        return balanced_accuracy(targets, predicted)

    few = float(np.mean([accuracy(clean, few=True) for _ in range(FEW_DRAWS)]))
    yield Figure(f"{name}, {FEW_A_CLASS} labels a class", few)
    yield Figure(f"{name}, all labels", accuracy(clean))
    for disturbance, disturb in DISTURBANCES.items():
        disturbed = extract(disturb(vignettes), INVARIANT_GROUPS)
        yield Figure(f"{name}, all labels, test cells {disturbance}", accuracy(disturbed))


def measure() -> Iterator[Figure]:
    for name in ("mitocheck", "cellcognition", "roboscope-zeiss"):
        yield from measure_set(name)
