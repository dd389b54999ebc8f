"""The folder that an `Experiment` saves: one OME-TIFF an image, stamped with its time and place."""

import contextlib
import functools
import json
import re
from collections import defaultdict
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from cellcue.io.readers.folder import plane_files
from cellcue.io.readers.names import natural_key
from cellcue.io.readers.stack import Index, MissingPlaneError, Source, Stack
from cellcue.io.readers.tiff import open_tiff

NOTES_FILE = "experiment.json"
_PARTS = ("survey", "follow_ups")
_NAME = re.compile(
    r"(?P<position>.+?)(?:_cam(?P<cam>\d{4}))?(?:_t(?P<t>\d{4,7}))?"
    r"(?:_c(?P<c>\d{4}))?(?:_z(?P<z>\d{4}))?"
)
# A folder that is merely called `survey` has no such stamps.
_FILES_TRIED = 3

# The time point, the camera and channel, and the slice.
_Key = tuple[int, tuple[int, int], int]


def is_experiment(folder: Path) -> bool:
    """Whether `folder` is a run's folder, or its `survey` or `follow_ups`."""
    stacks = (_stamps(path) for part in _parts(folder) for path in plane_files(part)[:_FILES_TRIED])
    return any(
        s and not s.sizes and None not in (s.time_s_at(()), s.stage_um_at(())) for s in stacks
    )


def open_experiment(folder: Path) -> Source:
    """Each position of the survey, each follow-up and each closing sequence is a position."""
    stacks, warnings, count = [], [], 0
    for part in _parts(folder):
        by_position: dict[str, dict[_Key, Path]] = defaultdict(dict)
        for path in plane_files(part):
            if match := _NAME.fullmatch(path.stem):
                cam, t, c, z = (int(match[axis] or 0) for axis in ("cam", "t", "c", "z"))
                by_position[unquote(match["position"])][t, (cam, c), z] = path
                count += 1
        analysed = _analysed_channels(part.resolve().parent)
        for name in sorted(by_position, key=natural_key):
            if stack := _position_stack(name, by_position[name], analysed):
                stacks.append(stack)
            else:
                warnings.append(f"Left out, as none of its files can be read: {name}.")
    return Source(f"experiment of {count} images", stacks, warnings)


def _parts(folder: Path) -> list[Path]:
    if folder.resolve().name in _PARTS:
        return [folder]
    return [folder / name for name in _PARTS if (folder / name).is_dir()]


def _analysed_channels(folder: Path) -> list[str]:
    """The channels that the run streamed, nuclear first, if it has left word of them."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        return list(json.loads((folder / NOTES_FILE).read_bytes())["channels"])
    return []


def _stamps(path: Path) -> Stack | None:
    """The file's metadata, unless it is damaged."""
    with contextlib.suppress(Exception), contextlib.ExitStack() as resources:
        return open_tiff(path, resources).stacks[0]
    return None


def _position_stack(name: str, paths: dict[_Key, Path], analysed: list[str]) -> Stack | None:
    layouts: dict[tuple[int, int], Stack] = {}
    for (_, channel, _), path in paths.items():
        if channel not in layouts and (layout := _stamps(path)):
            layouts[channel] = layout
    if not layouts:
        return None
    channels, slices = sorted(layouts), sorted({z for _, _, z in paths})
    first = layouts[channels[0]]
    names = [next(iter(layouts[channel].channels), "") for channel in channels]
    # A follow-up need not have taken the survey's channels; it is then read by its first.
    shared = [str(names.index(each) + 1) for each in analysed if each in names]
    own = shared if analysed and analysed[0] in names else ["1"]

    def path_at(index: Index) -> Path | None:
        return paths.get((index[0], channels[index[1]], slices[index[2]]))

    @functools.lru_cache(maxsize=1)
    def stamps_at(index: Index) -> Stack | None:
        return _stamps(path) if (path := path_at(index)) else None

    def read(index: Index) -> np.ndarray:
        if (path := path_at(index)) is None:
            raise MissingPlaneError
        with contextlib.ExitStack() as resources:
            return open_tiff(path, resources).stacks[0].read(index[3:])

    return Stack(
        axes=f"TCZ{first.axes}",
        sizes=(1 + max(t for t, _, _ in paths), len(channels), len(slices), *first.sizes),
        plane_shape=first.plane_shape,
        read=read,
        positions=[name],
        channels=names,
        analysed_channels=own if analysed else (),
        pixel_size_um=first.pixel_size_um,
        time_s_at=lambda index: s.time_s_at(index[3:]) if (s := stamps_at(index)) else None,
        stage_um_at=lambda index: s.stage_um_at(index[3:]) if (s := stamps_at(index)) else None,
    )
