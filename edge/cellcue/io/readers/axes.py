"""What a stack's axes mean, and which of its planes make a frame."""

import dataclasses
import itertools
import math
import re
from collections.abc import Sequence

import numpy as np

from cellcue.errors import CellcueError
from cellcue.io.readers.options import ReadOptions
from cellcue.io.readers.stack import Index, Stack

_COLOURS = ("red", "green", "blue", "alpha")
_MEANINGS = "T time, Z depth, C channel, P position, S colour"


def describe_axes(stack: Stack) -> str:
    """Such as `T 92, C 2, Y 700, X 1100`."""
    sizes = [*_long_axes(stack), *zip("YX", stack.plane_shape, strict=True)]
    return ", ".join(f"{axis} {size}" for axis, size in sizes)


def size_along(stack: Stack, axis: str) -> int:
    return stack.sizes[stack.axes.index(axis)] if axis in stack.axes else 1


def settle_axes(
    stack: Stack, options: ReadOptions, needs_times: bool, warnings: list[str]
) -> Stack:
    """Return `stack` with each of T, Z, C, P and S once at most, and no other axis."""
    long_axes = [(a if a in "TZCPS" else "?", size) for a, size in _long_axes(stack)]
    letters, sizes = "".join(a for a, _ in long_axes), tuple(size for _, size in long_axes)
    if options.axes is not None:
        letters, sizes = _parse_override(options.axes, letters, sizes, stack)
    elif "T" not in letters and (unsure := _unsure_axis(letters, stack, options)):
        count = sizes[letters.index(unsure)]
        if needs_times and not (options.interval_s or stack.interval_s):
            raise CellcueError(
                f"it does not say whether its {count} images are time points or z slices. For a "
                f"movie give --interval SECONDS; for slices give "
                f"--axes {letters.replace(unsure, 'Z').replace('S', '')}YX."
            )
        if unsure != "?":
            stored_as = "z slices" if unsure == "Z" else "channels"
            warnings.append(f"Its {count} {stored_as} are read as time. If not, give --axes.")
        letters = letters.replace(unsure, "T")
    if "?" in letters or len(set(letters)) < len(letters):
        shown = dataclasses.replace(stack, axes=letters, sizes=sizes)
        raise CellcueError(
            f"its axes are unclear: {describe_axes(shown)}. Name them in this order with "
            f"--axes, such as --axes {'TZCP'[: len(letters.replace('S', ''))]}YX ({_MEANINGS})."
        )
    return _settle_colour(_reshaped(stack, letters, sizes))


def choose_channels(stack: Stack, wanted: Sequence[str]) -> dict[int, str]:
    """The step along C of each channel that is wanted, and its own name or else its number."""
    count, names = size_along(stack, "C"), _channel_names(stack)
    listing = ", ".join(
        name if name.isdecimal() else f"{number} ({name})" if name else str(number)
        for number, name in enumerate(names, 1)
    )
    wanted = wanted or stack.analysed_channels
    if not wanted and count > 1:
        or_axes = "" if "T" in stack.axes else " If they are time points, give --axes."
        raise CellcueError(
            f"it has {count} channels: {listing}. Choose the nuclear one with --channel.{or_axes}"
        )
    steps = [find_channel(stack, text) for text in wanted] or [0]
    if None in steps:
        raise CellcueError(
            f"--channel {wanted[steps.index(None)]} does not name one of its channels: {listing}."
        )
    return {step: _distinct_name(names, step) for step in steps if step is not None}


def _distinct_name(names: list[str], step: int) -> str:
    name = names[step]
    if not name or names.count(name) > 1:
        return str(step + 1)
    return str(int(name)) if name.isdecimal() else name


def _channel_names(stack: Stack) -> list[str]:
    count = size_along(stack, "C")
    return list(stack.channels) if len(stack.channels) == count else [""] * count


def find_channel(stack: Stack, text: str) -> int | None:
    """By name; or by the number in the files' names, or from 1; or by a part of a name."""
    text, names = text.strip().casefold(), _channel_names(stack)
    folded = [name.casefold() for name in names]
    if folded.count(text) == 1:
        return folded.index(text)
    if numbered := re.fullmatch(r"(?:channel|ch|c|w)? ?(\d+)", text):
        number = int(numbered[1])
        own_numbers = [
            int(own) if own.isdecimal() else None for own in stack.channel_numbers or names
        ]
        if number in own_numbers:
            return own_numbers.index(number)
        # Of `c1` and `c3`, the second is not channel 2.
        if number <= len(names) and (1 not in own_numbers or 0 in own_numbers):
            return number - 1 if number else None
    partial = [step for step, name in enumerate(folded) if text in name]
    return partial[0] if len(partial) == 1 and len(text) > 1 else None


def _long_axes(stack: Stack) -> list[tuple[str, int]]:
    return [(axis, size) for axis, size in zip(stack.axes, stack.sizes, strict=True) if size != 1]


def _unsure_axis(letters: str, stack: Stack, options: ReadOptions) -> str | None:
    """The one axis that could be time."""
    if "?" in letters:
        return "?" if letters.count("?") == 1 else None
    if not stack.time_may_be_misnamed:
        return None
    if letters.count("Z") == 1:
        return "Z"
    # tifffile saves a bare (T, H, W) array as channels, or as colours if T is 3 or 4.
    is_movie = options.interval_s and not options.channels and not any(stack.channels)
    return "C" if letters == "C" and is_movie else None


def _parse_override(text: str, letters: str, sizes: Index, stack: Stack) -> tuple[str, Index]:
    """`TZYX` renames the axes in order. `TC2YX` also parts one axis into two."""
    plain = re.sub(r"YX|XY|[\s,]", "", text.upper())
    given = re.findall(r"([TZCPS])([1-9]\d*)?", plain)
    new_letters = "".join(letter for letter, _ in given)
    if "".join(itertools.chain(*given)) != plain or len(set(new_letters)) < len(given):
        raise CellcueError(f"--axes {text} may hold, once each, {_MEANINGS}, and then YX.")
    counts = [int(count) if count else None for _, count in given]
    renames_all = len(given) == len(sizes) and not any(counts)
    if renames_all:
        return new_letters, sizes
    if letters.endswith("S") and "S" not in new_letters:
        new_letters, sizes = _parse_override(text, letters[:-1], sizes[:-1], stack)
        return f"{new_letters}S", (*sizes, size_along(stack, "S"))
    rest, remainder = divmod(math.prod(sizes), math.prod(count or 1 for count in counts))
    if remainder or counts.count(None) > 1 or (None not in counts and rest > 1):
        raise CellcueError(
            f"--axes {text} does not fit its axes: {describe_axes(stack)}. Give one letter for "
            "each, or the length of all but one, as in TC2YX."
        )
    if len(sizes) > 1 and not any(counts):
        raise CellcueError(f"--axes {text} has too few letters for: {describe_axes(stack)}.")
    return new_letters, tuple(count or rest for count in counts)


def _reshaped(stack: Stack, axes: str, sizes: Index) -> Stack:
    """The same planes in the same order, under other axes."""

    def stored(index: Index) -> Index:
        flat = np.ravel_multi_index((0, *index), (1, *sizes))
        return tuple(int(step) for step in np.unravel_index(flat, (1, *stack.sizes))[1:])

    return dataclasses.replace(
        stack,
        axes=axes,
        sizes=sizes,
        read=lambda index: stack.read(stored(index)),
        time_s_at=lambda index: stack.time_s_at(stored(index)),
        stage_um_at=lambda index: stack.stage_um_at(stored(index)),
    )


def _settle_colour(stack: Stack) -> Stack:
    """A grey or tinted picture is one channel; in a coloured one each colour is a channel."""
    if "S" not in stack.axes or "C" in stack.axes:
        return stack
    at = stack.axes.index("S")
    sample = _only_sample(stack, at)
    if sample is None:
        colours = _COLOURS[: stack.sizes[at]]
        return dataclasses.replace(stack, axes=stack.axes.replace("S", "C"), channels=colours)

    def stored(index: Index) -> Index:
        return (*index[:at], sample, *index[at:])

    return dataclasses.replace(
        stack,
        axes=stack.axes.replace("S", ""),
        sizes=stack.sizes[:at] + stack.sizes[at + 1 :],
        read=lambda index: stack.read(stored(index)),
        time_s_at=lambda index: stack.time_s_at(stored(index)),
        stage_um_at=lambda index: stack.stage_um_at(stored(index)),
    )


def _only_sample(stack: Stack, at: int) -> int | None:
    """The colour that holds the whole picture, judged at the start, the middle and the end."""
    colours = range(3 if stack.sizes[at] >= 3 else 1)  # A second or fourth sample is opacity.
    candidates = set(colours)
    for share in (0, 0.5, 1):
        index = [round(share * (size - 1)) for size in stack.sizes]
        try:
            planes = [stack.read((*index[:at], k, *index[at + 1 :])) for k in colours]
        except Exception:  # A damaged plane is reported when its frame is read.
            continue
        if lit := [k for k in colours if planes[k].any()]:
            is_one_picture = all(np.array_equal(planes[k], planes[lit[0]]) for k in lit)
            candidates &= set(lit) if is_one_picture else set()
    return min(candidates, default=None)
