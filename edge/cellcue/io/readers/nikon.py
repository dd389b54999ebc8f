"""Nikon ND2 files."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np

from cellcue.errors import import_extra
from cellcue.io.readers.stack import Index, MissingPlaneError, Source, Stack, plane_of, split_axes


def open_nd2(path: Path, resources: contextlib.ExitStack) -> Source:
    file = resources.enter_context(import_extra("nd2", "formats").ND2File(path))
    axes, sizes, plane_shape = split_axes("".join(file.sizes), file.shape)
    # A stored frame holds every channel; the other axes are the acquisition's loops.
    frame_axes = "".join(axis for axis in file.sizes if axis in "CYXS")
    loop_count = len(file.sizes) - len(frame_axes)
    frame_shape = file.shape[loop_count:]

    def frame_number(index: Index) -> int:
        return (
            int(np.ravel_multi_index(index[:loop_count], sizes[:loop_count])) if loop_count else 0
        )

    def read(index: Index) -> np.ndarray:
        frame = file.read_frame(frame_number(index)).reshape(frame_shape)
        plane = plane_of(frame, frame_axes, index[loop_count:])
        if not (plane[0].any() or frame.any()):  # The library fills in zeros for a lost frame.
            raise MissingPlaneError
        return plane.copy()  # The frame is a view of a file that will be closed.

    def notes(index: Index) -> Any:
        with contextlib.suppress(Exception):  # Old and interrupted files have none.
            return file.frame_metadata(frame_number(index)).channels[0]
        return None

    loops = {loop.type: loop.parameters for loop in file.experiment}
    points = loops["XYPosLoop"].points if "XYPosLoop" in loops else []
    channels = file.metadata.channels or []
    is_calibrated = bool(channels) and channels[0].volume.axesCalibrated[0]
    stack = Stack(
        axes,
        sizes,
        plane_shape,
        read,
        positions=[point.name or "" for point in points],
        channels=[channel.channel.name for channel in channels],
        interval_s=loops["TimeLoop"].periodMs / 1000 if "TimeLoop" in loops else None,
        pixel_size_um=file.voxel_size().x if is_calibrated else None,
        time_s_at=lambda index: (note := notes(index)) and note.time.relativeTimeMs / 1000,
        stage_um_at=lambda index: (note := notes(index)) and note.position.stagePositionUm[:2],
    )
    return Source("ND2", [stack])
