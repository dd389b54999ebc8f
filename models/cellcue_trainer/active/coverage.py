"""Choosing cells that stand for many others, and not for the same ones."""

import numpy as np

from cellcue_trainer.active.situation import Situation
from cellcue_trainer.active.space import nearest_squared_distance, radius, squared_distances

_MAX_TARGETS = 1500
_MAX_CANDIDATES = 500


def cover(situation: Situation, weights: np.ndarray, count: int) -> np.ndarray:
    """Greedy facility location: each choice adds the most weight that nothing seen resembles.

    `weights` has one value for each open row of the pool, and says how much that cell matters.
    """
    drawn, weights = _priority_sample(weights, max(_MAX_TARGETS, count), situation.random)
    rows = situation.open_rows[drawn]
    targets = situation.pool[rows]
    squared_width = radius(situation.pool) ** 2
    covered = np.exp(-nearest_squared_distance(targets, situation.seen) / squared_width)
    # Before anything is seen the weights tie, and the order of the sample is random.
    candidates = np.argsort(-weights * (1 - covered), kind="stable")[: max(_MAX_CANDIDATES, count)]
    likeness = np.exp(-squared_distances(targets[candidates], targets) / squared_width)

    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        gains = np.maximum(likeness - covered, 0) @ weights
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, likeness[chosen[-1]])
    return rows[candidates[chosen]]


def _priority_sample(
    weights: np.ndarray, size: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A sample that keeps heavy items, with weights whose sums estimate those of the whole."""
    priorities = weights / (1 - random.random(len(weights)))
    order = np.argsort(-priorities)
    threshold = priorities[order[size]] if len(order) > size else 0.0
    return order[:size], np.maximum(weights[order[:size]], threshold).astype(np.float32)
