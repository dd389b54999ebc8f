"""What is kept of a position once it has been replayed, apart from its files."""

from collections import Counter

from pydantic import BaseModel

from cellcue.core.results import Trigger
from cellcue.replay.provenance import Origin


class Summary(BaseModel):
    """`name` is the position's, numbered if a recorded run started it more than once.

    `class_counts` adds up the nuclei of the `sound_count` frames that had no flaw. `live_ids` are
    those that the daemon gave the triggers, if a recorded run was repeated. `cell_columns` are
    those of the position's own table, of which early rows may lack the last. `has_nuclei` is
    False if the bundle looks for none.
    """

    name: str
    origin: Origin
    frame_count: int
    sound_count: int
    has_nuclei: bool
    class_counts: dict[str, int]
    division_count: int
    cell_columns: list[str]
    columns_grew: bool
    triggers: list[Trigger]
    live_ids: list[int]
    held_back: list[Trigger]
    warnings: list[str]

    @property
    def nucleus_count(self) -> int:
        return sum(self.class_counts.values())

    @property
    def nuclei_a_frame(self) -> float:
        return self.nucleus_count / max(self.sound_count, 1)

    @property
    def reasons_held(self) -> str:
        """Such as `3 by min_confidence, 1 by cooldown`."""
        reasons = Counter(trigger.held_back for trigger in self.held_back)
        return ", ".join(f"{count} by {reason}" for reason, count in reasons.most_common())
