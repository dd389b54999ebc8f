"""Every method of the paper, on the folds of one balanced sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cellcue_trainer.fitting.ranking.forest import Forester
from cellcue_trainer.fitting.ranking.pruning import Outcome, Step, cross_validate, score_both_ways
from cellcue_trainer.fitting.ranking.sample import Sample, Split
from cellcue_trainer.fitting.ranking.settings import Method, Protocol
from cellcue_trainer.research.paper.fisher import discriminant, fisher_curve
from cellcue_trainer.research.paper.perceptron import perceptron

INNER_FOLDS = 3

Curves = tuple[list[Step], list[list[Step]]]


@dataclass(frozen=True, eq=False)
class Comparison:
    """`fast` are the groups that survive censoring, and `twelve` those that the paper chose."""

    sample: Sample
    vignettes: np.ndarray
    fast: Sequence[str]
    twelve: Sequence[str]
    protocol: Protocol
    seed: int

    def run(self, method: Method) -> Outcome:
        sample, splits, everything = self.sample, self.splits, tuple(self.sample.blocks)
        match method:
            case Method.FISHER_ALL:
                return self._fisher(everything)
            case Method.FISHER:
                return self._fisher(self.fast)
            case Method.FOREST_ALL:
                curves = self._eliminations(everything)
                return score_both_ways(self.forester, sample, splits, *curves)
            case Method.FOREST:
                return score_both_ways(self.forester, sample, splits, *self._fast_eliminations)
            case Method.FOREST_12:
                step = cross_validate(self.forester, sample, self.twelve, splits)
                return Outcome([step], step, step.scores)
            case Method.MLP:
                return self._perceptron()
            case Method.CNN | Method.CNN_DROP:
                return self._pseudo_features[method is Method.CNN_DROP]

    @cached_property
    def splits(self) -> list[Split]:
        return self.sample.splits(self.protocol.folds, self.seed)

    @cached_property
    def forester(self) -> Forester:
        return Forester(self.seed, self.protocol.trees, self.protocol.drop_share)

    @cached_property
    def _training_parts(self) -> list[tuple[Sample, list[Split]]]:
        """What a nested selection may see in each fold, and its own folds."""
        parts = [self.sample.take(train) for train, _ in self.splits]
        return [(part, part.splits(INNER_FOLDS, self.seed)) for part in parts]

    def _fisher(self, groups: Sequence[str]) -> Outcome:
        curve = fisher_curve(self.sample, groups, self.splits)
        inner = [fisher_curve(part, groups, splits) for part, splits in self._training_parts]
        return score_both_ways(discriminant, self.sample, self.splits, curve, inner)

    def _eliminations(self, groups: Sequence[str]) -> Curves:
        """Inside a fold, out-of-bag scores take the place of further folds."""
        inner = [self.forester.eliminate(part, groups) for part, _ in self._training_parts]
        return self.forester.eliminate(self.sample, groups, self.splits), inner

    @cached_property
    def _fast_eliminations(self) -> Curves:
        return self._eliminations(self.fast)

    def _perceptron(self) -> Outcome:
        def along(ranking: list[Step], sample: Sample, splits: list[Split]) -> list[Step]:
            return [cross_validate(perceptron, sample, step.groups, splits) for step in ranking]

        ranking, inner_rankings = self._fast_eliminations
        curve = along(ranking, self.sample, self.splits)
        pairs = zip(inner_rankings, self._training_parts, strict=True)
        inner = [along(inner_ranking, *part) for inner_ranking, part in pairs]
        return score_both_ways(perceptron, self.sample, self.splits, curve, inner)

    @cached_property
    def _pseudo_features(self) -> tuple[Outcome, Outcome]:
        from cellcue_trainer.research.paper.pseudo_features import (
            PseudoFeatures,  # JAX loads slowly.
        )

        pruner = PseudoFeatures(self.vignettes, self.sample, self.forester, self.protocol.cnn_steps)
        return pruner.outcomes(self.splits)
