"""What a strategy knows when it chooses."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cellcue_trainer.labelling.active.learner import Classifier, Learner, fit_discriminant
from cellcue_trainer.labelling.active.space import nearest_squared_distance

_ODD_SHARE = 0.02
_LEAST_ODD_CELLS = 50


@dataclass(frozen=True, eq=False)
class Situation:
    """`pool` is `(N, D)` points, of which those marked `is_open` may be offered.

    `known` are the labelled points, which need not be in the pool. `passed` are points with no
    label that need no second look: skipped, or on a screen right now.
    """

    pool: np.ndarray
    is_open: np.ndarray
    known: np.ndarray
    labels: np.ndarray
    passed: np.ndarray
    random: np.random.Generator
    learner: Learner = fit_discriminant

    @functools.cached_property
    def open_rows(self) -> np.ndarray:
        return np.flatnonzero(self.is_open)

    @functools.cached_property
    def novelty(self) -> np.ndarray:
        """For each open row, the squared distance to the nearest cell labelled or passed."""
        seen = np.vstack([self.known, self.passed])
        return nearest_squared_distance(self.pool, seen)[self.is_open]

    @functools.cached_property
    def is_odd(self) -> np.ndarray:
        """For each open row, whether it is among the few farthest from all cells seen."""
        odd_count = max(_LEAST_ODD_CELLS, round(_ODD_SHARE * len(self.novelty)))
        is_odd = np.zeros(len(self.novelty), bool)
        is_odd[np.argsort(-self.novelty)[:odd_count]] = True
        return is_odd

    @functools.cached_property
    def class_count(self) -> int:
        return len(np.unique(self.labels))

    @functools.cached_property
    def model(self) -> Classifier:
        """Fitted on first use, so a strategy that needs no model pays for none."""
        return self.learner(self.known, self.labels, self.pool)

    def best_open(self, scores: np.ndarray, count: int) -> np.ndarray:
        """The open rows with the highest `scores` (one for each open row); ties fall at random."""
        shuffled = self.random.permutation(len(scores))
        return self.open_rows[shuffled[np.argsort(-scores[shuffled], kind="stable")[:count]]]


# Gives that many open rows of the pool, or all that are left, best first.
Strategy = Callable[[Situation, int], np.ndarray]
