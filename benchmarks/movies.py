"""The real frames that several benchmarks share."""

from collections.abc import Iterator

import numpy as np
import tifffile

from benchmarks.figures import data_folder
from cellcue.core.frame import Frame

HELA_INTERVAL_S = 1800.0
DENSE = range(80, 92)
_LEAD_IN = 2


def planes_of(folder: str) -> list[np.ndarray]:
    return [tifffile.imread(file) for file in sorted((data_folder() / folder).glob("*.tif"))]


def dense_frames(passes: int) -> Iterator[tuple[Frame, bool]]:
    """The end of hela/02, once a run, and whether each frame is a dense one.

    The frames just before lead in, so that every dense frame has tracks to follow.
    """
    planes = planes_of("movies/hela/02")
    for run in range(passes):
        for seq in range(DENSE.start - _LEAD_IN, DENSE.stop):
            yield Frame("hela", seq, seq * HELA_INTERVAL_S, planes[seq], str(run)), seq in DENSE
