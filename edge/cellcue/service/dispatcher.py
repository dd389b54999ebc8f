"""The last word on each trigger, and its way to the controller."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from cellcue.client.pulses import PulseDesk, Reply
from cellcue.core.frame import Frame
from cellcue.core.results import FrameResult, Trigger
from cellcue.core.wire import PulseRequest
from cellcue.rules.firing import Gate
from cellcue.rules.history import Inheritance
from cellcue.rules.schema import Rule
from cellcue.service.frame_queue import Arrival
from cellcue.service.ledger import Ledger
from cellcue_bridge.link import Cue, Link

DISARMED = "disarmed"
STALE = "stale"


@dataclass(frozen=True)
class Verdict:
    """`vetoes` are the gate's answers, one for each trigger that the pipeline offered.

    `fired_ids` goes with `result.triggers`, and `held_ids` with `result.held_back`.
    """

    result: FrameResult
    vetoes: list[str | None]
    fired_ids: list[int]
    held_ids: list[int]


class Dispatcher:
    """Fires triggers through `link`, or, without one, only lets them into the results."""

    def __init__(
        self, ledger: Ledger, link: Link | None, armed: bool, desk: PulseDesk | None = None
    ) -> None:
        self._desk = desk or PulseDesk()
        self._ledger = ledger
        self._link = link
        self._firing = threading.Lock()
        self.armed = armed

    def set_armed(self, armed: bool) -> None:
        """After a disarm returns, no trigger leaves: not that of the frame in work either."""
        with self._firing:
            self.armed = armed
            if self._link and not armed:
                self._desk.withdraw()
                self._link.withdraw("the daemon was disarmed")
        self._ledger.note_disarmed(not armed)

    def ask_for_pulse(self, request: PulseRequest, reply: Reply) -> None:
        with self._firing:
            self._desk.ask(request, self._ledger.new_id, reply)

    def hold(self, arrival: Arrival, rules: tuple[Rule, ...]) -> str | None:
        """Why no rule may fire for this frame, if that is known before it is processed."""
        if not self.armed:
            return DISARMED
        waited_s = time.monotonic() - arrival.time_s
        return STALE if all(waited_s >= rule.deadline_s for rule in rules) else None

    def inheritance(self, frame: Frame, rules: tuple[Rule, ...]) -> Inheritance | None:
        return self._ledger.hand_over(frame, [rule.name for rule in rules])

    def dispatch(
        self, arrival: Arrival, rules: tuple[Rule, ...], decide: Callable[[Gate], FrameResult]
    ) -> Verdict:
        """Call `decide` with a gate that fires each trigger at once, unless it must not leave."""
        vetoes: list[str | None] = []
        fired_ids: list[int] = []

        def gate(trigger: Trigger) -> str | None:
            rule = next(rule for rule in rules if rule.name == trigger.rule)
            deadline_s = arrival.time_s + rule.deadline_s
            with self._firing:
                if not self.armed:
                    vetoes.append(DISARMED)
                elif time.monotonic() >= deadline_s:
                    vetoes.append(STALE)
                else:
                    vetoes.append(None)
                    fired_ids.append(self._fire(trigger, rule, arrival.frame, deadline_s))
            return vetoes[-1]

        result = decide(gate)
        with self._firing:
            held_ids = [self._ledger.new_id() for _ in result.held_back]
        for held_id, trigger in zip(held_ids, result.held_back, strict=True):
            self._ledger.note_held(held_id, trigger)
        return Verdict(result, vetoes, fired_ids, held_ids)

    def _fire(self, trigger: Trigger, rule: Rule, frame: Frame, deadline_s: float) -> int:
        new_id = self._ledger.new_id()
        self._ledger.note_fired(new_id, trigger, frame.run)
        if self._link and frame.pulse_on_request:
            self._desk.offer(trigger.fields(new_id), rule)
        elif self._link:
            fields = trigger.fields(new_id)
            self._link.submit(Cue(new_id, fields, rule.pin, rule.pulse_ms, deadline_s))
        return new_id
