"""The table's features of every labelled cell, and of varied copies of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cellcue_trainer.data.feature_cache import cached_features
from cellcue_trainer.fitting.learned.augment import varied_copies
from cellcue_trainer.settings import TrainingSettings

_WANTED_ROWS = 3000
_FEWEST_COPIES, _MOST_COPIES = 1, 7


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """`values` is float32 `(versions, N, F)`: the cells as they are, then each set of copies."""

    values: np.ndarray
    columns: dict[str, np.ndarray]

    def columns_of(self, groups: Sequence[str]) -> np.ndarray:
        return np.concatenate([self.columns[name] for name in groups])

    def for_training(self, rows: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features and targets of `rows` and of all their copies."""
        versions, _, feature_count = self.values.shape
        return self.values[:, rows].reshape(-1, feature_count), np.tile(targets[rows], versions)


def feature_table(
    vignettes: np.ndarray,
    groups: Sequence[str],
    folds: np.ndarray,
    settings: TrainingSettings,
    advance: Callable[[float], None],
) -> FeatureTable:
    """Copies are made fold by fold, since a copy may show another cell as its neighbour."""
    copies = int(np.clip(_WANTED_ROWS // len(vignettes), _FEWEST_COPIES, _MOST_COPIES))
    version_count = 1 if settings.paper_preset else 1 + copies
    random = np.random.default_rng(settings.seed)
    versions, pixels = [], vignettes
    for version in range(version_count):
        if version:
            pixels = np.empty_like(vignettes)
            for rows in (folds == fold for fold in range(folds.max() + 1)):
                pixels[rows] = varied_copies(vignettes[rows], settings.variation, random)
        blocks = cached_features(pixels, groups, settings.cache_folder)
        versions.append(np.hstack(list(blocks.values())))
        advance(1 / version_count)
    ends = np.cumsum([block.shape[1] for block in blocks.values()])
    columns = np.split(np.arange(ends[-1]), ends[:-1])
    return FeatureTable(np.array(versions), dict(zip(groups, columns, strict=True)))
