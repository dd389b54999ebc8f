"""How well the trial networks did on the labels that were hidden from them."""

from dataclasses import dataclass

import numpy as np

from cellcue.events.taught.images import WORKING_DIAMETER_PX
from cellcue.scoring.counts import Counts, share
from cellcue_trainer.teaching.footage import one_an_event
from cellcue_trainer.teaching.odds import Outcome
from cellcue_trainer.teaching.pupil import HIT_TICKS, Labels
from cellcue_trainer.teaching.teacher import FOLD_COUNT, Teacher, first_hits


@dataclass(frozen=True)
class HeldOut:
    """`recall` is counted on hidden marks. `precision` is estimated: unmarked triggers may be real.

    `least_precision` takes each of those for false. `chance_recall` is what as many triggers
    would find at random. `event_count` estimates the events in the footage. The arrays are
    places: marks `missed`, triggers `refused` by an answer, and triggers that no label speaks
    of, best first.
    """

    recall: float
    chance_recall: float
    precision: float
    least_precision: float
    event_count: float
    missed: np.ndarray
    refused: np.ndarray
    unmarked: np.ndarray


def assess(teacher: Teacher, labels: Labels) -> HeldOut:
    odds = teacher.odds(labels)
    known_count = len(labels.events) // FOLD_COUNT
    count = odds.best_count(known_count)
    outcomes, chances, missed, refused, unmarked = [], [], [], [], []
    for trial in teacher.trials(labels):
        fired, marks = trial.untold[:count], trial.hidden.marks
        outcomes.append(trial.outcomes()[:count])
        chances.append(odds.chances[: len(fired)])
        missed.append(marks[first_hits(marks, fired) == len(fired)])
        refused.append(fired[outcomes[-1] == Outcome.NO])
        unmarked.append(fired[outcomes[-1] == Outcome.UNKNOWN])
    told = np.bincount(np.concatenate(outcomes), minlength=len(Outcome))
    true_count, miss_count = told[Outcome.MARKED] + told[Outcome.YES], sum(map(len, missed))
    least = Counts(true_count, 0, told.sum() - true_count).precision
    pooled = np.concatenate(unmarked)
    pooled = one_an_event(pooled[np.argsort(-pooled[:, 3], kind="stable")])
    footage = teacher.footage
    searched = sum(footage.snapshots[tick].codes[0].size for tick in footage.searched)
    reach = (2 * HIT_TICKS + 1) * np.pi * WORKING_DIAMETER_PX**2
    return HeldOut(
        chance_recall=float(1 - np.exp(-told.sum() / FOLD_COUNT * reach / searched)),
        recall=1 - share(miss_count, len(labels.marks)),
        precision=float(np.fmax(share(np.concatenate(chances).sum(), told.sum()), least)),
        least_precision=float(least),
        event_count=max(odds.event_count + known_count, len(labels.events)),
        missed=np.concatenate(missed),
        refused=np.concatenate(refused),
        unmarked=pooled[first_hits(pooled, labels.events) == len(labels.events)],
    )
