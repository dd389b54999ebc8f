"""What is kept of a position once it has been replayed, apart from its files."""

from pydantic import BaseModel

from cellcue.core.results import Trigger
from cellcue.replay.provenance import Origin


class Summary(BaseModel):
    """`name` is the position's, numbered if a recorded run started it more than once.

    `class_counts` adds up the nuclei of all frames. `live_ids` are those that the daemon gave
    the triggers, if a recorded run was repeated.
    """

    name: str
    origin: Origin
    frame_count: int
    class_counts: dict[str, int]
    triggers: list[Trigger]
    live_ids: list[int]
    held_back: list[Trigger]
    warnings: list[str]

    @property
    def nucleus_count(self) -> int:
        return sum(self.class_counts.values())
