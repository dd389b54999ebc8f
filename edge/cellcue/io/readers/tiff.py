"""TIFF stacks: plain, BigTIFF, ImageJ, OME and Micro-Manager."""

import contextlib
import dataclasses
import functools
import json
import logging
import math
import struct
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from cellcue.io.readers import mm_stack, ome
from cellcue.io.readers.stack import (
    Index,
    MissingPlaneError,
    Source,
    Stack,
    micrometres,
    plane_of,
    seconds,
    split_axes,
)

# tifffile logs what it finds damaged; the frames that this costs are reported in our own words.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_IMAGEJ_MAX_CHANNELS = 7

PageReader = Callable[[int], np.ndarray]


def open_tiff(path: Path, resources: contextlib.ExitStack) -> Source:
    tiff = resources.enter_context(tifffile.TiffFile(path))
    if mm_stack.is_indexed(tiff):
        return mm_stack.open_mm_stack(path, tiff)
    series = _readable_series(tiff)
    if series and series[0].kind == "ome":
        stacks = [_series_stack(one) for one in series]
        return Source("OME-TIFF", ome.with_ome_metadata(stacks, tiff.ome_metadata or ""))
    warnings = []
    if dangling_offset := _dangling_offset(tiff):
        stack = _salvaged_stack(tiff, dangling_offset)
        warnings.append("The file is cut short. The frames before the cut are kept.")
    else:
        stack = _joined_stack(series)
    if tiff.is_imagej:
        return Source("ImageJ TIFF", [_with_imagej_metadata(stack, tiff)], warnings)
    is_planar = tiff.is_shaped and tiff.pages.first.axes == "SYX" and stack.axes == "S"
    stack = dataclasses.replace(
        stack, axes="C" if is_planar else stack.axes, time_may_be_misnamed=True
    )
    return Source("TIFF", [stack], warnings)


def companions(path: Path) -> set[Path]:
    """The files of the same recording, when Micro-Manager or OME has spread it over several."""
    with contextlib.suppress(Exception), tifffile.TiffFile(path) as tiff:
        if "_MMStack" in path.name and tiff.is_mmstack:
            return set(mm_stack.stack_files(path, tiff))
        if tiff.is_ome:
            linked = {path.parent / name for name in ome.linked_files(tiff.ome_metadata or "")}
            return linked if path in linked else {path}
    return {path}  # If it is damaged, opening it as a recording says so.


def _readable_series(tiff: tifffile.TiffFile) -> list[tifffile.TiffPageSeries]:
    try:
        return tiff.series
    except Exception:  # tifffile raises many kinds of error for pages beyond a cut.
        if _dangling_offset(tiff):
            return []
        raise


def _stack(axes: str, shape: Sequence[int], page_shape: Index, read_page: PageReader) -> Stack:
    """The array of `shape`, whose leading axes run over the pages."""
    page_size = math.prod(page_shape)
    leading = next(k for k in range(len(shape)) if math.prod(shape[k:]) == page_size)
    page_at = functools.lru_cache(maxsize=1)(read_page)  # A colour page holds three planes.

    def read(index: Index) -> np.ndarray:
        page = page_at(_flat(index[:leading], shape[:leading])).reshape(shape[leading:])
        return plane_of(page, axes[leading:], index[leading:])

    return Stack(*split_axes(axes.replace("R", "P"), shape), read=read)


def _flat(index: Index, sizes: Sequence[int]) -> int:
    return int(np.ravel_multi_index(index, sizes)) if index else 0


def _series_stack(series: tifffile.TiffPageSeries) -> Stack:
    first = series.keyframe
    if series.is_truncated or (series.kind == "imagej" and series.dataoffset is not None):
        return _stack(series.axes, series.shape, first.shape, _contiguous_reader(first))
    return _stack(series.axes, series.shape, first.shape, lambda number: _decode(series[number]))


def _joined_stack(series: list[tifffile.TiffPageSeries]) -> Stack:
    """A program that appends frame by frame makes a series of each; smaller ones are previews."""
    largest = max(series, key=lambda one: one.size)
    parts = [one for one in series if one.shape == largest.shape]
    first = _series_stack(largest)
    if len(parts) == 1:
        return first
    return Stack(
        f"?{first.axes}",
        (len(parts), *first.sizes),
        first.plane_shape,
        read=lambda index: _series_stack(parts[index[0]]).read(index[1:]),
    )


def _decode(page: Any) -> np.ndarray:
    if page is None:
        raise MissingPlaneError
    if not any(page.dataoffsets):  # tifffile would make up pixels for it.
        raise EOFError("the file ends before it")
    with mm_stack.reopened(page.parent):
        return page.asarray(maxworkers=1)


def _contiguous_reader(first: tifffile.TiffPage) -> PageReader:
    """For planes stored back to back, which need no page of their own."""
    file = first.parent.filehandle
    dtype = np.dtype(first.dtype).newbyteorder(first.parent.byteorder)

    def read_page(number: int) -> np.ndarray:
        file.seek(first.dataoffsets[0] + number * first.nbytes)
        return file.read_array(dtype, first.size)

    return read_page


def _dangling_offset(tiff: tifffile.TiffFile) -> int:
    """Where the last page says that another follows; 0 in a whole file."""
    file, layout = tiff.filehandle, tiff.tiff
    file.seek(tiff.pages.next_page_offset or 0)
    stored = file.read(layout.offsetsize)
    return struct.unpack(layout.offsetformat, stored)[0] if len(stored) == layout.offsetsize else 1


def _salvaged_stack(tiff: tifffile.TiffFile, dangling_offset: int) -> Stack:
    """What a cut file was meant to hold. The planes beyond the cut fail when they are read."""
    first = tiff.pages.first
    read_page: PageReader = lambda number: _decode(tiff.pages[number])  # noqa: E731
    page_count = len(tiff.pages)
    planes_before_next_page = (dangling_offset - first.dataoffsets[0]) // first.nbytes
    if first.is_final and page_count == 1:
        # ImageJ and tifffile write all the pixels first, and the other pages' tags last.
        read_page, page_count = _contiguous_reader(first), max(planes_before_next_page, 1)
    elif first.is_final and tiff.pages[1].offset >= first.dataoffsets[0] + 2 * first.nbytes:
        read_page = _contiguous_reader(first)
        page_count = (tiff.pages[1].offset - first.dataoffsets[0]) // first.nbytes
    axes, shape = "?" + first.axes, (page_count, *first.shape)
    if imagej := tiff.imagej_metadata:
        sizes = [imagej.get(name, 1) for name in ("frames", "slices", "channels")]
        if math.prod(sizes) > 1:
            axes, shape = "TZC" + first.axes, (*sizes, *first.shape)
    elif (first.shaped_description or "").startswith("{"):
        declared = json.loads(first.shaped_description or "")
        if math.prod(declared["shape"]) > first.size:
            shape = tuple(declared["shape"])
            axes = declared.get("axes", first.axes.rjust(len(shape), "?"))
    return _stack(axes, shape, first.shape, read_page)


def _with_imagej_metadata(stack: Stack, tiff: tifffile.TiffFile) -> Stack:
    metadata = tiff.imagej_metadata or {}
    axes = stack.axes
    if metadata.get("channels", 1) > _IMAGEJ_MAX_CHANNELS and metadata.get("frames", 1) == 1:
        axes = axes.replace("C", "?")  # tifffile calls an axis that it is not told about C.
    pixels_a_unit = tiff.pages.first.resolution[0]
    unit = str(metadata.get("unit", ""))
    return dataclasses.replace(
        stack,
        axes=axes,
        interval_s=seconds(metadata.get("finterval"), str(metadata.get("tunit", "s"))),
        pixel_size_um=micrometres(1 / pixels_a_unit, unit) if pixels_a_unit else None,
        time_may_be_misnamed=True,
    )
