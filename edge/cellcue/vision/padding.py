"""The margin of zeros that drift correction and stitching leave around an image."""

import numpy as np

_SAMPLE_STEP_PX = 8
_MOST_ZEROS_INSIDE = 0.001  # With more, zero is simply the background.


def without_padding(plane: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
    """The part of `plane` that holds an image, and the (x, y) of its corner."""
    if plane[0, 0] and plane[-1, -1]:
        return plane, (0, 0)
    # Saves two passes over a dark camera frame: a margin leaves the centre free of zeros.
    height, width = plane.shape
    if not plane[height // 2, width // 2]:
        return plane, (0, 0)
    rows, columns = np.flatnonzero(plane.any(axis=1)), np.flatnonzero(plane.any(axis=0))
    if 2 * len(rows) < plane.shape[0] or 2 * len(columns) < plane.shape[1]:
        return plane, (0, 0)
    image = plane[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    if np.mean(image[::_SAMPLE_STEP_PX, ::_SAMPLE_STEP_PX] == 0) > _MOST_ZEROS_INSIDE:
        return plane, (0, 0)
    return image, (int(columns[0]), int(rows[0]))
