"""Ways to choose the next cells: ours, and the seven of Smith and Horvath (2014)."""

import functools

import numpy as np

from cellcue_trainer.labelling.active.default import default
from cellcue_trainer.labelling.active.learner import predict
from cellcue_trainer.labelling.active.situation import Situation, Strategy

_BAG_SHARE = 0.75


def passive(situation: Situation, count: int) -> np.ndarray:
    return situation.random.permutation(situation.open_rows)[:count]


def _most_uncertain(method: str, situation: Situation, count: int) -> np.ndarray:
    from skactiveml.pool import uncertainty_scores  # Slow to import, and `default` needs none.

    if situation.class_count < 2 or not len(situation.open_rows):
        return passive(situation, count)
    probabilities = situation.model.predict_proba(situation.pool[situation.is_open])
    return situation.best_open(uncertainty_scores(probabilities, method=method), count)


def _most_disputed(members: int, situation: Situation, count: int) -> np.ndarray:
    from skactiveml.pool import vote_entropy

    if situation.class_count < 2 or not len(situation.open_rows):
        return passive(situation, count)
    known, labels, pool = situation.known, situation.labels, situation.pool
    bags = situation.random.integers(len(labels), size=(members, round(_BAG_SHARE * len(labels))))
    candidates = pool[situation.is_open]
    votes = [predict(situation.learner(known[bag], labels[bag], pool), candidates) for bag in bags]
    return situation.best_open(vote_entropy(np.column_stack(votes), np.unique(labels)), count)


PAPER_STRATEGIES: dict[str, Strategy] = {
    "passive": passive,
    "least-confident": functools.partial(_most_uncertain, "least_confident"),
    "margin": functools.partial(_most_uncertain, "margin_sampling"),
    "entropy": functools.partial(_most_uncertain, "entropy"),
    **{f"vote-entropy-{size}": functools.partial(_most_disputed, size) for size in (3, 5, 7)},
}
STRATEGIES: dict[str, Strategy] = {"default": default, **PAPER_STRATEGIES}
