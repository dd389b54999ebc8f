"""A trigger on its way to the controller, and what can become of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

# acknowledged: the controller confirmed it.  sent: written, in a dialect without replies.
# refused, expired: it certainly did not fire.  unknown: it fired once or not at all.
Outcome = Literal["acknowledged", "sent", "refused", "expired", "unknown"]

MAX_PULSE_MS = 600_000
MAX_REST_MS = 100


@dataclass(frozen=True)
class Cue:
    """`id` grows from cue to cue. `pin` is None for the dialect's default.

    `deadline_s` is on the clock of `time.monotonic`; the cue is not written after it.
    """

    id: int
    fields: Mapping[str, Any]
    pin: int | None
    pulse_ms: float
    deadline_s: float


def rest_ms(pulse_ms: float) -> float:
    """How long a pin stays low after a pulse, so that the next one is seen as another."""
    return min(pulse_ms, MAX_REST_MS)
