"""Fisher's scores by group, and Fisher's linear discriminant on the groups that score best."""

from collections.abc import Sequence

import numpy as np

from cellcue.errors import import_extra
from cellcue_trainer.fitting.ranking.pruning import (
    Step,
    best_first,
    cross_validate,
    standardised_scores,
)
from cellcue_trainer.fitting.ranking.sample import Sample, Split

discriminant_analysis = import_extra("sklearn.discriminant_analysis", "trainer")

# Only enough to invert the covariance of features that are copies of each other.
_SHRINKAGE = 1e-6
# Caps the score of a feature that is constant within each class.
_LEAST_WITHIN_SHARE = 1e-6


def fisher_scores(sample: Sample, groups: Sequence[str]) -> dict[str, float]:
    """The variance of the class means over the mean variance within a class, averaged by group."""
    features = sample.matrix(groups).astype(np.float64)
    classes = [features[sample.targets == target] for target in np.unique(sample.targets)]
    between = np.var([cells.mean(axis=0) for cells in classes], axis=0)
    within = np.mean([cells.var(axis=0) for cells in classes], axis=0)
    within = np.maximum(within, _LEAST_WITHIN_SHARE * between)
    scores = np.divide(between, within, out=np.zeros_like(within), where=within > 0)
    return sample.by_group(groups, scores)


def discriminant(
    features: np.ndarray, targets: np.ndarray, test_features: np.ndarray, class_count: int
) -> np.ndarray:
    model = discriminant_analysis.LinearDiscriminantAnalysis("lsqr", _SHRINKAGE)
    # In float64, for the covariance is nearly singular.
    return standardised_scores(model, features.astype(float), targets, test_features, class_count)


def fisher_curve(sample: Sample, groups: Sequence[str], splits: Sequence[Split]) -> list[Step]:
    """Take the best groups while they hold fewer features than there are training cells; prune."""
    ranked = best_first(fisher_scores(sample, groups))
    feature_counts = np.cumsum([sample.blocks[name].shape[1] for name in ranked])
    most = max(1, int(np.sum(feature_counts < min(len(train) for train, _ in splits))))
    return [cross_validate(discriminant, sample, ranked[:n], splits) for n in range(most, 0, -1)]
