"""Trying choices of groups and model on held-out cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from cellcue_trainer.calibration import blend_weights
from cellcue_trainer.elimination import shrinking_sets
from cellcue_trainer.feature_table import FeatureTable
from cellcue_trainer.folds import balanced_accuracy, balancing_weights, can_be_scored
from cellcue_trainer.heads import FOREST_TREES, ClassModel, Head, fit_forest, fit_mlp
from cellcue_trainer.prices import Prices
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
class Trial:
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
    def merits(self) -> np.ndarray:
        """1 less each cell's Brier score: it follows accuracy, with far less luck in it."""
        truth = np.eye(self.probabilities.shape[1])[self.targets]
        return 1 - np.square(self.probabilities - truth).sum(axis=1)


class Learner:
    """Everything that is learnt about the table's groups from one set of training `rows`."""

    def __init__(
        self,
        table: FeatureTable,
        targets: np.ndarray,
        rows: np.ndarray,
        prices: Prices,
        settings: TrainingSettings,
    ) -> None:
        self._table, self._rows, self._prices, self._settings = table, rows, prices, settings
        features, all_targets = table.for_training(rows, targets)
        self.known_classes, self._targets = np.unique(all_targets, return_inverse=True)
        self._features = features

    @cached_property
    def _classes(self) -> ClassModel:
        return ClassModel.of(self._features, self._targets, len(self._rows))

    @cached_property
    def group_sets(self) -> list[tuple[str, ...]]:
        """The sets of groups worth trying, the dearest first."""
        columns = self._table.columns
        if self._settings.groups:
            return [tuple(columns)]
        if self._settings.paper_preset:
            from cellcue_trainer.paper.preset import choose_paper_groups

            blocks = {name: self._features[:, own] for name, own in columns.items()}
            seed = self._settings.seed
            return [choose_paper_groups(blocks, self._targets, self._prices.costs, seed)]
        return shrinking_sets(self._classes, columns, self._prices.groups_us)

    def groups_like(self, groups: Sequence[str]) -> tuple[str, ...]:
        """This learner's own choice for what `groups` cost."""
        limit_us = self._prices.groups_us(groups) * (1 + 1e-9)
        fitting = (own for own in self.group_sets if self._prices.groups_us(own) <= limit_us)
        return next(fitting, self.group_sets[-1])

    def fit(self, groups: Sequence[str], model: str, trees: int = FOREST_TREES) -> Head:
        columns, settings = self._table.columns_of(groups), self._settings
        if model == "linear" or len(self.known_classes) == 1:
            return self._classes.discriminant(columns)
        features = self._features[:, columns]
        if model == "mlp":
            return fit_mlp(features, self._targets, settings.hidden_layers, settings.seed)
        return fit_forest(features, self._targets, trees, settings.seed)


class Validation:
    """Each fold is scored by groups, a model and a network chosen and fitted without it."""

    def __init__(
        self,
        table: FeatureTable | None,
        learned_scores: np.ndarray | None,
        targets: np.ndarray,
        folds: np.ndarray,
        prices: Prices,
        settings: TrainingSettings,
    ) -> None:
        self.rows = np.flatnonzero(can_be_scored(targets, folds))
        self._class_count = targets.max() + 1
        self._targets, self._folds = targets[self.rows], folds[self.rows]
        self._table, self._prices = table, prices
        self._features = table.values[0, self.rows] if table else np.empty((len(self.rows), 0))
        self._learned_scores = None if learned_scores is None else learned_scores[self.rows]
        self._learners = {
            fold: Learner(table, targets, np.flatnonzero(folds != fold), prices, settings)
            for fold in np.unique(self._folds)
            if table
        }
        self._heads: dict[tuple[int, tuple[str, ...], str], Head] = {}
        self._trees = _TRIAL_TREES if settings.model == "auto" else FOREST_TREES

    def trial(self, choice: Choice) -> Trial:
        scores = self._scores(choice, self._features, self._learned_scores)
        weights = blend_weights(scores, self._targets)
        probabilities = special.softmax(np.tensordot(weights, scores, 1), axis=1)
        cost_us = self._prices.total_us(choice.groups, choice.learned, choice.model)
        return Trial(choice, cost_us, weights, self._targets, probabilities)

    def importances(self, trial: Trial, random: np.random.Generator) -> dict[str, float]:
        """How far the mean merit falls when a group is shuffled among the cells."""
        cell_weights = balancing_weights(self._targets)
        order = random.permutation(len(self.rows))

        def fall(features: np.ndarray, learned_scores: np.ndarray | None) -> float:
            scores = self._scores(trial.choice, features, learned_scores)
            probabilities = special.softmax(np.tensordot(trial.weights, scores, 1), axis=1)
            shuffled = replace(trial, probabilities=probabilities)
            return float(cell_weights @ (trial.merits - shuffled.merits))

        falls = {}
        for name in trial.choice.groups:
            assert self._table
            shuffled, own = self._features.copy(), self._table.columns[name]
            shuffled[:, own] = shuffled[np.ix_(order, own)]
            falls[name] = fall(shuffled, self._learned_scores)
        if trial.choice.learned and self._learned_scores is not None:
            falls[LEARNED] = fall(self._features, self._learned_scores[order])
        return falls

    def _scores(
        self, choice: Choice, features: np.ndarray, learned_scores: np.ndarray | None
    ) -> list[np.ndarray]:
        scores = [self._model_scores(choice, features)] if choice.groups else []
        return (
            [*scores, learned_scores] if choice.learned and learned_scores is not None else scores
        )

    def _model_scores(self, choice: Choice, features: np.ndarray) -> np.ndarray:
        assert self._table
        scores = np.empty((len(features), self._class_count))
        for fold, learner in self._learners.items():
            groups = learner.groups_like(choice.groups)
            if (key := (fold, groups, choice.model)) not in self._heads:
                self._heads[key] = learner.fit(groups, choice.model, self._trees)
            held_out = np.flatnonzero(self._folds == fold)
            known = self._heads[key].scores(
                features[np.ix_(held_out, self._table.columns_of(groups))]
            )
            scores[held_out] = known.min(axis=1, keepdims=True)
            scores[np.ix_(held_out, learner.known_classes)] = known
        return scores
