"""The strategy that the labelling page uses unless told otherwise."""

import numpy as np

from cellcue_trainer.labelling.active.coverage import cover
from cellcue_trainer.labelling.active.search import more_like, unlike_known
from cellcue_trainer.labelling.active.situation import Situation

_VARIED_LABELS = 20
# At these label counts odd cells may be new classes. Later ones are mostly debris.
_SCOUTING_LABELS = range(6, 30)
_LEAST_LABELS_FOR_MAJORITY = 12
_DETOUR_EVERY = 3
# Sure cells count too if they are unlike any seen: a class that nobody has met hides among them.
_CURIOSITY = 0.1
_RARITY_POWER = 0.75
_CLASS_SIZE_FLOOR = 0.004  # As a share of the pool.


def default(situation: Situation, count: int) -> np.ndarray:
    """Cells that stand for many that are doubtful, new or of a class with few labels.

    At first one query in three goes to an odd cell. While one class has most of the labels, as in
    any real field, another goes to a cell like those of a rare class.
    """
    label_count = len(situation.labels)
    # Counted along the labels, so that the shares hold for any number of queries a cycle.
    turn = (label_count + np.arange(count)) % _DETOUR_EVERY
    odd_turns, rare_turns = np.flatnonzero(turn == 0), np.flatnonzero(turn == 1)
    detours: dict[int, int] = {}
    if label_count in _SCOUTING_LABELS:
        detours.update(zip(odd_turns, unlike_known(situation, len(odd_turns)), strict=False))
    if len(rare_turns) and (rare := _outnumbered_class(situation)) is not None:
        detours.update(zip(rare_turns, more_like(rare, situation, len(rare_turns)), strict=False))
    rows = cover(situation, _worth(situation), count).tolist()
    for position, row in sorted(detours.items()):
        rows.insert(position, row)
    return np.array(list(dict.fromkeys(rows))[:count], np.intp)


def _outnumbered_class(situation: Situation) -> int | None:
    """If one class has most of the labels, another: the fewer it has, the likelier."""
    classes, counts = np.unique(situation.labels, return_counts=True)
    total = len(situation.labels)
    if total < _LEAST_LABELS_FOR_MAJORITY or not total / 2 < counts.max() < total:
        return None
    odds = (counts < counts.max()) / counts
    return int(situation.random.choice(classes, p=odds / odds.sum()))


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
