"""What a user brings to teach from: movies, and what they have said of places in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from cellcue.bundle.taught_view import TaughtView
from cellcue.core.frame import Frame
from cellcue.errors import CellcueError
from cellcue.replay import Recording

# A mark was found by the user. The other three answer a question.
Kind = Literal["mark", "yes", "no", "unsure"]


@dataclass(frozen=True, eq=False)
class Movie:
    """One position of a recording. `source` is the recording's path."""

    source: str
    position: str
    times_s: Sequence[float]
    read_frame: Callable[[int], Frame]

    def __len__(self) -> int:
        return len(self.times_s)

    def frame(self, seq: int) -> Frame | None:
        """None if it is missing, damaged or not finite."""
        try:
            frame = self.read_frame(seq)
        except CellcueError:
            return None
        return frame if frame.pixels.dtype.kind != "f" or np.isfinite(frame.pixels).all() else None

    def first_frame(self) -> Frame:
        if (frame := next(filter(None, map(self.frame, range(len(self)))), None)) is None:
            raise CellcueError(f"{self.source}: no frame of {self.position} can be read.")
        return frame


class Clip(NamedTuple):
    """What a detector with this `view` saw of a trigger: `(frames, C, side, side)` levels."""

    levels: np.ndarray
    view: TaughtView


@dataclass(frozen=True)
class EventMark:
    """A place in a movie's frame, or else a trigger from a journal, which has its own `clip`."""

    source: str
    position: str
    seq: int
    x_px: float
    y_px: float
    kind: Kind = "mark"
    clip: Clip | None = field(default=None, compare=False)

    @property
    def is_event(self) -> bool:
        return self.kind in ("mark", "yes")

    def is_in(self, movie: Movie) -> bool:
        return not self.clip and (self.source, self.position) == (movie.source, movie.position)


def movies_of(recording: Recording, source: str) -> list[Movie]:
    def movie(position: str) -> Movie:
        times_s = recording.times_s(position)
        return Movie(source, position, times_s, lambda seq: recording.frame(position, seq))

    return list(map(movie, recording.positions))
