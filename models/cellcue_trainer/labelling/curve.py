"""The page's learning curve, worked out again from the labels whenever they change."""

from collections.abc import Iterator

from cellcue_trainer.labelling.active.progress import Checkpoint, checkpoint, checkpoint_counts
from cellcue_trainer.labelling.knowledge import Snapshot


class LiveCurve:
    """One thread updates it; any may read `checkpoints`."""

    def __init__(self) -> None:
        self.checkpoints: list[Checkpoint] = []
        self._known: dict[int, Checkpoint] = {}

    def update(self, snapshot: Snapshot) -> Iterator[None]:
        """Yields after each step, so that the caller can break off and lose nothing."""
        answers = tuple((mark.place, mark.class_id) for mark in snapshot.marks)
        keys = {count: hash(answers[:count]) for count in checkpoint_counts(len(answers))}
        self._known = {key: self._known[key] for key in keys.values() if key in self._known}
        for count, key in keys.items():
            if key not in self._known:
                self._known[key] = checkpoint(*snapshot.first(count))
                yield
        self.checkpoints = [self._known[key] for key in keys.values()]
