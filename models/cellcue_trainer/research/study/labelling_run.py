"""Replaying one labelling session on a set whose labels are known."""

import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cellcue_trainer.data.folds import balanced_accuracy
from cellcue_trainer.labelling.active.learner import Classifier, Learner, predict
from cellcue_trainer.labelling.active.loop import situation_after
from cellcue_trainer.labelling.active.space import fit_space
from cellcue_trainer.labelling.active.strategies import STRATEGIES, default
from cellcue_trainer.research.study.learners import make_learner
from cellcue_trainer.research.study.protocol import LabellingRun, Protocol
from cellcue_trainer.research.study.split import hold_out


@dataclass(frozen=True, eq=False)
class LabelledSet:
    """`(N, F)` features, with each cell's class as an integer and its fold group."""

    features: np.ndarray
    labels: np.ndarray
    groups: np.ndarray


class CurvePoint(NamedTuple):
    """A row of `curves.csv`. `expert_s` is the time spent labelling, plus `compute_s`."""

    strategy: str
    learner: str
    repeat: int
    labels: int
    balanced_accuracy: float
    accuracy: float
    per_cycle: int
    classes_found: int
    expert_s: float
    compute_s: float


def run_trial(cells: LabelledSet, protocol: Protocol, trial: LabellingRun) -> list[CurvePoint]:
    """The learning curve on the held-out third, which not even the scaling has seen."""
    seed = protocol.seed + trial.repeat
    is_held = hold_out(cells.labels, cells.groups, seed)
    learner = make_learner(trial.learner, seed)
    space = fit_space(cells.features[~is_held])
    project = space.embed if learner.is_embedded else space.standardise
    pool, held = project(cells.features[~is_held]), project(cells.features[is_held])
    answers, truth = cells.labels[~is_held], cells.labels[is_held]
    random = np.random.default_rng(seed)
    fits = _Fits(learner.fit)
    strategy = STRATEGIES[trial.strategy]
    total = min(protocol.max_labels, len(pool))
    first = min(protocol.first_labels, total)
    scored_at = sorted({first, total, *range(0, total, protocol.score_every)} - set(range(first)))

    asked: list[int] = [] if strategy is default else random.permutation(len(pool))[:first].tolist()
    compute_s = 0.0
    curve = []
    for count in scored_at:
        while len(asked) < count:
            situation = situation_after(pool, asked, answers[asked], random, fits)
            # A model that was fitted for scoring is reused, but the expert still pays for it.
            start_s = time.process_time() + fits.saved_s
            rows = strategy(situation, min(trial.per_cycle, total - len(asked)))
            compute_s += time.process_time() + fits.saved_s - start_s
            asked += rows.tolist()
        known = asked[:count]
        guesses = predict(fits(pool[known], answers[known], pool), held)
        spent_s = compute_s + fits.last_s
        curve.append(
            CurvePoint(
                *(trial.strategy, trial.learner, trial.repeat, count),
                balanced_accuracy=round(balanced_accuracy(truth, guesses), 4),
                accuracy=round(float(np.mean(truth == guesses)), 4),
                per_cycle=trial.per_cycle,
                classes_found=len(np.unique(answers[known])),
                expert_s=round(count * protocol.label_s + spent_s, 3),
                compute_s=round(spent_s, 3),
            )
        )
    return curve


class _Fits:
    """A learner that remembers its last model, and the processor time that this has saved."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._last: tuple[np.ndarray, Classifier] | None = None
        self.last_s = self.saved_s = 0.0

    def __call__(self, known: np.ndarray, labels: np.ndarray, pool: np.ndarray) -> Classifier:
        if self._last and np.array_equal(self._last[0], known):
            self.saved_s += self.last_s
        else:
            start_s = time.process_time()
            self._last = known, self._learner(known, labels, pool)
            self.last_s = time.process_time() - start_s
        return self._last[1]
