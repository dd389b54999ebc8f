"""The ways in which the page can choose its next cells."""

import functools
from typing import Literal, NamedTuple

from cellcue_trainer.labelling.active.progress import doubted
from cellcue_trainer.labelling.active.search import more_like, unlike_known
from cellcue_trainer.labelling.active.situation import Strategy
from cellcue_trainer.labelling.active.strategies import passive
from cellcue_trainer.labelling.knowledge import Snapshot
from cellcue_trainer.labelling.pool import Pool
from cellcue_trainer.labelling.records import Place

Kind = Literal["learn", "like", "unlike", "doubted", "random"]


class Mode(NamedTuple):
    """`class_id` is the class that `like` looks for."""

    kind: Kind = "learn"
    class_id: int = 0


class Offer(NamedTuple):
    """A cell to show, and why. `likelier_id` is what the model takes a doubted label for."""

    place: Place
    reason: str
    likelier_id: int | None = None


def choose(mode: Mode, learn: Strategy, snapshot: Snapshot, pool: Pool, count: int) -> list[Offer]:
    if mode.kind == "doubted":
        marks = [(snapshot.marks[index], guess) for index, guess in doubted(*snapshot.first())]
        fresh = [
            Offer(mark.place, mode.kind, guess) for mark, guess in marks if not mark.is_reviewed
        ]
        return fresh[:count]
    strategies: dict[Kind, Strategy] = {
        "learn": learn,
        "like": functools.partial(more_like, mode.class_id),
        "unlike": unlike_known,
        "random": passive,
    }
    rows = strategies[mode.kind](snapshot.situation, count)
    return [Offer(pool.place(row), mode.kind) for row in rows]
