"""Ways to choose the next cells: ours, and the seven of Smith and Horvath (2014)."""

import functools

import numpy as np

from cellcue_trainer.active.coverage import cover
from cellcue_trainer.active.learner import predict
from cellcue_trainer.active.situation import Situation, Strategy

_VARIED_LABELS = 20
# At these label counts one query in three is an odd cell. Later odd ones are mostly debris.
_SCOUTING_LABELS = range(6, 30)
_SCOUT_EVERY = 3
# Sure cells count too if they are unlike any seen: a class that nobody has met hides among them.
_CURIOSITY = 0.1
_RARITY_POWER = 0.75
_CLASS_SIZE_FLOOR = 0.004  # As a share of the pool.
_BAG_SHARE = 0.75


def default(situation: Situation, count: int) -> np.ndarray:
    """Cells that stand for many that are doubtful, new or of a class with few labels.

    Those of rare classes count for more. Until there is a model, variety alone decides.
    """
    rows = cover(situation, _worth(situation), count)
    if len(situation.labels) in _SCOUTING_LABELS:
        # Counted along the labels, so that the share holds for any number of queries a cycle.
        turns = np.flatnonzero((len(situation.labels) + np.arange(count)) % _SCOUT_EVERY == 0)
        odd = cover(situation, situation.is_odd.astype(np.float32), len(turns))
        mixed = rows.tolist()
        for turn, row in zip(turns, odd, strict=False):
            mixed.insert(turn, row)
        rows = np.array(list(dict.fromkeys(mixed))[:count], np.intp)
    return rows


def _worth(situation: Situation) -> np.ndarray:
    novelty = situation.novelty
    is_measured = novelty.size and 0 < novelty.mean() < np.inf
    novelty = novelty / novelty.mean() if is_measured else np.ones_like(novelty)
    if len(situation.labels) < _VARIED_LABELS or situation.class_count < 2:
        return novelty
    probabilities = situation.model.predict_proba(situation.pool)
    rarity = (probabilities.mean(axis=0) + _CLASS_SIZE_FLOOR) ** -_RARITY_POWER
    probabilities = probabilities[situation.is_open]
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    doubt = 1 - (first - second)
    _, label_counts = np.unique(situation.labels, return_counts=True)
    want = probabilities**3 @ (1 / label_counts)
    return (doubt + want + _CURIOSITY * novelty) * (probabilities @ rarity)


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
