"""The random forest, its out-of-bag permutation importance, and backward elimination by it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.compute.pool import run_in_chunks
from cellcue.errors import import_extra
from cellcue_trainer.data.folds import balancing_weights
from cellcue_trainer.fitting.ranking.pruning import Step, best_first, next_size
from cellcue_trainer.fitting.ranking.sample import Sample, Split
from cellcue_trainer.fitting.ranking.settings import TREES

sklearn = import_extra("sklearn", "trainer")
tree_module = import_extra("sklearn.tree", "trainer")

_LEAF = -1


@kernel
def _walk(nodes: tuple, cell: np.ndarray, donor: np.ndarray, swapped: int) -> int:
    """The leaf that `cell` reaches if its feature `swapped` is taken from `donor`."""
    lefts, rights, features, thresholds = nodes
    node = 0
    while lefts[node] != _LEAF:
        value = (donor if features[node] == swapped else cell)[features[node]]
        node = lefts[node] if value <= thresholds[node] else rights[node]
    return node


@kernel
def _add_tree(
    nodes: tuple,
    shares: np.ndarray,
    cells: np.ndarray,
    targets: np.ndarray,
    unseen: np.ndarray,
    votes: np.ndarray,
    importance: np.ndarray,
) -> None:
    """Add one tree's votes for its shuffled `unseen` rows, and the errors that shuffling adds."""
    lefts, rights, features, thresholds = nodes
    for index, row in enumerate(unseen):
        cell, donor = cells[row], cells[unseen[index - 1]]
        leaf = _walk(nodes, cell, cell, -1)
        votes[row] += shares[leaf]
        was_right = np.argmax(shares[leaf]) == targets[row]
        # Only a feature on the cell's own path can send it elsewhere.
        node, tried = 0, [-1]
        while lefts[node] != _LEAF:
            feature = features[node]
            if feature not in tried:
                tried.append(feature)
                is_right = np.argmax(shares[_walk(nodes, cell, donor, feature)]) == targets[row]
                importance[feature] += (int(was_right) - int(is_right)) / len(unseen)
            node = lefts[node] if cell[feature] <= thresholds[node] else rights[node]


@dataclass(frozen=True, eq=False)
class Forest:
    """Fitted trees, each with the shuffled rows that it never saw.

    scikit-learn's trees are bagged here, because an elimination fits hundreds of small forests,
    on which its own ensemble spends a third of the time on checks.
    """

    trees: list[tuple[Any, np.ndarray]]
    cells: np.ndarray
    targets: np.ndarray
    class_count: int

    def scores(self, features: np.ndarray) -> np.ndarray:
        features = np.ascontiguousarray(features, np.float32)
        votes: Any = sum(tree.predict(features) for tree, _ in self.trees)
        return self._for_all_classes(votes)

    def out_of_bag(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's scores from the trees that never saw it, and each feature's importance."""
        classes, known = np.unique(self.targets, return_inverse=True)
        votes, importance = np.zeros((len(known), len(classes))), np.zeros(self.cells.shape[1])
        for tree, unseen in self.trees:
            fields = (tree.children_left, tree.children_right, tree.feature, tree.threshold)
            nodes = tuple(map(np.ascontiguousarray, fields))
            _add_tree(nodes, tree.value[:, 0], self.cells, known, unseen, votes, importance)
        return self._for_all_classes(votes), importance / len(self.trees)

    def _for_all_classes(self, votes: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(votes), self.class_count))
        scores[:, np.unique(self.targets)] = votes / np.maximum(votes.sum(axis=1, keepdims=True), 1)
        return scores


@dataclass(frozen=True)
class Forester:
    """Grows forests. Each step of an elimination drops `drop_share` of the groups, or else one."""

    seed: int
    trees: int = TREES
    drop_share: float = 0.0

    def __call__(
        self, features: np.ndarray, targets: np.ndarray, test_features: np.ndarray, class_count: int
    ) -> np.ndarray:
        return self.grow(features, targets, class_count).scores(test_features)

    def grow(self, features: np.ndarray, targets: np.ndarray, class_count: int) -> Forest:
        cells = np.ascontiguousarray(features, np.float32)
        random, weights = np.random.RandomState(self.seed), balancing_weights(targets)
        learner, trees = tree_module.DecisionTreeClassifier(max_features="sqrt"), []
        learner.set_params(random_state=random)
        with sklearn.config_context(skip_parameter_validation=True, assume_finite=True):
            for draws in random.multinomial(len(cells), weights, self.trees).astype(float):
                learner.fit(cells, targets, draws, check_input=False)
                trees.append((learner.tree_, random.permutation(np.flatnonzero(draws == 0))))
        return Forest(trees, cells, targets, class_count)

    def assess(
        self, sample: Sample, groups: Sequence[str], splits: Sequence[Split] | None
    ) -> tuple[np.ndarray, dict[str, float]]:
        """Held-out scores and each group's importance: over `splits`, or else out of bag."""
        features, class_count = sample.matrix(groups), sample.class_count
        if splits is None:
            scores, importance = self.grow(features, sample.targets, class_count).out_of_bag()
            return scores, sample.by_group(groups, importance)
        scores = np.zeros((len(sample), class_count))
        importances = np.empty((len(splits), features.shape[1]))

        def assess_fold(fold: int, _: int) -> None:
            train, test = splits[fold]
            forest = self.grow(features[train], sample.targets[train], class_count)
            scores[test], importances[fold] = forest.scores(features[test]), forest.out_of_bag()[1]

        run_in_chunks(assess_fold, len(splits), 1)
        return scores, sample.by_group(groups, importances.mean(axis=0))

    def eliminate(
        self, sample: Sample, groups: Sequence[str], splits: Sequence[Split] | None = None
    ) -> list[Step]:
        """Drop the least important groups and train again, until none is left."""
        curve = []
        while groups:
            scores, importance = self.assess(sample, groups, splits)
            curve.append(Step(len(groups), scores, tuple(groups)))
            kept = best_first(importance)[: next_size(len(groups), self.drop_share)]
            groups = [name for name in groups if name in kept]
        return curve
