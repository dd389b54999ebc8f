"""What the labels say about themselves: how the model is coming on, and which look wrong."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cellcue_trainer.data.folds import balanced_accuracy
from cellcue_trainer.labelling.active.learner import fit_discriminant, predict
from cellcue_trainer.labelling.active.space import even_sample

LOOK_BACK_LABELS = 30
SETTLED_AGREEMENT = 0.94
_SETTLED_CHECKPOINTS = 3
_CHECKPOINT_LABELS = 10
_MAX_CHECKPOINTS = 30
_FOLDS = 5
_POOL_SAMPLE_SIZE = 10_000


class Checkpoint(NamedTuple):
    """The state after the first `labels` labels.

    `accuracy` is balanced, and cross-validated on those labels. `agreement` is the share of the
    pool, averaged over classes, that keeps its class of `LOOK_BACK_LABELS` labels ago. Each is
    NaN until there were two classes to tell apart.
    """

    labels: int
    accuracy: float
    agreement: float


def checkpoint_counts(label_count: int) -> range:
    step = _CHECKPOINT_LABELS
    while label_count // step > _MAX_CHECKPOINTS:
        step *= 2
    return range(step, label_count + 1, step)


def checkpoint(
    known: np.ndarray, labels: np.ndarray, groups: np.ndarray, pool: np.ndarray
) -> Checkpoint:
    accuracy = agreement = np.nan
    if len(np.unique(labels)) > 1:
        guesses, _ = held_out_guesses(known, labels, groups, pool)
        accuracy = balanced_accuracy(labels, guesses)
    earlier = slice(max(0, len(labels) - LOOK_BACK_LABELS))
    if len(np.unique(labels[earlier])) > 1:
        sample = even_sample(pool, _POOL_SAMPLE_SIZE)
        before = predict(fit_discriminant(known[earlier], labels[earlier], pool), sample)
        now = predict(fit_discriminant(known, labels, pool), sample)
        agreement = balanced_accuracy(now, before)
    return Checkpoint(len(labels), accuracy, agreement)


def has_settled(curve: Sequence[Checkpoint]) -> bool:
    """Whether new labels have, for a while, left the model's view of the pool as it was."""
    recent = curve[-_SETTLED_CHECKPOINTS:]
    return sum(point.agreement >= SETTLED_AGREEMENT for point in recent) == _SETTLED_CHECKPOINTS


def doubted(
    known: np.ndarray, labels: np.ndarray, groups: np.ndarray, pool: np.ndarray
) -> list[tuple[int, int]]:
    """The (index, likelier class) of each label that the others contradict, worst first."""
    if len(np.unique(labels)) < 2:
        return []
    guesses, disbelief = held_out_guesses(known, labels, groups, pool)
    order = np.argsort(-disbelief, kind="stable")
    return [(int(index), int(guesses[index])) for index in order if disbelief[index] > 0]


def held_out_guesses(
    known: np.ndarray, labels: np.ndarray, groups: np.ndarray, pool: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each label as guessed without its group, and how much likelier that is than the label.

    The second is 0 if the other groups hold no example of the label's class.
    """
    _, group_index = np.unique(groups, return_inverse=True)
    folds = (group_index if group_index.max() else np.arange(len(labels))) % _FOLDS
    guesses, disbelief = np.empty_like(labels), np.zeros(len(labels))
    for fold in np.unique(folds):
        held = folds == fold
        model = fit_discriminant(known[~held], labels[~held], pool)
        guesses[held] = predict(model, known[held])
        probabilities = model.predict_proba(known[held])
        is_given = model.classes_ == labels[held][:, np.newaxis]
        lead = probabilities.max(axis=1) - (probabilities * is_given).sum(axis=1)
        disbelief[held] = lead * is_given.any(axis=1)
    return guesses, disbelief
