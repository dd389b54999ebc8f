"""One network, which learns in rounds: each round's candidates supply the next one's examples."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from cellcue.compute.graph import Graph
from cellcue.events.taught.images import FRAME_COUNT
from cellcue_trainer.events.loss import event_loss
from cellcue_trainer.fitting.learned.graphs import dense_graph
from cellcue_trainer.fitting.learned.network import Layer, fit_network, new_network
from cellcue_trainer.teaching.examples import Lesson, batches
from cellcue_trainer.teaching.footage import (
    SAME_EVENT_TICKS,
    Footage,
    is_near,
    near_pairs,
    one_an_event,
)

# Unpadded, so that a patch, a strip and a whole frame give the same scores.
LAYERS = (Layer(4, 2, 0, 16), Layer(3, 2, 0, 32), Layer(3, 1, 0, 32), Layer(3, 1, 0, 32))
HIT_TICKS = 3
_OUTPUTS = 3
_FIRST_SCORE = -3.0
# People mark an event a little early or late. Within so many ticks, the network may choose.
_OWN_TICKS = 1
_OWN_TICK_DIAMETERS = 0.6
_LOOKALIKES_AN_EVENT, _LEAST_LOOKALIKES = 6, 300
_SURE, _DOUBTFUL = 0.8, 0.2
_MARK_WEIGHT, _NO_WEIGHT = 2, 2


@dataclass(frozen=True)
class Labels:
    """Places of the footage: events marked unprompted, and candidates answered yes or no."""

    marks: np.ndarray
    yes: np.ndarray
    no: np.ndarray

    @property
    def events(self) -> np.ndarray:
        return np.concatenate([self.marks, self.yes])

    def split(self, fold: int, fold_count: int) -> tuple[Self, Self]:
        """(the rest, every `fold_count`th from `fold`). New labels leave the old in their folds."""
        parts = [getattr(self, field.name) for field in fields(self)]
        rest = (np.delete(part, np.s_[fold::fold_count], axis=0) for part in parts)
        return type(self)(*rest), type(self)(*(part[fold::fold_count] for part in parts))


class Pupil:
    """`peaks` are those of its last search; `candidates` the best of each event among them."""

    def __init__(self, footage: Footage, random: np.random.Generator) -> None:
        self._footage, self._random = footage, random
        inputs = FRAME_COUNT * len(footage.view.channels)
        self.network = new_network(inputs, _OUTPUTS, random, LAYERS)
        self.network.weights.head_bias[0] = _FIRST_SCORE
        self.peaks = self.candidates = np.empty((0, 4))

    def study(self, lesson: Lesson, steps: int, rate: float) -> None:
        examples = batches(self._footage, lesson, self._random)
        self.network = fit_network(self.network, examples, steps, rate, event_loss)
        self.peaks = self._footage.peaks(Graph(dense_graph(self.network)))
        self.candidates = one_an_event(self.peaks)

    def untold(self, told: Labels) -> np.ndarray:
        """The candidates of which the labels say nothing."""
        known = np.concatenate([told.events, told.no])
        return self.candidates[~is_near(self.candidates, known, SAME_EVENT_TICKS)]

    def lesson(self, told: Labels, untold: np.ndarray, chances: np.ndarray) -> Lesson:
        """Take the surest of the `untold` for events, and the best of the unlikely for none."""
        marks = np.repeat(self._at_own_ticks(told.marks, _OWN_TICKS), _MARK_WEIGHT, axis=0)
        # A yes says that an event is near, but not when it should trigger: only marks say that.
        confirmed = self._at_own_ticks(told.yes, HIT_TICKS) if len(self.peaks) else told.yes[:0]
        sure, doubtful = untold[chances >= _SURE, :3], untold[chances >= _DOUBTFUL, :3]
        count = max(_LOOKALIKES_AN_EVENT * (len(told.events) + len(sure)), _LEAST_LOOKALIKES)
        unlikely = untold[chances < _DOUBTFUL, :3][:count]
        # The first few resemble events most, and have most to teach.
        lookalikes = [unlikely, unlikely[: count // 3], unlikely[: count // 9]]
        lookalikes += [told.no] * _NO_WEIGHT
        spared = np.concatenate([doubtful, told.events])
        return Lesson(np.concatenate([marks, confirmed, sure]), np.concatenate(lookalikes), spared)

    def _at_own_ticks(self, events: np.ndarray, reach_ticks: int) -> np.ndarray:
        """Each event at the tick, near its mark, at which it showed best."""
        own = events.copy()
        rows, columns = near_pairs(events, self.peaks, reach_ticks, _OWN_TICK_DIAMETERS)
        # What leads up to an event is easy to learn, but often leads to nothing.
        is_timely = self.peaks[columns, 0] >= events[rows, 0] - _OWN_TICKS
        rows, columns = rows[is_timely], columns[is_timely]
        rows, firsts = np.unique(rows, return_index=True)
        own[rows, 0] = self.peaks[columns[firsts], 0]
        return own
