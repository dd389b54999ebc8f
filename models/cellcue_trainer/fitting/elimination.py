"""Ranking groups by what they add to the separation of the classes for each microsecond."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from cellcue_trainer.fitting.heads import ClassModel

_LEAST_SAVING_US = 0.05


def shrinking_sets(
    classes: ClassModel,
    columns: Mapping[str, np.ndarray],
    cost_us: Callable[[Sequence[str]], float],
) -> list[tuple[str, ...]]:
    """All the groups, then one fewer each time down to one, losing the least for the time saved.

    No held-out cell is used, so the accuracy of a set on such cells is not flattered. Dropping a
    group only updates the inverse covariance, where refitting would invert it anew.
    """
    precision = np.linalg.inv(classes.covariance)
    means = classes.means.astype(float)
    sets = [tuple(columns)]
    while len(kept := sets[-1]) > 1:
        weights = precision @ means.T
        products = means @ weights
        confusion, kept_us = _confusion(products), cost_us(kept)
        loss_per_us = {}
        for name in kept:
            own = columns[name]
            lost = weights[own].T @ np.linalg.solve(precision[np.ix_(own, own)], weights[own])
            saved_us = kept_us - cost_us([other for other in kept if other != name])
            loss = _confusion(products - lost) - confusion
            loss_per_us[name] = loss / max(saved_us, _LEAST_SAVING_US)
        dropped = min(kept, key=loss_per_us.__getitem__)
        own = columns[dropped]
        precision -= precision[:, own] @ np.linalg.solve(
            precision[np.ix_(own, own)], precision[own]
        )
        sets.append(tuple(name for name in kept if name != dropped))
    return sets


def _confusion(products: np.ndarray) -> float:
    """Grows as any two classes come close. `products` are the inner products of their means."""
    lengths = products.diagonal()
    squared_distances = lengths[:, None] + lengths - 2 * products
    return float(np.triu(1 / (1 + squared_distances), 1).sum())
