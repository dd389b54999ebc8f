"""A small simulated movie, with a stand-in expert who knows the truth."""

import functools

import numpy as np
import tifffile

from cellcue.sim import Specimen
from cellcue.vision.vignettes import cut_vignettes

CLASSES = ("interphase", "metaphase", "apoptosis")
FRAME_COUNT = 5


@functools.cache
def simulated():
    """The `(T, C, H, W)` pixels, and each frame's true cells."""
    mix = {"metaphase": 0.25, "apoptosis": 0.2}
    specimen = Specimen(1, (400, 520), 45, 24.0, 20.0, phase_mix=mix, channels=2)
    frames = list(specimen.frames(FRAME_COUNT))
    return np.array([f.pixels for f in frames]), [specimen.cells_at(f.time_s) for f in frames]


def write_movie(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, simulated()[0], imagej=True, metadata={"axes": "TCYX"})
    return path


def true_class(pool, place):
    """The index into `CLASSES` of the cell at a place; None for another phase."""
    digest, x_px, y_px = place
    cells = simulated()[1][pool.whereabouts(digest)[1].seq]
    phase = cells.phase[np.hypot(cells.x_px - x_px, cells.y_px - y_px).argmin()]
    return CLASSES.index(phase) if phase in CLASSES else None


def simulated_vignettes(count):
    """Pairs of a uint16 `(64, 64)` vignette and its class."""
    pairs = [
        (vignette[0].astype(np.uint16), phase)
        for planes, cells in zip(*simulated(), strict=True)
        for vignette, phase in zip(
            cut_vignettes(planes, cells.x_px, cells.y_px, 64), cells.phase, strict=True
        )
        if phase in CLASSES
    ]
    return pairs[:count]
