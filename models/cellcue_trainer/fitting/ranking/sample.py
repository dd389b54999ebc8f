"""Labelled features by group, and the balanced samples and folds that are drawn from them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from cellcue_trainer.data.folds import grouped_folds

# One to test on, one to select on, and one to learn from.
LEAST_GROUPS_A_CLASS = 3

Split = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Sample:
    """`blocks` maps each feature group to its `(N, size)` values. A family stays in one fold."""

    blocks: Mapping[str, np.ndarray]
    targets: np.ndarray
    families: np.ndarray
    class_count: int

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: np.ndarray) -> "Sample":
        blocks = {name: block[rows] for name, block in self.blocks.items()}
        return Sample(blocks, self.targets[rows], self.families[rows], self.class_count)

    def matrix(self, groups: Iterable[str]) -> np.ndarray:
        return np.hstack([self.blocks[name] for name in groups], dtype=np.float32)

    def by_group(self, groups: Iterable[str], per_feature: np.ndarray) -> dict[str, float]:
        """The mean, within each group, of one value for each column of `matrix(groups)`."""
        sizes = {name: self.blocks[name].shape[1] for name in groups}
        parts = np.split(per_feature, np.cumsum(list(sizes.values()))[:-1])
        return {name: float(part.mean()) for name, part in zip(sizes, parts, strict=True)}

    def splits(self, fold_count: int, seed: int) -> list[Split]:
        """The training rows and the test rows of each fold."""
        folds = grouped_folds(self.targets, self.families, fold_count, seed)
        return [(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in np.unique(folds)]


def balanced_rows(
    targets: np.ndarray, families: np.ndarray, per_class: int, random: np.random.Generator
) -> np.ndarray:
    """Up to `per_class` rows of each class, none twice, from enough families to be split."""
    rows = []
    for target in np.unique(targets):
        shuffled = random.permutation(np.flatnonzero(targets == target))
        firsts = np.sort(np.unique(families[shuffled], return_index=True)[1])[:LEAST_GROUPS_A_CLASS]
        rows.append(np.concatenate([shuffled[firsts], np.delete(shuffled, firsts)])[:per_class])
    return np.concatenate(rows)
