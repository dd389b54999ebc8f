"""What one set of training cells says about the table's groups."""

from collections.abc import Sequence

import numpy as np

from cellcue.compute.pool import run_in_chunks
from cellcue_trainer.fitting.cell_features import FeatureTable
from cellcue_trainer.fitting.elimination import shrinking_sets
from cellcue_trainer.fitting.heads import FOREST_TREES, ClassModel, Head, fit_forest, fit_mlp
from cellcue_trainer.fitting.prices import Prices
from cellcue_trainer.settings import TrainingSettings


class Learner:
    """Ranks groups and fits models from `rows` alone.

    `group_sets` are the sets worth trying, the dearest first. A model has one score for each of
    `known_classes`, since the rows may lack a class.
    """

    def __init__(
        self,
        table: FeatureTable,
        targets: np.ndarray,
        rows: np.ndarray,
        prices: Prices,
        settings: TrainingSettings,
    ) -> None:
        self.table, self._prices, self._settings = table, prices, settings
        self._features, all_targets = table.for_training(rows, targets)
        self.known_classes, self._targets = np.unique(all_targets, return_inverse=True)
        self._classes = ClassModel.of(self._features, self._targets, len(rows))
        self._heads: dict[tuple[tuple[str, ...], str, int], Head] = {}
        self.group_sets = self._rank_groups()

    def groups_like(self, groups: Sequence[str]) -> tuple[str, ...]:
        """This learner's own choice for what `groups` cost."""
        limit_us = self._prices.groups_us(groups) * (1 + 1e-9)
        fitting = (own for own in self.group_sets if self._prices.groups_us(own) <= limit_us)
        return next(fitting, self.group_sets[-1])

    def head(self, groups: tuple[str, ...], model: str, trees: int = FOREST_TREES) -> Head:
        if (key := (groups, model, trees)) not in self._heads:
            self._heads[key] = self._fit(self.table.columns_of(groups), model, trees)
        return self._heads[key]

    def _fit(self, columns: np.ndarray, model: str, trees: int) -> Head:
        if model == "linear" or len(self.known_classes) == 1:
            return self._classes.discriminant(columns)
        features, settings = self._features[:, columns], self._settings
        if model == "mlp":
            return fit_mlp(features, self._targets, settings.hidden_layers, settings.seed)
        return fit_forest(features, self._targets, trees, settings.seed)

    def _rank_groups(self) -> list[tuple[str, ...]]:
        columns = self.table.columns
        if self._settings.groups:
            return [tuple(columns)]
        if self._settings.paper_preset:
            from cellcue_trainer.fitting.ranking.preset import choose_paper_groups

            blocks = {name: self._features[:, own] for name, own in columns.items()}
            seed = self._settings.seed
            return [choose_paper_groups(blocks, self._targets, self._prices.costs, seed)]
        return shrinking_sets(self._classes, columns, self._prices.groups_us)


def fit_learners(
    table: FeatureTable,
    targets: np.ndarray,
    folds: np.ndarray,
    prices: Prices,
    settings: TrainingSettings,
) -> list[Learner]:
    """One without each fold, and last one with every cell."""
    made: dict[int, Learner] = {}

    def make(fold: int, _: int) -> None:
        made[fold] = Learner(table, targets, np.flatnonzero(folds != fold), prices, settings)

    run_in_chunks(make, folds.max() + 2, 1)
    return [made[fold] for fold in sorted(made)]
