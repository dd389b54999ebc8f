"""Choosing cells that stand for many others, and not for the same ones."""

import numpy as np

from cellcue_trainer.labelling.active.situation import Situation
from cellcue_trainer.labelling.active.space import radius, squared_distances

_MAX_TARGETS = 1500
_MAX_CANDIDATES = 400
_FAR_RADII = 8


def cover(situation: Situation, weights: np.ndarray, count: int) -> np.ndarray:
    """Greedy k-medoids: each choice most shortens the pool's distance to the cells seen.

    `weights` has one value for each open row of the pool, and says how much that cell matters.
    """
    if not count or not len(weights):
        return np.empty(0, np.intp)
    drawn, weights = _priority_sample(weights, max(_MAX_TARGETS, count), situation.random)
    rows = situation.open_rows[drawn]
    targets = situation.pool[rows]
    # With nothing seen all are infinitely far; any bound beyond the pool's width does as well.
    reach = np.sqrt(situation.novelty[drawn]).clip(max=_FAR_RADII * radius(situation.pool))
    candidates = np.argsort(-weights * reach, kind="stable")[: max(_MAX_CANDIDATES, count)]
    distances = np.sqrt(squared_distances(targets[candidates], targets))

    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        gains = np.maximum(reach - distances, 0) @ weights
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        reach = np.minimum(reach, distances[chosen[-1]])
    return rows[candidates[chosen]]


def _priority_sample(
    weights: np.ndarray, size: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A sample that keeps heavy items, with weights whose sums estimate those of the whole."""
    priorities = weights / (1 - random.random(len(weights)))
    order = np.argsort(-priorities)
    threshold = priorities[order[size]] if len(order) > size else 0.0
    return order[:size], np.maximum(weights[order[:size]], threshold).astype(np.float32)
