"""Handing cells to each browser tab at once, while a thread retrains and draws ahead."""

import collections
import functools
import logging
import threading
import time
from dataclasses import dataclass, field
from typing import Any, Self

from cellcue.errors import CellcueError
from cellcue_trainer.labelling.active.default import default
from cellcue_trainer.labelling.active.learner import Classifier, predict
from cellcue_trainer.labelling.active.loop import QUERIES_PER_CYCLE
from cellcue_trainer.labelling.active.situation import Strategy
from cellcue_trainer.labelling.cards import make_card
from cellcue_trainer.labelling.curve import LiveCurve
from cellcue_trainer.labelling.knowledge import Knowledge
from cellcue_trainer.labelling.modes import Mode, Offer, choose
from cellcue_trainer.labelling.pool import Pool
from cellcue_trainer.labelling.project import Project
from cellcue_trainer.labelling.records import Place

MAX_QUERIES_PER_CYCLE = 100
# Cells chosen beyond a cycle, to be shown while the next model is on its way.
_RESERVE = 12
_DRAWN_AHEAD = 4
_CARDS_KEPT = 64
_IDLE_TAB_S = 600.0
_CLICK_REACH_DIAMETERS = 1.0

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Desk:
    """One tab. `answers` counts those given since its queue was chosen.

    `put_aside` are the cells that an undo or a click took off the screen; they come back first.
    """

    mode: Mode = field(default_factory=Mode)
    showing: Offer | None = None
    queue: collections.deque[Offer] = field(default_factory=collections.deque)
    put_aside: list[Offer] = field(default_factory=list)
    answers: int = 0
    is_stale: bool = False
    used_s: float = 0.0


class Session:
    """Use it in a `with` block. Methods return the cell that the tab is to show, or None."""

    def __init__(
        self,
        project: Project,
        pool: Pool,
        strategy: Strategy = default,
        per_cycle: int = QUERIES_PER_CYCLE,
        seed: int | None = None,
    ) -> None:
        self.project, self.pool, self.curve = project, pool, LiveCurve()
        self._strategy, self._per_cycle = strategy, per_cycle
        self._knowledge = Knowledge(project, pool, seed)
        self._card = functools.lru_cache(_CARDS_KEPT)(functools.partial(make_card, project, pool))
        self._model: Classifier | None = None
        self._desks: dict[str, _Desk] = {}
        self._desk_lock = threading.Lock()
        self._thinking = threading.Lock()
        self._wake, self._stop = threading.Event(), threading.Event()
        self._worker = threading.Thread(target=self._work, name="cellcue-retrain")

    def __enter__(self) -> Self:
        self._worker.start()
        self._wake.set()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._wake.set()
        self._worker.join()

    def current(self, tab: str, mode: Mode) -> dict[str, Any] | None:
        desk = self._desk(tab, mode)
        return self._show(desk, desk.showing) if desk.showing else self._advance(desk)

    def answer(
        self,
        tab: str,
        mode: Mode,
        place: Place,
        reason: str,
        class_id: int | None,
        seen_id: int | None = None,
    ) -> dict[str, Any] | None:
        """Commit a label, or a skip if `class_id` is None. A skip leaves an earlier label be.

        `seen_id` is the label that the tab showed. If the cell has another by now, it is shown
        again with that, and nothing is written.
        """
        point = self._card(place).point
        desk = self._desk(tab, mode)
        with self.project.transaction(write=True):
            now, earlier = self.project.current_ids(), self.project.mark_at(place)
            expected = (None, now.get(seen_id), now.get(class_id))
            if class_id and earlier and earlier.class_id not in expected:
                return self._show(desk, Offer(place, "contested"))
            if point:
                self.project.keep_point(place, *point)
            self.project.mark(place, class_id, reason, tab, self._guess(place))
        desk.answers += 1
        desk.is_stale |= desk.answers >= self._per_cycle
        return self._advance(desk)

    def undo(self, tab: str, mode: Mode) -> dict[str, Any] | None:
        if (place := self.project.undo(tab)) is None:
            raise CellcueError("This tab has nothing left to undo.")
        self.rethink()
        return self._interrupt(self._desk(tab, mode), Offer(place, "undone"))

    def revisit(self, tab: str, mode: Mode, place: Place) -> dict[str, Any] | None:
        """Show the answered point at `place`, or else the cell nearest to it."""
        if self.project.mark_at(place) is None:
            if (row := self.pool.row_near(place, _CLICK_REACH_DIAMETERS)) is None:
                raise CellcueError("No nucleus was found there.")
            # Under other segmentation settings, the cell's label may lie beside its centre.
            beside = self.project.marks_in(place.digest)
            same = (mark.place for mark in beside if self.pool.row_near(mark.place) == row)
            place = next(same, self.pool.place(row))
        return self._interrupt(self._desk(tab, mode), Offer(place, "picked"))

    def rethink(self) -> None:
        """Retrain soon, because the labels have changed other than by an answer."""
        with self._desk_lock:
            for desk in self._desks.values():
                desk.is_stale = True
        self._wake.set()

    def _desk(self, tab: str, mode: Mode) -> _Desk:
        now_s = time.monotonic()
        with self._desk_lock:
            desk = self._desks.get(tab)
            if desk is None or desk.mode != mode:
                desk = self._desks[tab] = _Desk(mode)
            desk.used_s = now_s
            self._desks = {t: d for t, d in self._desks.items() if now_s - d.used_s < _IDLE_TAB_S}
        return desk

    def _interrupt(self, desk: _Desk, offer: Offer) -> dict[str, Any]:
        with self._desk_lock:
            if desk.showing and desk.showing.reason != "picked":
                desk.put_aside.append(desk.showing)
        return self._show(desk, offer)

    def _advance(self, desk: _Desk) -> dict[str, Any] | None:
        if not self._take_next(desk):
            with self._thinking:
                if not self._take_next(desk):
                    self._refill(desk)
                    self._take_next(desk)
        self._wake.set()
        return self._show(desk, desk.showing) if desk.showing else None

    def _take_next(self, desk: _Desk) -> bool:
        """A queue may be older than the last answers, of this tab or another."""
        with self._desk_lock:
            desk.showing = None
            on_screen = self._on_screen()
            while (desk.put_aside or desk.queue) and desk.showing is None:
                offer = desk.put_aside.pop() if desk.put_aside else desk.queue.popleft()
                mark = self.project.mark_at(offer.place)
                is_open = mark is None or (offer.reason == "doubted" and not mark.is_reviewed)
                if is_open and offer.place not in on_screen:
                    desk.showing = offer
            return desk.showing is not None

    def _on_screen(self) -> list[Place]:
        return [desk.showing.place for desk in self._desks.values() if desk.showing]

    def _show(self, desk: _Desk, offer: Offer) -> dict[str, Any]:
        desk.showing = offer
        mark = self.project.mark_at(offer.place)
        now = self.project.current_ids()
        return self._card(offer.place).view | {
            "place": offer.place,
            "reason": offer.reason,
            "class_id": mark.class_id if mark else None,
            "likelier_id": now.get(offer.likelier_id),
            "sought_id": now.get(desk.mode.class_id),
        }

    def _guess(self, place: Place) -> int | None:
        model, row = self._model, self.pool.row_near(place)
        if model is None or row is None:
            return None
        return int(predict(model, self.pool.points[[row]])[0])

    def _refill(self, desk: _Desk) -> None:
        with self._desk_lock:
            desk.answers, desk.is_stale = 0, False
            on_screen = self._on_screen()
        snapshot = self._knowledge.snapshot(on_screen)
        sought_id = self.project.current_ids().get(desk.mode.class_id) or 0
        mode = desk.mode._replace(class_id=sought_id)
        offers = choose(mode, self._strategy, snapshot, self.pool, self._per_cycle + _RESERVE)
        self._model = snapshot.situation.model if snapshot.situation.class_count > 1 else None
        if offers:
            self._card(offers[0].place)
        with self._desk_lock:
            desk.queue = collections.deque(offers)

    def _work(self) -> None:
        while self._wake.wait() and not self._stop.is_set():
            self._wake.clear()
            try:
                self._catch_up()
            except CellcueError as error:  # The page meets it too, when it gets that far.
                _log.warning("%s", error)

    def _catch_up(self) -> None:
        """The next cells first, and then the curve, for as long as nobody is waiting."""
        with self._desk_lock:
            desks = list(self._desks.values())
        for desk in desks:
            with self._thinking:
                if desk.is_stale:
                    self._refill(desk)
            with self._desk_lock:
                ahead = list(desk.queue)[:_DRAWN_AHEAD]
            for offer in ahead:
                self._card(offer.place)
        with self._thinking:
            snapshot = self._knowledge.snapshot()
        for _ in self.curve.update(snapshot):
            if self._wake.is_set():
                return
