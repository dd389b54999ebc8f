"""One field of view of a recording, as frames."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from cellcue.core.frame import Frame
from cellcue.errors import CellcueError
from cellcue.io.readers.axes import choose_channels, size_along
from cellcue.io.readers.options import ReadOptions
from cellcue.io.readers.stack import Index, MissingPlaneError, Stack

MAX_FRAMES = 10_000_000

Note = TypeVar("Note")


class Position:
    """Step `step` along the P axis of a stack whose axes are settled."""

    def __init__(
        self, name: str, stack: Stack, step: int, options: ReadOptions, needs_times: bool
    ) -> None:
        self.name = name
        self.stack = stack
        self.frame_count = size_along(stack, "T")
        self.channels = choose_channels(stack, options.channels)
        self.pixel_size_um = options.pixel_size_um or _positive(stack.pixel_size_um)
        self._step = step
        self._options = options
        self._needs_times = needs_times
        self._slices = self._choose_slices()
        self._slices_of_channel: dict[int, Sequence[int]] = {}
        if not 0 < self.frame_count <= MAX_FRAMES:
            raise CellcueError(f"it has {self.frame_count:,} frames, not 1 to {MAX_FRAMES:,}.")

    @functools.cached_property
    def times_s(self) -> np.ndarray:
        """Seconds from the first frame: by the option, or the stamps, or the planned interval."""
        seqs = np.arange(self.frame_count, dtype=np.float64)
        if self._options.interval_s is None and (stamped := self._stamped_times_s()) is not None:
            return stamped
        interval_s = self._options.interval_s or _positive(self.stack.interval_s)
        if interval_s is None and self._needs_times and self.frame_count > 1:
            raise CellcueError(
                "it does not say how far apart its frames are: give --interval SECONDS."
            )
        return seqs * (interval_s or 1.0)

    @property
    def z_choice(self) -> str:
        z = self._options.z
        return f"z slice {z}" if z.isdecimal() else f"z projected by {z}"

    def frame(self, seq: int) -> Frame:
        planes = [self._flattened(seq, channel) for channel in self.channels]
        stage_um = self._noted(self.stack.stage_um_at, seq)
        return Frame(
            self.name,
            seq,
            float(self.times_s[seq]),
            np.ascontiguousarray(planes[0]) if len(planes) == 1 else np.stack(planes),
            channels=tuple(self.channels.values()),
            pixel_size_um=self.pixel_size_um,
            stage_um=stage_um and (float(stage_um[0]), float(stage_um[1])),
        )

    def _index(self, seq: int, channel: int, z: int, sample: int) -> Index:
        steps = {"P": self._step, "T": seq, "C": channel, "Z": z, "S": sample}
        return tuple(steps[axis] for axis in self.stack.axes)

    def _noted(self, note_at: Callable[[Index], Note | None], seq: int) -> Note | None:
        """What the metadata says of the first plane of a frame that it says anything of."""
        depth, channel = size_along(self.stack, "Z"), next(iter(self.channels))
        slices = (self._slices[0], *range(depth if depth > 1 else 0))
        notes = (note_at(self._index(seq, channel, z, 0)) for z in slices)
        return next((note for note in notes if note is not None), None)

    def _flattened(self, seq: int, channel: int) -> np.ndarray:
        try:
            return self._projected(seq, channel, self._slices_of_channel.get(channel, self._slices))
        except MissingPlaneError:
            if channel in self._slices_of_channel or size_along(self.stack, "Z") == 1:
                raise
        self._slices_of_channel[channel] = self._acquired_slices(channel)
        return self._flattened(seq, channel)

    def _acquired_slices(self, channel: int) -> Sequence[int]:
        """A slice that no time point has is not lost: one channel may be spared the z stack."""
        acquired = [
            z
            for z in range(size_along(self.stack, "Z"))
            if any(self._has_plane(seq, channel, z) for seq in range(self.frame_count))
        ]
        wanted = [z for z in acquired if z in self._slices or len(acquired) == 1]
        return wanted or self._slices

    def _has_plane(self, seq: int, channel: int, z: int) -> bool:
        try:
            self.stack.read(self._index(seq, channel, z, 0))
        except Exception as error:  # A damaged plane is reported when its frame is read.
            return not isinstance(error, MissingPlaneError)
        return True

    def _projected(self, seq: int, channel: int, slices: Sequence[int]) -> np.ndarray:
        """Slice by slice, so that a deep stack is never in memory at once."""
        samples = range(min(size_along(self.stack, "S"), 3))
        steps = list(itertools.product(slices, samples))
        planes = (self.stack.read(self._index(seq, channel, *step)) for step in steps)
        if self._options.z == "mean" and len(slices) > 1:
            total = functools.reduce(np.add, (plane.astype(np.float64) for plane in planes))
            return (total / len(steps)).astype(np.float32)
        return functools.reduce(np.maximum, planes)

    def _stamped_times_s(self) -> np.ndarray | None:
        stamps = (self._noted(self.stack.time_s_at, seq) for seq in range(self.frame_count))
        times_s = np.array([np.nan if stamp is None else stamp for stamp in stamps])
        known = np.flatnonzero(np.isfinite(times_s))
        if len(known) < 2 or (np.diff(times_s[known]) <= 0).any():
            return None
        # A frame without a stamp keeps the pace of those around it.
        seqs = np.arange(self.frame_count)
        pace_s = np.ptp(times_s[known]) / np.ptp(known)
        beyond = seqs - seqs.clip(known[0], known[-1])
        times_s = np.interp(seqs, known, times_s[known]) + beyond * pace_s
        return (times_s - times_s[0]).round(6)

    def _choose_slices(self) -> Sequence[int]:
        depth, z = size_along(self.stack, "Z"), self._options.z
        if not z.isdecimal():
            return range(depth)
        if not 1 <= int(z) <= depth:
            raise CellcueError(f"--z is {z}, but its slices are numbered 1 to {depth}.")
        return [int(z) - 1]


def _positive(value: float | None) -> float | None:
    """Writers put 0 where they know no interval or pixel size."""
    return value if value is not None and value > 0 else None
