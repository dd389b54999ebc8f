"""Triggers that pulse only when their sender says that the microscope is at the cell."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from cellcue.core.wire import PulseRequest
from cellcue.rules.schema import Rule
from cellcue_bridge.link import Cue, Link

MAX_OFFERS = 10_000

Reply = Callable[[dict[str, Any]], object]


class _Offer(NamedTuple):
    fields: Mapping[str, Any]
    rule: Rule


class PulseDesk:
    """Each offer pulses at most once. Give the link `note_outcome`, and then set `link`.

    `on_outcome` hears of every outcome, under its trigger's id. Threads may share the desk.
    """

    def __init__(self, on_outcome: Callable[[int, Any, str], object] = lambda *_: None) -> None:
        self.link: Link | None = None
        self._on_outcome = on_outcome
        self._offers: dict[int, _Offer] = {}
        self._asked: dict[int, tuple[int, Reply]] = {}
        self._lock = threading.Lock()

    def offer(self, fields: Mapping[str, Any], rule: Rule) -> None:
        self._on_outcome(fields["id"], "published", "it pulses only if its sender asks")
        with self._lock:
            self._offers[fields["id"]] = _Offer(fields, rule)
            if len(self._offers) > MAX_OFFERS:
                del self._offers[next(iter(self._offers))]

    def withdraw(self) -> None:
        with self._lock:
            self._offers.clear()

    def ask(self, request: PulseRequest, new_id: Callable[[], int], reply: Reply) -> None:
        """Call `reply` once, now or when the link has an outcome."""
        told: dict[str, Any] = {"status": "pulse", "id": request.pulse}
        with self._lock:
            offers, is_final = self._offers, request.deadline_s is not None
            offer = offers.pop(request.pulse, None) if is_final else offers.get(request.pulse)
        if offer is None or self.link is None:
            detail = "it has been asked for before, or a disarm or a restart came between"
            reply(told | {"outcome": "refused", "detail": detail, "pulse_ms": 0.0})
            return
        fields, rule = offer
        told["pulse_ms"], now_s = rule.pulse_ms, time.monotonic()
        if request.deadline_s is None:
            reply(told | {"outcome": "offered", "detail": "", "clock_s": now_s})
            return
        # Requests come in any order, and the link needs ids that rise.
        cue_id, deadline_s = new_id(), min(request.deadline_s, now_s + rule.deadline_s)
        self._asked[cue_id] = request.pulse, lambda outcome: reply(told | outcome)
        self.link.submit(Cue(cue_id, fields, rule.pin, rule.pulse_ms, deadline_s))

    def note_outcome(self, cue_id: int, outcome: str, detail: str) -> None:
        trigger_id, reply = self._asked.pop(cue_id, (cue_id, len))
        self._on_outcome(trigger_id, outcome, detail)
        reply({"outcome": outcome, "detail": detail})
