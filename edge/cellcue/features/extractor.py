"""Compute the groups asked for, and each precursor that they share once, chunk by chunk."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cellcue.compute.pool import run_in_chunks
from cellcue.core.limits import MAX_PIXEL_VALUE
from cellcue.errors import CellcueError
from cellcue.features.catalogue import HasLearnedGroups, PlacedGroup, find_groups
from cellcue.features.group import (
    GIVEN_MASKS,
    GIVEN_PLANE,
    GIVEN_VIGNETTES,
    IMAGE_64,
    Group,
    Precursor,
)

# 32 float32 vignettes of 64 px: enough to hide the Python between kernels, yet they stay in cache.
CHUNK_PX = 32 * 64 * 64

PlacedPrecursor = tuple[Precursor, int]


def precursors_of(groups: Iterable[PlacedGroup]) -> list[PlacedPrecursor]:
    """Each (precursor, channel) that the groups need, once, and after its own inputs."""
    ordered: dict[PlacedPrecursor, None] = {}

    def visit(node: Group | Precursor, channel: int) -> None:
        for needed in _inputs_of(node, channel):
            if needed not in ordered:
                visit(*needed)
                ordered[needed] = None

    for group, channel in groups:
        visit(group, channel)
    return list(ordered)


def _inputs_of(node: Group | Precursor, channel: int) -> list[PlacedPrecursor]:
    return [(precursor, channel if precursor.per_channel else 0) for precursor in node.inputs]


class Extractor:
    """The plan for one list of groups. Make it once; any number of threads may then call it."""

    def __init__(self, groups: Iterable[str], learned: Iterable[Group] = ()) -> None:
        self.groups = find_groups(groups, learned)
        self.names = tuple(
            f"{placed.name} [{output}]" for placed in self.groups for output in placed.group.outputs
        )
        self.channel_count = 1 + max((channel for _, channel in self.groups), default=0)
        self._precursor_steps = [(key, _inputs_of(*key)) for key in precursors_of(self.groups)]
        self._words_a_pixel = 1 + any(key[0] is IMAGE_64 for key, _ in self._precursor_steps)
        self._group_steps = []
        column = 0
        for group, channel in self.groups:
            columns = slice(column, column + group.size)
            self._group_steps.append((group.kernel, _inputs_of(group, channel), columns))
            column += group.size

    def __call__(
        self, vignettes: ArrayLike, threads: int | None = None, *, masks: ArrayLike | None = None
    ) -> np.ndarray:
        """The float64 `(N, F)` features of `(N, H, W)` or `(N, C, H, W)` vignettes."""
        stack = _as_stack(vignettes)
        count, _, height, width = stack.shape
        self.check_shape(*stack.shape[1:])
        mask_stack = None if masks is None else _as_masks(masks, (count, height, width))
        features = np.empty((count, len(self.names)))

        def fill(start: int, stop: int) -> None:
            check_pixels(stack[start:stop], start)
            chunk_masks = None if mask_stack is None else mask_stack[start:stop]
            self.fill(features[start:stop], stack[start:stop], chunk_masks)

        chunk_size = self.chunk_size(height, width)
        if count > chunk_size:
            run_in_chunks(fill, count, chunk_size, threads)
        elif count:
            fill(0, count)
        return features

    def chunk_size(self, height: int, width: int) -> int:
        """How many vignettes of this size are best computed together."""
        return max(1, chunk_size_for(height, width) // self._words_a_pixel)

    def fill(
        self, features: np.ndarray, chunk: np.ndarray, masks: np.ndarray | None = None
    ) -> None:
        """Write the features of an `(N, C, H, W)` chunk whose shape and pixels are sound."""
        ready = self.precursors(chunk, masks)
        for kernel, inputs, columns in self._group_steps:
            features[:, columns] = kernel(*[ready[key] for key in inputs])

    def precursors(
        self, chunk: np.ndarray, masks: np.ndarray | None = None
    ) -> dict[PlacedPrecursor, Any]:
        """The value of every precursor for one `(N, C, H, W)` chunk."""
        ready: dict[PlacedPrecursor, Any] = {(GIVEN_VIGNETTES, 0): chunk, (GIVEN_MASKS, 0): masks}
        for key, inputs in self._precursor_steps:
            precursor, channel = key
            if precursor is GIVEN_PLANE:
                ready[key] = chunk[:, channel]
            elif inputs:
                ready[key] = precursor.compute(*[ready[needed] for needed in inputs])
        return ready

    def check_shape(self, channel_count: int, height: int, width: int) -> None:
        """Refuse vignettes that one of the groups cannot describe."""
        for group, channel in self.groups:
            if channel >= channel_count:
                raise CellcueError(
                    f"{group.name!r} is asked for on channel {channel}, but the vignettes have "
                    f"{channel_count} channel(s), counted from 0."
                )
            if min(height, width) < group.min_side_px:
                raise CellcueError(
                    f"Vignettes of {width} x {height} px are too small for {group.name!r}: "
                    f"cut them at least {group.min_side_px} px a side."
                )
            if height * width > group.max_area_px or max(height, width) > group.max_side_px:
                raise CellcueError(
                    f"Vignettes of {width} x {height} px are too large for {group.name!r}: "
                    f"cut or shrink them to at most {group.max_area_px:,} pixels "
                    f"and {group.max_side_px} px a side."
                )


def chunk_size_for(height: int, width: int) -> int:
    """How many vignettes of this size are computed together."""
    return max(1, CHUNK_PX // max(1, height * width))


def _as_stack(vignettes: ArrayLike) -> np.ndarray:
    try:
        stack = np.asarray(vignettes)
    except ValueError as error:
        raise CellcueError("The vignettes differ in size: extract each size by itself.") from error
    if stack.ndim not in (3, 4) or stack.dtype.kind not in "buif":
        raise CellcueError(
            "Vignettes must be an (N, H, W) or (N, C, H, W) array of real numbers, "
            f"not {stack.dtype} of shape {stack.shape}. For one image, pass image[None]."
        )
    return stack[:, None] if stack.ndim == 3 else stack


def _as_masks(masks: ArrayLike, shape: tuple[int, int, int]) -> np.ndarray:
    stack = np.asarray(masks)
    if stack.shape != shape:
        raise CellcueError(f"The masks have shape {stack.shape}: give one a vignette, {shape}.")
    return stack


def check_pixels(chunk: np.ndarray, first_index: int = 0) -> None:
    """Refuse `(N, C, H, W)` vignettes with a pixel that would make a feature meaningless."""
    if chunk.dtype.kind != "f" and chunk.dtype.itemsize <= 4:
        return
    if not (float(chunk.min()) >= -MAX_PIXEL_VALUE and float(chunk.max()) <= MAX_PIXEL_VALUE):
        usable = (np.abs(chunk, dtype=np.float64) <= MAX_PIXEL_VALUE).all(axis=(1, 2, 3))
        raise CellcueError(
            f"Vignette {first_index + usable.argmin()} holds NaN, infinity or a value beyond "
            f"{MAX_PIXEL_VALUE:g}: replace those pixels, or leave the vignette out."
        )


_table_extractor = functools.lru_cache(maxsize=64)(Extractor)


def _extractor_for(groups: Iterable[str], bundle: HasLearnedGroups | None) -> Extractor:
    if bundle is not None:  # Not cached, as that would keep the bundle's weights alive.
        return Extractor(groups, bundle.learned_groups)
    return _table_extractor(groups if isinstance(groups, str) else tuple(groups))


def extract(
    vignettes: ArrayLike,
    groups: Iterable[str],
    threads: int | None = None,
    *,
    masks: ArrayLike | None = None,
    bundle: HasLearnedGroups | None = None,
) -> np.ndarray:
    """The float64 `(N, F)` features of `(N, H, W)` or `(N, C, H, W)` vignettes, not rescaled.

    A group sees channel 0, or channel `k` if it is named `NAME @k`. `masks`, `(N, H, W)`, mark each
    nucleus with non-zero values; without them, the central object of channel 0 is segmented.
    `bundle` supplies the groups whose weights it holds.
    """
    return _extractor_for(groups, bundle)(vignettes, threads, masks=masks)


def feature_names(groups: Iterable[str], *, bundle: HasLearnedGroups | None = None) -> list[str]:
    """The names of the columns that `extract` returns for `groups`."""
    return list(_extractor_for(groups, bundle).names)
