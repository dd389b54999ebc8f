"""One sitting at the event page: what to ask next, and when to learn from the answers."""

import dataclasses
import math
import threading
from collections import Counter
from collections.abc import Iterable
from typing import Any, Self

from cellcue.errors import CellcueError
from cellcue_trainer.data.points.event_table import check_inside
from cellcue_trainer.labelling.events.opening import Material
from cellcue_trainer.teaching.course import LEAST_MARKS
from cellcue_trainer.teaching.footage import SAME_EVENT_TICKS
from cellcue_trainer.teaching.material import EventMark, Kind, Movie
from cellcue_trainer.teaching.questions import ANSWERS_A_ROUND, Questioner
from cellcue_trainer.teaching.sizing import interval_of

_MARK_IN_ANSWERS = 5  # A new mark is worth this many answers towards the next round.


class EventSession:
    """Learns on a thread of its own for the length of a `with` block. Any thread may call it."""

    def __init__(self, material: Material) -> None:
        self.store, self.movies = material.store, material.movies
        self.questioner = Questioner(material.movies, material.diameter_px)
        self._changed = threading.Condition()
        self._marks = self.store.marks()
        self._questions = list(material.triggers)  # A question's key is its index.
        self._trigger_count = len(self._questions)
        self._offered = range(0)
        self._done: list[tuple[int, bool]] = []
        self._learnt: set[EventMark] | None = None
        self._is_learning = self._is_closing = False
        self._fault = ""
        self._thread = threading.Thread(target=self._keep_learning, name="cellcue-teach")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._is_closing = True
            self._changed.notify_all()
        self._thread.join()

    def state(self) -> dict[str, Any]:
        """All that the page shows, so that it need remember nothing."""
        with self._changed:
            key, marks = self._next_key(), self._marks
            answered = {dataclasses.replace(mark, kind="mark") for mark in marks.values()}
            triggers = self._questions[: self._trigger_count]
            return {
                "marks": [self._shown(m) | {"id": k} for k, m in marks.items() if not m.clip],
                "counts": Counter(mark.kind for mark in marks.values()),
                "marks_needed": max(0, LEAST_MARKS - self._mark_count()),
                "question": None
                if key is None
                else self._shown(self._questions[key]) | {"key": key},
                "triggers_left": sum(trigger not in answered for trigger in triggers),
                "learning": self._is_learning or self._is_due(),
                "event_count": round(self.questioner.event_count),
                "can_undo": bool(self._done),
                "fault": self._fault,
            }

    def movie(self, index: int) -> Movie:
        if not 0 <= index < len(self.movies):
            raise CellcueError("That movie is not open: reload the page.")
        return self.movies[index]

    def question(self, key: int) -> EventMark:
        if not 0 <= key < len(self._questions):
            raise CellcueError("That question is from an earlier sitting: reload the page.")
        return self._questions[key]

    def mark(self, movie_index: int, seq: int, x_px: float, y_px: float) -> None:
        movie = self.movie(movie_index)
        check_inside("The mark", x_px, y_px, movie.read_frame(seq).planes.shape)
        self._add(EventMark(movie.source, movie.position, seq, round(x_px, 1), round(y_px, 1)))

    def answer(self, key: int, place: tuple[int, float, float], kind: Kind) -> None:
        """`place` is the question's (seq, x, y) as the page showed it."""
        question = self.question(key)
        if place != (question.seq, question.x_px, question.y_px):
            raise CellcueError("That question is from an earlier sitting: reload the page.")
        self._add(dataclasses.replace(question, kind=kind))

    def remove(self, mark_id: int) -> None:
        with self._changed:
            if mark_id in self._marks:
                self.store.set_withdrawn(mark_id, True)
                self._note([(mark_id, False)])

    def undo(self) -> None:
        with self._changed:
            if self._done:
                self.store.set_withdrawn(*self._done[-1])
                self._done.pop()
                self._note([])

    def _add(self, mark: EventMark) -> None:
        with self._changed:
            self._note((mark_id, True) for mark_id in self.store.add([mark]))

    def _note(self, changes: Iterable[tuple[int, bool]]) -> None:
        """Each change is a mark's id, and whether it was added."""
        self._done += changes
        self._marks = self.store.marks()
        self._changed.notify_all()

    def _shown(self, mark: EventMark) -> dict[str, Any]:
        movie = next((index for index, one in enumerate(self.movies) if mark.is_in(one)), None)
        place = {"seq": mark.seq, "x_px": mark.x_px, "y_px": mark.y_px}
        return place | {"movie": movie, "position": mark.position, "kind": mark.kind}

    def _mark_count(self) -> int:
        marks = self._marks.values()
        return sum(mark.kind == "mark" and any(map(mark.is_in, self.movies)) for mark in marks)

    def _next_key(self) -> int | None:
        keys = (*range(self._trigger_count), *self._offered)
        return next((key for key in keys if not self._is_settled(self._questions[key])), None)

    def _is_settled(self, question: EventMark) -> bool:
        movie = next(filter(question.is_in, self.movies), None)
        frames = SAME_EVENT_TICKS * self.questioner.interval_s / interval_of(movie) if movie else 0
        return any(
            abs(mark.seq - question.seq) <= frames
            and (mark.source, mark.position) == (question.source, question.position)
            and math.hypot(mark.x_px - question.x_px, mark.y_px - question.y_px)
            <= (self.questioner.diameter_px or 0)
            for mark in self._marks.values()
        )

    def _is_due(self) -> bool:
        if self._mark_count() < LEAST_MARKS:
            return False
        if self._learnt is None:
            return True
        news = self._learnt.symmetric_difference(self._marks.values())
        worth = sum(_MARK_IN_ANSWERS if mark.kind == "mark" else 1 for mark in news)
        return worth >= ANSWERS_A_ROUND or (worth > 0 and self._next_key() is None)

    def _keep_learning(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._is_closing or self._is_due())
                if self._is_closing:
                    return
                marks = list(self._marks.values())
                self._learnt, self._is_learning = set(marks), True
            offered, fault = [], "Learning has failed: see the terminal."
            try:
                offered, fault = self.questioner.learn(marks), ""
            except CellcueError as error:
                fault = str(error)
            finally:
                self._offer(offered, fault)

    def _offer(self, offered: list[EventMark], fault: str) -> None:
        with self._changed:
            # The question on the screen stays, or a key on its way would answer another.
            current = self._next_key()
            kept = (
                [self._questions[current]]
                if current is not None and current in self._offered
                else []
            )
            first = len(self._questions)
            self._questions += kept + offered
            self._offered = range(first, len(self._questions))
            self._is_learning, self._fault = False, fault
