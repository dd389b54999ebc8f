"""What a user can say about a recording that its metadata does not, or has wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

from cellcue.errors import CellcueError

_MAX_VALUE = 1e7


@dataclass(frozen=True)
class ReadOptions:
    """Each field left at its default is taken from the recording.

    `channels` are names or numbers from 1, the nuclear one first. `z` is `max`, `mean` or a
    slice's number from 1. `axes` is like `TZYX`. `names` is a template for the file names of a
    folder, like `{position}_t{time}_{channel}`. `positions` keeps only the positions named.
    """

    interval_s: float | None = None
    channels: Sequence[str] = ()
    axes: str | None = None
    z: str = "max"
    positions: Sequence[str] = ()
    names: str | None = None
    pixel_size_um: float | None = None

    def __post_init__(self) -> None:
        # In Python it is natural to write `channels="DAPI"`, `channels=2` or `z=3`.
        for field in ("channels", "positions"):
            given = getattr(self, field)
            several = [given] if isinstance(given, str | int) else given
            object.__setattr__(self, field, tuple(map(str, several)))
        object.__setattr__(self, "z", str(self.z).lower())
        for option, value in (("interval", self.interval_s), ("pixel-size", self.pixel_size_um)):
            if value is not None and not 0 < value < _MAX_VALUE:
                raise CellcueError(
                    f"--{option} is {value:g}, but must be between 0 and {_MAX_VALUE:g}."
                )
        if self.z not in ("max", "mean") and not self.z.isdecimal():
            raise CellcueError(f"--z is {self.z!r}, but must be max, mean or a slice's number.")
