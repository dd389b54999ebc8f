"""Pruning curves, the rule that picks a point on one, and both ways to score that choice."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import rankdata

from cellcue_trainer.fitting.ranking.sample import Sample, Split

AUC_TOLERANCE = 0.005
# WND-CHARM's features have long tails, and one cell far out would rule a fit.
_MOST_DEVIATIONS = 4

# (training features, their targets, test features, class count) -> (test cells, classes) scores.
Learner = Callable[[np.ndarray, np.ndarray, np.ndarray, int], np.ndarray]


@dataclass(frozen=True, eq=False)
class Step:
    """One point of a curve: `size` groups or pseudo-features, and each cell's held-out scores."""

    size: int
    scores: np.ndarray
    groups: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Outcome:
    """`chosen` is picked on the folds that score it; behind `nested`, each fold picks its own."""

    curve: list[Step]
    chosen: Step
    nested: np.ndarray


def mean_auc(targets: np.ndarray, scores: np.ndarray) -> float:
    """The area under each class's ROC curve against the rest, averaged over the classes present."""
    areas = []
    for target in np.unique(targets):
        own = targets == target
        rank_excess = rankdata(scores[:, target])[own].mean() - (own.sum() + 1) / 2
        areas.append(rank_excess / max((~own).sum(), 1))
    return float(np.mean(areas))


def fewest_near_best(curve: Sequence[Step], targets: np.ndarray) -> Step:
    """The smallest step whose AUC is within `AUC_TOLERANCE` of the best."""
    areas = np.array([mean_auc(targets, step.scores) for step in curve])
    good = np.flatnonzero(areas >= areas.max() - AUC_TOLERANCE)
    return min((curve[index] for index in good.tolist()), key=lambda step: step.size)


def next_size(size: int, drop_share: float) -> int:
    return size - max(1, int(size * drop_share))


def best_first(scores: Mapping[str, float]) -> tuple[str, ...]:
    return tuple(sorted(scores, key=lambda name: -scores[name]))


def standardised_scores(
    model: Any,
    features: np.ndarray,
    targets: np.ndarray,
    test_features: np.ndarray,
    class_count: int,
) -> np.ndarray:
    """Fit a scikit-learn classifier to standardised features. A class that it never saw gets 0."""
    mean, spread = features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float)
    spread[spread == 0] = 1
    seen, tested = (
        ((values - mean) / spread).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS).astype(features.dtype)
        for values in (features, test_features)
    )
    scores = np.zeros((len(tested), class_count))
    scores[:, np.unique(targets)] = model.fit(seen, targets).predict_proba(tested)
    return scores


def cross_validate(
    learner: Learner, sample: Sample, groups: Sequence[str], splits: Sequence[Split]
) -> Step:
    features, scores = sample.matrix(groups), np.zeros((len(sample), sample.class_count))
    for train, test in splits:
        scores[test] = learner(
            features[train], sample.targets[train], features[test], sample.class_count
        )
    return Step(len(groups), scores, tuple(groups))


def score_both_ways(
    learner: Learner,
    sample: Sample,
    splits: Sequence[Split],
    curve: list[Step],
    inner_curves: Sequence[Sequence[Step]],
) -> Outcome:
    """`curve` was made on all `splits`, and each inner curve on one split's training cells."""
    nested = np.zeros((len(sample), sample.class_count))
    for split, inner_curve in zip(splits, inner_curves, strict=True):
        groups = fewest_near_best(inner_curve, sample.targets[split[0]]).groups
        nested += cross_validate(learner, sample, groups, [split]).scores
    return Outcome(curve, fewest_near_best(curve, sample.targets), nested)
