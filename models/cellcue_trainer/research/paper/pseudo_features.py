"""The outputs of three convolution layers as features for a forest, pruned by their importance."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cellcue_trainer.fitting.learned.augment import balanced_rows
from cellcue_trainer.fitting.learned.network import Layer, fit_network, new_network
from cellcue_trainer.fitting.ranking.forest import Forester
from cellcue_trainer.fitting.ranking.pruning import Outcome, Step, fewest_near_best
from cellcue_trainer.fitting.ranking.sample import Sample, Split
from cellcue_trainer.fitting.ranking.settings import TREES

# On the paper's 71 px crops, these layers give its 5,184 pseudo-features.
LAYERS = (Layer(3, 2, 1, 16), Layer(3, 2, 1, 32), Layer(3, 2, 1, 64))
KEPT_COUNTS = (1024, 256, 128, 64, 32, 16)
DROPPED_BEST = 100
# The paper grows 1,000 trees here, and 300 elsewhere.
_TREES_FACTOR = 1000 / TREES
_INNER_FOLDS = 4
_RATE = 0.3
_VIEW_COUNT = 8


def _view(vignettes: np.ndarray, index: int) -> np.ndarray:
    """One of the eight flips and quarter turns."""
    turned = np.rot90(vignettes, index // 2, axes=(2, 3))
    return np.ascontiguousarray(turned[..., ::-1] if index % 2 else turned)


@dataclass(frozen=True, eq=False)
class PseudoFeatures:
    """Prunes the pseudo-features of a sample's normalised `(N, C, S, S)` vignettes.

    Each fold trains its own network, for one that had seen the test cells would give them away.
    """

    vignettes: np.ndarray
    sample: Sample
    forester: Forester
    training_steps: int

    def outcomes(self, splits: Sequence[Split]) -> tuple[Outcome, Outcome]:
        """With all the pseudo-features to choose from, and without the `DROPPED_BEST`."""
        targets = self.sample.targets
        by_fold = [self._curves(split) for split in splits]
        inner_splits = [self._inner_split(train) for train, _ in splits]
        inner_by_fold = [self._curves(split) for split in inner_splits]

        def outcome(variant: int) -> Outcome:
            shape = (len(targets), self.sample.class_count)
            pooled = {step.size: np.zeros(shape) for step in by_fold[0][variant]}
            nested = np.zeros(shape)
            for fold, (_, test) in enumerate(splits):
                for step in by_fold[fold][variant]:
                    pooled[step.size][test] = step.scores
                inner_targets = targets[inner_splits[fold][1]]
                size = fewest_near_best(inner_by_fold[fold][variant], inner_targets).size
                nested[test] = pooled[size][test]
            curve = [Step(size, scores) for size, scores in pooled.items()]
            return Outcome(curve, fewest_near_best(curve, targets), nested)

        return outcome(0), outcome(1)

    def _inner_split(self, train: np.ndarray) -> Split:
        # Out-of-bag scores would not do: the network has seen those cells.
        learnt, held_out = self.sample.take(train).splits(_INNER_FOLDS, self.forester.seed)[0]
        return train[learnt], train[held_out]

    def _features(self, train: np.ndarray) -> np.ndarray:
        """The pseudo-features of every cell, from a network that learnt from the `train` rows."""
        random, class_count = np.random.default_rng(self.forester.seed), self.sample.class_count
        _, channel_count, side_px, _ = self.vignettes.shape
        for layer in LAYERS:
            side_px = (side_px + 2 * layer.padding_px - layer.kernel_px) // layer.stride_px + 1
        network = new_network(channel_count, class_count, random, LAYERS)
        head = np.zeros((side_px * side_px * LAYERS[-1].width, class_count), np.float32)
        network = network._replace(weights=network.weights._replace(head=head))
        images, targets = self.vignettes[train], self.sample.targets[train]
        batches = (
            (_view(images[rows], int(random.integers(_VIEW_COUNT))), targets[rows])
            for rows in balanced_rows(targets, random)
        )
        network = fit_network(network, batches, self.training_steps, _RATE)
        # Tied to one place in one view, a pseudo-feature is too seldom active for a tree to use.
        views = (_view(self.vignettes, index) for index in range(_VIEW_COUNT))
        return functools.reduce(np.add, map(network.features, views)) / _VIEW_COUNT

    def _curves(self, split: Split) -> tuple[list[Step], list[Step]]:
        """Both curves of one split. Their scores are those of its test cells alone."""
        train, test = split
        features, targets = self._features(train), self.sample.targets[train]
        forester = replace(self.forester, trees=round(self.forester.trees * _TREES_FACTOR))

        def rank(columns: np.ndarray) -> tuple[Step, np.ndarray]:
            forest = forester.grow(features[train][:, columns], targets, self.sample.class_count)
            step = Step(len(columns), forest.scores(features[test][:, columns]))
            return step, columns[np.argsort(-forest.out_of_bag()[1], kind="stable")]

        def prune(step: Step, ranked: np.ndarray) -> list[Step]:
            curve = [step]
            for count in KEPT_COUNTS:
                if count < len(ranked):
                    step, ranked = rank(ranked[:count])
                    curve.append(step)
            return curve

        whole, ranked = rank(np.arange(features.shape[1]))
        return prune(whole, ranked), prune(*rank(ranked[DROPPED_BEST:]))
