"""`cellcue link-test`: one trigger through the real link, and what became of it."""

import queue
import time

from cellcue.client.controller import new_link
from cellcue.core.results import Trigger
from cellcue.errors import CellcueError
from cellcue.rules.schema import event_rule
from cellcue.service.config import ServeConfig
from cellcue_bridge.link import Cue, Link, Outcome

HANDSHAKE_S = 8.0
DEADLINE_S = 2.0
# It has no stage position: a template that moves the stage must not be sent a made-up one.
_TRIGGER = Trigger("link_test", "test", 0, 0.0, 0, 0.0, 0.0, 1.0, "test")


def check_link(config: ServeConfig, pin: int | None, pulse_ms: float | None) -> None:
    """Fire the first rule's pulse, or the one given. Raises unless it got through."""
    if config.serial is None:
        raise CellcueError("Name the controller's port: --serial PORT, or --config FILE.")
    rule = config.rules[0] if config.rules else event_rule(_TRIGGER.rule)
    pin = rule.pin if pin is None else pin
    pulse_ms = rule.pulse_ms if pulse_ms is None else pulse_ms
    outcomes: queue.SimpleQueue[tuple[Outcome, str, float]] = queue.SimpleQueue()

    def note_outcome(_: int, outcome: Outcome, detail: str) -> None:
        outcomes.put((outcome, detail, time.monotonic()))

    with new_link(config.serial, config, note_outcome) as link:
        _connect(link, config)
        trigger_id, start_s = time.time_ns() // 1000, time.monotonic()
        link.submit(
            Cue(trigger_id, _TRIGGER.fields(trigger_id), pin, pulse_ms, start_s + DEADLINE_S)
        )
        outcome, detail, end_s = outcomes.get()
    if outcome == "acknowledged":
        print(f"Test trigger acknowledged: round trip {1000 * (end_s - start_s):.2f} ms.")
    elif outcome == "sent":
        print("Test trigger sent. This dialect has no reply, so there is no round trip to time.")
    else:
        raise CellcueError(f"Test trigger {outcome}: {detail}.")


def _connect(link: Link, config: ServeConfig) -> None:
    if not link.state.port_open:
        raise CellcueError(f"{link.state.problem}.")
    if not link.wait_until_connected(config.reset_wait_s + HANDSHAKE_S):
        raise CellcueError(
            f"{config.serial}: {link.state.problem}. Check that it speaks the dialect "
            f"{config.dialect}, and the baud rate."
        )
    print(f"Connected to {config.serial}, dialect {config.dialect}.", flush=True)
