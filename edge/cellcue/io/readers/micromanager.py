"""The metadata that Micro-Manager keeps with each plane, in its stacks and in NDTiff."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

from cellcue.io.readers.stack import Index, Stack, micrometres, point, seconds


def with_plane_tags(stack: Stack, read_tags: Callable[[Index], Mapping[str, Any]]) -> Stack:
    """Take times, stage positions and the pixel size from the tags of each plane."""

    @functools.lru_cache(maxsize=1)
    def tags_at(index: Index) -> Mapping[str, Any]:
        try:
            return read_tags(index)
        except Exception:  # A missing or damaged plane is reported when its pixels are read.
            return {}

    def stage_um_at(index: Index) -> tuple[float, float] | None:
        tags = tags_at(index)
        found = (tags.get(f"{a}PositionUm", tags.get(f"{a}Position_um_Intended")) for a in "XY")
        return point(*(micrometres(value, "um") for value in found))

    first = tags_at((0,) * len(stack.axes))
    return dataclasses.replace(
        stack,
        pixel_size_um=micrometres(first.get("PixelSizeUm", first.get("PixelSize_um")), "um"),
        time_s_at=lambda index: seconds(tags_at(index).get("ElapsedTime-ms"), "ms"),
        stage_um_at=stage_um_at,
    )
