"""Trying choices of groups and model on held-out cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cellcue_trainer.data.folds import balanced_accuracy, balancing_weights, can_be_scored
from cellcue_trainer.fitting.heads import FOREST_TREES
from cellcue_trainer.fitting.learner import Learner
from cellcue_trainer.fitting.prices import Prices
from cellcue_trainer.fitting.temperature import blend, blend_weights
from cellcue_trainer.settings import LEARNED, TrainingSettings

# Enough to judge a forest by, in a fifth of the time.
_TRIAL_TREES = 60


@dataclass(frozen=True)
class Choice:
    """`model` classifies the table's `groups`; the `learned` group adds its own linear layer."""

    groups: tuple[str, ...]
    learned: bool
    model: str = "linear"


@dataclass(frozen=True, eq=False)
class ModelTrial:
    """A choice on the cells that can be scored. `cost_us` counts one network at most.

    `weights` multiply the scores of the model, if there are groups, and then of the learned group.
    """

    choice: Choice
    cost_us: float
    weights: np.ndarray
    targets: np.ndarray
    probabilities: np.ndarray

    @cached_property
    def balanced_accuracy(self) -> float:
        return balanced_accuracy(self.targets, self.probabilities.argmax(axis=1))

    @property
    def brier_scores(self) -> np.ndarray:
        """Each cell's squared error: it follows the error rate, with far less luck in it."""
        truth = np.eye(self.probabilities.shape[1])[self.targets]
        return np.square(self.probabilities - truth).sum(axis=1)


class Validation:
    """Each fold is scored by groups, a model and a network chosen and fitted without it.

    `learners` has one for each fold, or none if no table group is on offer. `learned_scores` has
    no columns if the learned group is not.
    """

    def __init__(
        self,
        learners: Sequence[Learner],
        learned_scores: np.ndarray,
        targets: np.ndarray,
        folds: np.ndarray,
        prices: Prices,
        settings: TrainingSettings,
    ) -> None:
        self.rows = np.flatnonzero(can_be_scored(targets, folds))
        self._class_count = targets.max() + 1
        self._targets, self._folds = targets[self.rows], folds[self.rows]
        self._learners, self._learned_scores = learners, learned_scores[self.rows]
        self._prices = prices
        self._trees = _TRIAL_TREES if settings.model == "auto" else FOREST_TREES

    def trial(self, choice: Choice) -> ModelTrial:
        scores = self._scores(choice)
        weights = blend_weights(scores, self._targets)
        cost_us = self._prices.total_us(choice.groups, choice.learned, choice.model)
        return ModelTrial(choice, cost_us, weights, self._targets, blend(weights, scores))

    def importances(self, trial: ModelTrial) -> dict[str, float]:
        """How far the mean Brier score rises when each group is shuffled among the cells."""
        importances = {}
        for name in (*trial.choice.groups, *[LEARNED] * trial.choice.learned):
            probabilities = blend(trial.weights, self._scores(trial.choice, shuffled=name))
            rises = replace(trial, probabilities=probabilities).brier_scores - trial.brier_scores
            importances[name] = float(balancing_weights(self._targets) @ rises)
        return importances

    def _scores(self, choice: Choice, shuffled: str | None = None) -> list[np.ndarray]:
        order = np.random.default_rng(0).permutation(len(self.rows))
        scores = [self._model_scores(choice, shuffled, order)] if choice.groups else []
        if choice.learned:
            scores.append(self._learned_scores[order if shuffled == LEARNED else slice(None)])
        return scores

    def _model_scores(self, choice: Choice, shuffled: str | None, order: np.ndarray) -> np.ndarray:
        table = self._learners[0].table
        features = table.values[0, self.rows]
        if shuffled in table.columns:
            own = table.columns[shuffled]
            features[:, own] = features[np.ix_(order, own)]
        scores = np.empty((len(features), self._class_count))
        for fold in np.unique(self._folds):
            learner, held_out = self._learners[fold], np.flatnonzero(self._folds == fold)
            groups = learner.groups_like(choice.groups)
            head = learner.head(groups, choice.model, self._trees)
            known = head.scores(features[np.ix_(held_out, table.columns_of(groups))])
            scores[held_out] = known.min(axis=1, keepdims=True)
            scores[np.ix_(held_out, learner.known_classes)] = known
        return scores
