"""Looking for particular cells: more of one class, or of none that is known."""

import numpy as np

from cellcue_trainer.labelling.active.coverage import cover
from cellcue_trainer.labelling.active.situation import Situation
from cellcue_trainer.labelling.active.space import chunks, even_sample, radius, squared_distances

_MAX_EXAMPLES = 150  # Of each kind: the latest.
_BACKGROUND_CELLS = 200
_KERNEL_RATE = 0.3
_RIDGE = 0.5


def more_like(label: int, situation: Situation, count: int) -> np.ndarray:
    """The cells most like those labelled `label`, and least like the pool and the other labels.

    It is kernel ridge regression, in which a sample of the pool passes for counter-examples.
    """
    is_example = situation.labels == label
    if not is_example.any():
        return _varied(situation, count)
    examples = situation.known[is_example][-_MAX_EXAMPLES:]
    others = situation.known[~is_example][-_MAX_EXAMPLES:]
    anchors = np.vstack([examples, others, even_sample(situation.pool, _BACKGROUND_CELLS)])

    rate = _KERNEL_RATE / radius(situation.pool) ** 2

    def likeness(points: np.ndarray) -> np.ndarray:
        return np.exp(-rate * squared_distances(points, anchors))

    wanted = np.arange(len(anchors)) < len(examples)
    weights = np.linalg.solve(likeness(anchors) + _RIDGE * np.eye(len(anchors)), wanted)
    weights = weights.astype(np.float32)
    scores = np.concatenate([likeness(part) @ weights for part in chunks(situation.pool)])
    return situation.best_open(scores[situation.is_open], count)


def unlike_known(situation: Situation, count: int) -> np.ndarray:
    """Of the cells farthest from all seen so far, those that have company: a class, not a speck."""
    if not len(situation.known):
        return _varied(situation, count)
    return cover(situation, situation.is_odd.astype(np.float32), count)


def _varied(situation: Situation, count: int) -> np.ndarray:
    return cover(situation, np.ones(len(situation.open_rows)), count)
