"""Holding out a third of a labelled set."""

import numpy as np

from cellcue.errors import CellcueError

HELD_OUT_SHARE = 1 / 3
_DRAWS = 100


def hold_out(labels: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """Which cells to score on: whole groups, with about a third of every class.

    It is the most even of several random draws. scikit-learn's stratified group splitter will
    not do for repeats, as it gives nearly the same folds whatever its seed.
    """
    _, group_index = np.unique(groups, return_inverse=True)
    _, class_index = np.unique(labels, return_inverse=True)
    counts = np.zeros((group_index.max() + 1, class_index.max() + 1))
    np.add.at(counts, (group_index, class_index), 1)
    if len(counts) < 2:
        raise CellcueError(
            "All cells are in one group, so none can be held out: give finer groups, or none."
        )
    random = np.random.default_rng(seed)
    held_count = max(1, round(HELD_OUT_SHARE * len(counts)))
    draws = [random.permutation(len(counts))[:held_count] for _ in range(_DRAWS)]

    def unevenness(held: np.ndarray) -> tuple[int, float]:
        shares = counts[held].sum(axis=0) / counts.sum(axis=0)
        one_sided = np.count_nonzero((shares == 0) | (shares == 1))
        return int(one_sided), float(np.square(shares - HELD_OUT_SHARE).sum())

    return np.isin(group_index, min(draws, key=unevenness))
