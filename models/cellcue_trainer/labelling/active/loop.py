"""The labelling cycle, with a function in the place of the expert."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from cellcue_trainer.labelling.active.default import default
from cellcue_trainer.labelling.active.learner import Learner, fit_discriminant
from cellcue_trainer.labelling.active.situation import Situation, Strategy
from cellcue_trainer.labelling.active.space import fit_space

QUERIES_PER_CYCLE = 3


def situation_after(
    pool: np.ndarray,
    asked: ArrayLike,
    answers: ArrayLike,
    random: np.random.Generator,
    learner: Learner = fit_discriminant,
) -> Situation:
    """The situation once the rows `asked` of the pool have been given `answers`."""
    rows = np.asarray(asked, np.intp)
    is_open = np.ones(len(pool), bool)
    is_open[rows] = False
    labels = np.asarray(answers, np.intp)
    return Situation(pool, is_open, pool[rows], labels, pool[:0], random, learner)


def label_actively(
    features: np.ndarray, oracle: Callable[[int], int], count: int = 100, seed: int = 0
) -> np.ndarray:
    """The `count` rows of `(N, F)` features that the default strategy asks about, in order.

    `oracle(row)` gives a cell's class.
    """
    return label_points(fit_space(features).embed(features), oracle, count, seed)


def label_points(
    pool: np.ndarray,
    oracle: Callable[[int], int],
    count: int,
    seed: int = 0,
    strategy: Strategy = default,
    given: Iterable[int] = (),
    per_cycle: int = QUERIES_PER_CYCLE,
) -> np.ndarray:
    """Like `label_actively`, for points. The rows `given` are labelled first, and count too."""
    random = np.random.default_rng(seed)
    asked = list(given)
    answers = [oracle(row) for row in asked]
    while (missing := min(count, len(pool)) - len(asked)) > 0:
        situation = situation_after(pool, asked, answers, random)
        rows = strategy(situation, min(per_cycle, missing)).tolist()
        asked += rows
        answers += map(oracle, rows)
    return np.array(asked, np.intp)
