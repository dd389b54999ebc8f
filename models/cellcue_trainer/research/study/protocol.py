"""What a study tries, and how often."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cellcue.errors import CellcueError, suggest
from cellcue_trainer.labelling.active.loop import QUERIES_PER_CYCLE
from cellcue_trainer.labelling.active.strategies import PAPER_STRATEGIES, STRATEGIES
from cellcue_trainer.research.study.learners import LEARNERS, PAPER_LEARNERS

PAPER_QUERIES = 300
MAX_REPEATS = 1000


class LabellingRun(NamedTuple):
    """One labelling session. Trials of one `repeat` share their split and their first labels."""

    strategy: str
    learner: str
    per_cycle: int
    repeat: int


@dataclass(frozen=True)
class Protocol:
    """`first_labels` are drawn at random, except by `default`, which needs none."""

    strategies: Sequence[str] = ("default", "passive")
    learners: Sequence[str] = ("default",)
    per_cycle: Sequence[int] = (QUERIES_PER_CYCLE,)
    max_labels: int = 300
    first_labels: int = 10
    score_every: int = 10
    repeats: int = 5
    label_s: float = 5.0
    accuracies: Sequence[float] = (0.6, 0.7, 0.8)
    seed: int = 0

    def __post_init__(self) -> None:
        _check_names("strategy", self.strategies, tuple(STRATEGIES))
        _check_names("learner", self.learners, LEARNERS)
        counts = {
            "per-cycle": min(self.per_cycle),
            "labels": self.max_labels,
            "first-labels": self.first_labels,
            "score-every": self.score_every,
            "repeats": self.repeats,
        }
        for option, count in counts.items():
            if count < 1:
                raise CellcueError(f"--{option} is {count}, but must be 1 or more.")
        if self.repeats > MAX_REPEATS:
            raise CellcueError(
                f"--repeats is {self.repeats:,}, but may be {MAX_REPEATS:,} at most."
            )
        if not 0 < self.label_s < math.inf:
            raise CellcueError(f"--label-seconds is {self.label_s:g}, but must be above 0.")
        if not all(0 < accuracy <= 1 for accuracy in self.accuracies):
            raise CellcueError("--accuracy is a share above 0 and at most 1, such as 0.8.")
        if not 0 <= self.seed < 2**31:
            raise CellcueError(f"--seed is {self.seed}, but must be from 0 to {2**31 - 1}.")

    @classmethod
    def of_the_paper(cls) -> "Protocol":
        labels = cls.first_labels + PAPER_QUERIES
        return cls(tuple(PAPER_STRATEGIES), PAPER_LEARNERS, max_labels=labels)

    def trials(self) -> Iterator[LabellingRun]:
        choices = map(dict.fromkeys, (self.strategies, self.learners, self.per_cycle))
        for repeat, (strategy, learner, per_cycle) in itertools.product(
            range(self.repeats), itertools.product(*choices)
        ):
            yield LabellingRun(strategy, learner, per_cycle, repeat)  # type: ignore[arg-type]


def _check_names(kind: str, names: Sequence[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise CellcueError(f"No {kind} is called {name!r}. {suggest(name, known)}")
