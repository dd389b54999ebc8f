"""A recording in any format, read lazily as the frames that a microscope would have sent."""

import contextlib
import dataclasses
import itertools
import math
import os
import re
import threading
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from cellcue.core import limits
from cellcue.core.frame import Frame
from cellcue.core.wording import some
from cellcue.errors import CellcueError, suggest
from cellcue.io.readers.arrays import array_stack
from cellcue.io.readers.axes import describe_axes, find_channel, settle_axes, size_along
from cellcue.io.readers.formats import open_source
from cellcue.io.readers.options import ReadOptions
from cellcue.io.readers.position import Position
from cellcue.io.readers.stack import MissingPlaneError, Source, Stack
from cellcue.pages.environment import duration


class Recording:
    """Made by `open_recording`. Close it, or use it in a `with` block. Threads may share it."""

    def __init__(
        self,
        label: str,
        source: Source,
        positions: Sequence[Position],
        resources: contextlib.ExitStack,
    ) -> None:
        self._label = label
        self._source = source
        self._positions = {position.name: position for position in positions}
        self._resources = resources
        self._lock = threading.Lock()
        self._lost: dict[str, dict[int, str]] = defaultdict(dict)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._resources.close()

    @property
    def positions(self) -> tuple[str, ...]:
        return tuple(self._positions)

    @property
    def frame_count(self) -> int:
        """Of all positions together, including frames that turn out to be missing."""
        return sum(position.frame_count for position in self._positions.values())

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the channels that are read, in any position."""
        names = (name for one in self._positions.values() for name in one.channels.values())
        return tuple(dict.fromkeys(names))

    def length(self, position: str) -> int:
        """The number of time points of one position."""
        return self._positions[position].frame_count

    def times_s(self, position: str) -> Sequence[float]:
        """The time of each of one position's frames."""
        with self._lock, _about(self._label):
            return list(self._positions[position].times_s)

    def planes_a_frame(self, position: str) -> int:
        """The channels times the z slices that the file holds for each time point."""
        return math.prod(size_along(self._positions[position].stack, axis) for axis in "CZ")

    def frame(self, position: str, seq: int) -> Frame:
        """One frame, or a CellcueError if it is missing or damaged."""
        if position not in self._positions or not 0 <= seq < self.length(position):
            raise CellcueError(f"{self._label} has no frame {seq} of position {position}.")
        if (frame := self._read(self._positions[position], seq)) is None:
            raise CellcueError(f"{self._label}: frame {seq} is {self._lost[position][seq]}.")
        return frame

    def frames(self, position: str | None = None) -> Iterator[Frame]:
        """The frames of one position, or of all as a microscope visits them.

        A missing or damaged frame leaves a gap in `seq`, and a line in `warnings()`.
        """
        chosen = [self._positions[name] for name in ([position] if position else self._positions)]
        for seq in range(max(one.frame_count for one in chosen)):
            read = (self._read(one, seq) for one in chosen if seq < one.frame_count)
            yield from filter(None, read)

    def warnings(self, position: str | None = None) -> list[str]:
        """What was found amiss so far, in the whole recording or in one position's frames."""
        if position is not None:
            return _describe_lost(self._lost[position])
        lost = [f"{name}: {text}" for name in self._positions for text in self.warnings(name)]
        return [*dict.fromkeys(self._source.warnings), *lost]

    def describe(self) -> str:
        """One line on how the recording was understood."""
        first = next(iter(self._positions.values()))
        parts = [self._source.kind, f"axes {describe_axes(first.stack)}"]
        if len(self._positions) > 1:
            parts.append(f"{len(self._positions)} positions ({some(self.positions)})")
        if "C" in first.stack.axes:
            shown = (f"channel {n}" if n.isdecimal() else n for n in first.channels.values())
            parts.append(f"using {' + '.join(shown)}")
        if "Z" in first.stack.axes:
            parts.append(first.z_choice)
        if first.frame_count > 1:
            parts.append(f"a frame every {duration(float(np.median(np.diff(first.times_s))))}")
        if first.pixel_size_um:
            parts.append(f"{first.pixel_size_um:.4g} um a pixel")
        return f"{self._label}: {'; '.join(parts)}"

    def _read(self, position: Position, seq: int) -> Frame | None:
        with self._lock:
            with _about(self._label):
                position.times_s  # noqa: B018  (without times the position fails, not a frame)
            try:
                return position.frame(seq)
            except MissingPlaneError:
                self._lost[position.name][seq] = "missing"
            except Exception as error:  # Decoders raise every kind of error for damaged data.
                self._lost[position.name][seq] = f"truncated or damaged ({_first_line(error)})"
        return None


def open_recording(
    source: str | os.PathLike[str] | Any,
    options: ReadOptions = ReadOptions(),  # noqa: B008  (it is frozen)
    *,
    needs_times: bool = True,
) -> Recording:
    """Open a file, a folder or an array. Only metadata is read until frames are asked for.

    Parameters
    ----------
    source
        A path, or anything that slices like an array.
    options
        What the recording does not say, and which channels and positions are wanted.
    needs_times
        If off, a recording that has no interval gets one of a second.

    Examples
    --------
    >>> with open_recording(np.zeros((3, 64, 80)), ReadOptions(interval_s=30)) as recording:
    ...     [(frame.time_s, frame.pixels.shape) for frame in recording.frames()][-1]
    (60.0, (64, 80))
    """
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    label = "array" if path is None else readable(path)
    with contextlib.ExitStack() as resources, _about(label):
        if path is None:
            opened = Source("array", [array_stack(source)])
        else:
            opened = open_source(path, options.names, resources)
        default_name = label if path is None else recording_name(path)
        positions = _positions(opened, default_name, options, needs_times)
        positions[0].times_s  # noqa: B018  (a missing interval is best reported at once)
        return Recording(label, opened, positions, resources.pop_all())


def recording_name(path: Path) -> str:
    """The name of a file or folder without its format's suffix."""
    name = unicodedata.normalize("NFC", Path(os.path.abspath(path)).name)  # noqa: PTH100
    return re.sub(r"(?i)(?<=.)(\.ome)?\.(tiff?|btf|tf8|stk|lsm|png|nd2|czi|lif|zarr)$", "", name)


def readable(text: str | Path) -> str:
    """A file's name may hold bytes that are not text, and that no table or page can take."""
    return str(text).encode(errors="replace").decode()


def distinct(names: Sequence[str]) -> list[str]:
    """Number the names that repeat, in any letter case, and shorten those that are too long."""
    short = [readable(name)[-(limits.MAX_POSITION_NAME_LENGTH - 10) :] for name in names]
    totals = Counter(name.casefold() for name in short)
    counters: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))

    def numbered(name: str) -> str:
        candidates = (f"{name}_{number}" for number in counters[name.casefold()])
        return next(candidate for candidate in candidates if candidate.casefold() not in totals)

    return [name if totals[name.casefold()] == 1 else numbered(name) for name in short]


@contextlib.contextmanager
def _about(label: str) -> Iterator[None]:
    """Name the recording in any error, whichever library raised it."""
    try:
        yield
    except CellcueError as error:
        raise CellcueError(f"{label}: {error}") from error
    except Exception as error:
        raise CellcueError(
            f"{label} cannot be read ({_first_line(error)}). Is it damaged, or still being written?"
        ) from error


def _positions(
    source: Source, default_name: str, options: ReadOptions, needs_times: bool
) -> list[Position]:
    stacks: Sequence[Stack] = source.stacks
    if options.positions:  # Leave the others unsettled, as their axes may not fit the options.
        wanted = {name.casefold() for name in options.positions}
        named = [s for s in stacks if wanted & {name.casefold() for name in s.positions}]
        covered = {name.casefold() for stack in named for name in stack.positions}
        stacks = named if wanted <= covered else stacks
    settled = [settle_axes(stack, options, needs_times, source.warnings) for stack in stacks]
    count = sum(size_along(stack, "P") for stack in settled)
    if not 0 < count <= limits.MAX_POSITIONS:
        raise CellcueError(f"it has {count:,} positions, not 1 to {limits.MAX_POSITIONS:,}.")
    fields = [(stack, step) for stack in settled for step in range(size_along(stack, "P"))]
    names = distinct(
        [
            (stack.positions[step] if len(stack.positions) == size_along(stack, "P") else "")
            or (default_name if count == 1 else f"Pos{number}")
            for number, (stack, step) in enumerate(fields)
        ]
    )
    kept = {name.casefold() for name in options.positions or names}
    if unknown := kept - {name.casefold() for name in names}:
        raise CellcueError(f"it has no position {min(unknown)!r}. {suggest(min(unknown), names)}")
    chosen = {n: field for n, field in zip(names, fields, strict=True) if n.casefold() in kept}
    lacking = _lacking_channels({name: stack for name, (stack, _) in chosen.items()}, options)
    source.warnings.extend(
        f"Channel {text} is not in {some(where)}, and is not measured there."
        for text, where in lacking.items()
    )

    def own_options(name: str) -> ReadOptions:
        channels = [text for text in options.channels if name not in lacking.get(text, ())]
        return dataclasses.replace(options, channels=channels)

    return [
        Position(name, *field, own_options(name), needs_times) for name, field in chosen.items()
    ]


def _lacking_channels(stacks: dict[str, Stack], options: ReadOptions) -> dict[str, list[str]]:
    """The positions without each reporter that others have. One that none has is a mistake."""
    lacking = {
        text: [name for name, stack in stacks.items() if find_channel(stack, text) is None]
        for text in options.channels[1:]
    }
    return {text: names for text, names in lacking.items() if 0 < len(names) < len(stacks)}


def _describe_lost(causes: dict[int, str]) -> list[str]:
    """One line for the missing frames, and one for the damaged."""
    lines = []
    for is_missing in (True, False):
        seqs = sorted(seq for seq, cause in causes.items() if (cause == "missing") == is_missing)
        if seqs:
            subject = "Frames {} are" if seqs[1:] else "Frame {} is"
            lines.append(f"{subject.format(frame_list(seqs))} {causes[seqs[0]]}: skipped.")
    return lines


def frame_list(seqs: Sequence[int]) -> str:
    """Such as `3-7, 12`."""
    runs = itertools.groupby(enumerate(seqs), key=lambda pair: pair[1] - pair[0])
    spans = [[seq for _, seq in run] for _, run in runs]
    return some([f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans])


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__
