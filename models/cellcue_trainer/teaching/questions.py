"""Choosing which candidates to ask the user about, and learning from the answers."""

from collections.abc import Sequence

import numpy as np

from cellcue_trainer.teaching.course import prepare
from cellcue_trainer.teaching.filming import place_marks
from cellcue_trainer.teaching.footage import SAME_EVENT_TICKS, is_near
from cellcue_trainer.teaching.material import EventMark, Movie
from cellcue_trainer.teaching.teacher import Teacher

ANSWERS_A_ROUND = 20
_ROUND_STEPS = 150
_FIRST_ROUNDS = 2
_OFFERED = 200
# One question in so many is a likely event, as a mistake among those would be learnt as truth.
_LIKELY_EVERY = 3


class Questioner:
    """One thread at a time may call it. `event_count` estimates the events in the frames used."""

    def __init__(self, movies: Sequence[Movie], diameter_px: float | None, seed: int = 0) -> None:
        self._movies, self._given_diameter_px, self._seed = movies, diameter_px, seed
        self._random = np.random.default_rng(seed)
        self._teacher: Teacher | None = None
        self._lost: set[EventMark] = set()
        self.diameter_px, self.interval_s, self.event_count = diameter_px, 0.0, 0.0

    def learn(self, marks: Sequence[EventMark]) -> list[EventMark]:
        """Train a little more on all `marks`, oldest first, and return places to ask about."""
        teacher = self._teacher
        if teacher is None or not self._lost.issuperset(place_marks(teacher.footage, marks)[1]):
            footage = prepare(self._movies, marks, self._given_diameter_px, self._seed)
            teacher = self._teacher = Teacher(footage, self._seed)
        footage = teacher.footage
        labels, lost = place_marks(footage, marks)
        self._lost = set(lost)
        for _ in range(1 if teacher.round_count else _FIRST_ROUNDS):
            teacher.try_round(labels, _ROUND_STEPS)
        places, chances = teacher.open_candidates(labels)
        self.diameter_px, self.interval_s = footage.view.diameter_px, footage.view.interval_s
        self.event_count = len(labels.events) + float(chances.sum())
        unsure = [footage.place_of(mark) for mark in marks if mark.kind == "unsure"]
        passed = np.reshape([place for place in unsure if place is not None], (-1, 3))
        is_open = ~is_near(places, passed, SAME_EVENT_TICKS)
        return [footage.mark_at(places[is_open][row]) for row in self._order(chances[is_open])]

    def _order(self, chances: np.ndarray) -> list[int]:
        doubtful = np.argsort(np.abs(chances - 0.5), kind="stable")[:_OFFERED].tolist()
        likely = self._random.permutation(np.flatnonzero(chances > 0.5))[:_OFFERED].tolist()
        for turn, row in enumerate(likely):
            doubtful.insert(turn * _LIKELY_EVERY, row)
        return list(dict.fromkeys(doubtful))[:_OFFERED]
