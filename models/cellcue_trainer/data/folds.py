"""Cross-validation folds that keep groups whole, and the scores taken on them."""

import numpy as np

FOLD_COUNT = 3
_TRIES = 20


def grouped_folds(
    targets: np.ndarray, groups: np.ndarray, fold_count: int = FOLD_COUNT, seed: int = 0
) -> np.ndarray:
    """Each cell's fold, from 0: whole groups, with every class spread as evenly as can be.

    There are fewer folds if there are fewer groups. scikit-learn's stratified group splitter
    refuses tiny classes, and gives nearly the same folds whatever its seed.
    """
    group_index = np.unique(groups, return_inverse=True)[1]
    counts = np.zeros((group_index.max() + 1, targets.max() + 1))
    np.add.at(counts, (group_index, targets), 1)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    random = np.random.default_rng(seed)
    tries = max(1, min(_TRIES, 10_000 // len(shares)))
    deals = [_deal(shares, min(fold_count, len(shares)), random) for _ in range(tries)]
    return min(deals, key=lambda deal: deal[0])[1][group_index]


def _deal(
    shares: np.ndarray, fold_count: int, random: np.random.Generator
) -> tuple[float, np.ndarray]:
    """Give each group, roughly the largest first, to the fold with the least of its classes."""
    held = np.zeros((fold_count, shares.shape[1]))
    fold_of = np.empty(len(shares), int)
    for group in np.argsort(-shares.max(axis=1) * random.uniform(0.5, 1, len(shares))):
        fold_of[group] = np.argmin(held @ (shares[group] + 1e-9))
        held[fold_of[group]] += shares[group]
    return float(held.var(axis=0).sum()), fold_of


def can_be_scored(targets: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Which cells have their class in another fold too, to be learnt from."""
    fold_counts = np.bincount(np.unique(np.column_stack([targets, folds]), axis=0)[:, 0])
    return fold_counts[targets] > 1


def balancing_weights(targets: np.ndarray) -> np.ndarray:
    """Weights of the cells that sum to 1 and give every class the same total."""
    weights = 1 / np.bincount(targets)[targets]
    return weights / weights.sum()


def balanced_accuracy(targets: np.ndarray, predicted: np.ndarray) -> float:
    """The mean, over the classes present, of the share of their cells that is predicted right."""
    return float(np.average(predicted == targets, weights=balancing_weights(targets)))
