"""Micro-Manager's image stacks, read through the index that each of their files holds.

tifffile joins the files itself, but finds them by a glob that fails on `drug [10uM]`.
"""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from cellcue.io.readers.micromanager import with_plane_tags
from cellcue.io.readers.names import natural_key
from cellcue.io.readers.stack import Index, MissingPlaneError, Source, Stack, seconds

_MARK = "_MMStack"
# The columns of the index, before the offset of the plane's page.
_INDEX_AXES = "CZTP"


def is_indexed(tiff: tifffile.TiffFile) -> bool:
    metadata = (tiff.is_mmstack and tiff.micromanager_metadata) or {}
    is_stack = {"MicroManagerVersion", "Frames"} <= set(metadata.get("Summary", ()))
    return is_stack and len(metadata.get("IndexMap", ())) > 0


def stack_files(path: Path, tiff: tifffile.TiffFile) -> list[Path]:
    """The files of the acquisition that `path` is one of. A renamed file stands alone."""
    prefix, mark, _ = path.name.partition(_MARK)
    if not mark or _summary(tiff).get("Prefix", prefix) != prefix:
        return [path]
    named = (other for other in path.parent.iterdir() if other.name.startswith(prefix + mark))
    tiffs = {other for other in named if other.suffix.lower() == ".tif"} | {path}
    return sorted(tiffs, key=lambda other: natural_key(other.name))


def open_mm_stack(path: Path, tiff: tifffile.TiffFile) -> Source:
    summary, warnings = _summary(tiff), []
    page_of: dict[Index, tuple[tifffile.TiffFile, int]] = {}
    for file in (files := stack_files(path, tiff)):
        try:
            page_of |= _indexed_pages(tiff if file == path else _closed(file))
        except Exception:  # tifffile raises many kinds of error for a damaged file.
            warnings.append(f"Left out, as it is damaged or was never finished: {file.name}.")
    keys = np.array(list(page_of))
    steps = {a: range(k.min(), k.max() + 1) for a, k in zip(_INDEX_AXES, keys.T, strict=True)}
    fields = np.unique(keys[:, -1]).tolist()
    axes = "TP" if summary.get("TimeFirst", True) else "PT"
    axes += "ZC" if summary.get("SlicesFirst", True) else "CZ"
    chosen = [fields if axis == "P" else steps[axis] for axis in axes]
    first = tiff.pages.first

    @contextlib.contextmanager
    def page_at(index: Index) -> Iterator[tifffile.TiffPage]:
        at = {axis: own[step] for axis, own, step in zip(axes, chosen, index, strict=False)}
        if (found := page_of.get(tuple(at[axis] for axis in _INDEX_AXES))) is None:
            raise MissingPlaneError
        holder, offset = found
        if not 0 < offset < holder.filehandle.size - first.nbytes:
            raise EOFError("the file ends before it")
        with reopened(holder):
            holder.filehandle.seek(offset)
            yield tifffile.TiffPage(holder, index=0)

    @functools.lru_cache(maxsize=1)  # A colour page holds three planes.
    def read_page(index: Index) -> np.ndarray:
        with page_at(index) as page:
            return page.asarray(maxworkers=1).reshape(*first.shape[:2], -1)

    def read_tags(index: Index) -> Mapping[str, Any]:
        with page_at(index) as page:
            return page.tags["MicroManagerMetadata"].value

    labels = _position_labels(summary)
    if len(files) > 1 and (absent := [labels[k] for k in labels if k not in fields]):
        warnings.append(f"Planned, but in none of its files: {', '.join(absent)}.")
    stack = Stack(
        f"{axes}S",
        (*map(len, chosen), first.samplesperpixel),
        first.shape[:2],
        read=lambda index: read_page(index[:-1])[..., index[-1]],
        positions=[labels.get(k, "") for k in fields] if fields[1:] or len(labels) == 1 else [],
        channels=[str(name) for name in summary.get("ChNames", [])][
            steps["C"][0] : steps["C"].stop
        ],
        interval_s=seconds(summary.get("Interval_ms", summary.get("WaitInterval")), "ms"),
    )
    return Source("Micro-Manager stack", [with_plane_tags(stack, read_tags)], warnings)


@contextlib.contextmanager
def reopened(tiff: tifffile.TiffFile) -> Iterator[None]:
    """The other files of a recording stay closed between reads, as there may be thousands."""
    with contextlib.ExitStack() as cleanup:
        if tiff.filehandle.closed:
            tiff.filehandle.open()
            cleanup.callback(tiff.filehandle.close)
        yield


def _closed(path: Path) -> tifffile.TiffFile:
    with tifffile.TiffFile(path) as tiff:
        return tiff


def _indexed_pages(tiff: tifffile.TiffFile) -> dict[Index, tuple[tifffile.TiffFile, int]]:
    with reopened(tiff):
        index = tifffile.read_micromanager_metadata(tiff.filehandle, {"IndexMap"})["IndexMap"]
    return {tuple(row[:-1]): (tiff, row[-1]) for row in index.tolist() if row[-1]}


def _summary(tiff: tifffile.TiffFile) -> Mapping[str, Any]:
    return (tiff.micromanager_metadata or {}).get("Summary", {})


def _position_labels(summary: Mapping[str, Any]) -> dict[int, str]:
    """Of Micro-Manager 2 or 1.4."""
    listed = summary.get("StagePositions") or summary.get("InitialPositionList") or []
    return {k: str(entry.get("Label", entry.get("label", ""))) for k, entry in enumerate(listed)}
