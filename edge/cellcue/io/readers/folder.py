"""A folder of TIFF or PNG files, each a part of one time point."""

import contextlib
import dataclasses
import itertools
import math
import struct
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

import imagecodecs
import numpy as np

from cellcue.core.wording import counted
from cellcue.errors import CellcueError
from cellcue.io.readers.arrays import array_stack
from cellcue.io.readers.names import natural_key, place_files
from cellcue.io.readers.places import Place
from cellcue.io.readers.stack import Index, MissingPlaneError, Source, Stack, check_plane_shape
from cellcue.io.readers.tiff import open_tiff

PLANE_SUFFIXES = (".tif", ".tiff", ".png", ".stk")
MAX_FILES = 1_000_000

# Numbers sparser than this are clock readings, not a count of frames with gaps in it.
_MAX_STEPS_A_FILE = 5
_FILES_TRIED = 5


def visible_entries(folder: Path) -> list[Path]:
    """The folder's entries in natural order, without hidden ones and archivers' leftovers."""
    paths = [path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))]
    if len(paths) > MAX_FILES:
        raise CellcueError(f"{folder} holds more than {MAX_FILES:,} files: split it.")
    return sorted(paths, key=lambda path: (natural_key(path.name), path.name))


def plane_files(folder: Path) -> list[Path]:
    """The pictures in `folder`, without the thumbnails that MetaMorph saves beside them."""
    return [
        path
        for path in visible_entries(folder)
        if path.suffix.lower() in PLANE_SUFFIXES and "_thumb" not in path.name.lower()
    ]


def open_picture(path: Path, resources: contextlib.ExitStack) -> Source:
    if path.suffix.lower() == ".png":
        packed = path.read_bytes()
        if packed[12:16] == b"IHDR":  # A small file can unpack to gigabytes.
            check_plane_shape(*struct.unpack_from(">II", packed, 16)[::-1])
        return Source("PNG", [array_stack(imagecodecs.png_decode(packed))])
    return open_tiff(path, resources)


def usual_layout(paths: Sequence[Path]) -> Stack:
    """The layout of a file that opens, from the middle: strays tend to sort first or last."""
    middle = len(paths) // 2
    *earlier, last = [*paths[middle:], *paths[:middle]][:_FILES_TRIED]
    for path in earlier:
        with contextlib.suppress(Exception), contextlib.ExitStack() as resources:
            return open_picture(path, resources).stacks[0]
    with contextlib.ExitStack() as resources:
        return open_picture(last, resources).stacks[0]


def open_folder(folder: Path, paths: Sequence[Path], template: str | None) -> Source:
    names = [path.relative_to(folder).as_posix() for path in paths]
    places = place_files(names, template)
    by_position: dict[str, dict[str, Place]] = defaultdict(dict)
    for name, place in places.items():
        by_position[place.position.casefold()][name] = place
    layouts = _channel_layouts(folder, places)
    all_times = _time_steps(places.values())
    stacks = [
        _position_stack(folder, by_position[position], layouts, all_times)
        for position in sorted(by_position, key=natural_key)
    ]
    warnings = []
    if strays := [name for name in names if name not in places]:
        more = f" and {len(strays) - 3} more" if len(strays) > 3 else ""
        warnings.append(f"Left out, as not named like the rest: {', '.join(strays[:3])}{more}.")
    return Source(f"folder of {counted(len(places), 'file')}", stacks, warnings)


def _channel_layouts(folder: Path, places: dict[str, Place]) -> dict[str, Stack]:
    """Channels may differ: MetaMorph saves a z stack of one beside a single plane of another."""
    paths: dict[str, list[Path]] = defaultdict(list)
    for name, place in places.items():
        paths[place.channel.casefold()].append(folder / name)
    layouts = {channel: usual_layout(own) for channel, own in paths.items()}
    for channel, layout in layouts.items():
        if paths[channel][0].suffix.lower() == ".stk" and layout.axes not in ("", "S", "T"):
            layouts[channel] = dataclasses.replace(layout, axes="Z" + layout.axes[1:])
    return layouts


def _time_steps(places: Collection[Place]) -> Sequence[int]:
    """Every number that a frame should have, so that a gap among the files stays a gap."""
    present = sorted({place.time for place in places})
    gaps = [later - earlier for earlier, later in itertools.pairwise(present)] or [1]
    step = math.gcd(*gaps)
    is_even = step == min(gaps) or not any(place.is_clock for place in places)
    is_count = is_even and sum(gaps) // step < _MAX_STEPS_A_FILE * len(present)
    return range(present[0], present[-1] + 1, step) if is_count else present


def _position_stack(
    folder: Path, places: dict[str, Place], layouts: dict[str, Stack], all_times: Sequence[int]
) -> Stack:
    own_times = {place.time for place in places.values()}
    first = next(iter(places.values()))
    shares_times = 2 * len(own_times) > len(all_times) and not first.is_clock
    times = all_times if shares_times else _time_steps(places.values())
    spelling = {p.channel.casefold(): p.dye or p.channel for p in places.values()}
    channels = sorted(spelling, key=natural_key)
    layout = max((layouts[channel] for channel in channels), key=lambda one: math.prod(one.sizes))
    slices = sorted({place.z for place in places.values()})
    name_at = {place.key[1:]: name for name, place in places.items()}
    is_named = len(channels) > 1 or first.dye or (first.channel and len(layouts) > 1)

    def read(index: Index) -> np.ndarray:
        channel, inner = channels[index[1]], index[3:]
        name = name_at.get((times[index[0]], channel, slices[index[2]]))
        is_flat = not layouts[channel].sizes
        if name is None or (is_flat and any(inner)):
            raise MissingPlaneError
        try:
            return _read_plane(folder / name, () if is_flat else inner, layouts[channel])
        except Exception as error:
            raise OSError(f"{name}: {error}") from error

    return Stack(
        axes=f"{'?' if first.guessed_time else 'T'}CZ{layout.axes}",
        sizes=(len(times), len(channels), len(slices), *layout.sizes),
        plane_shape=layout.plane_shape,
        read=read,
        positions=[first.position] if first.position else [],
        channels=[spelling[name] for name in channels] if is_named else layout.channels,
        channel_numbers=channels if is_named else (),
        interval_s=layout.interval_s,
        pixel_size_um=layout.pixel_size_um,
        time_s_at=lambda index: times[index[0]] if first.is_clock else None,
    )


def _read_plane(path: Path, index: Index, layout: Stack) -> np.ndarray:
    with contextlib.ExitStack() as resources:
        stack = open_picture(path, resources).stacks[0]
        if stack.sizes != layout.sizes:
            raise ValueError("its planes are not arranged as those of the other files")
        return stack.read(index)
