"""How fast the simulator renders, and how the shipped bundle reads its phases."""

import itertools
from collections import Counter
from collections.abc import Iterator

import numpy as np

from benchmarks.figures import Figure, median_seconds
from cellcue.bundle import load_bundle
from cellcue.sim import Specimen

FIELDS = (((256, 256), 12), ((700, 1100), 350), ((4096, 4096), 10_000))
SHARED_PHASES = ("interphase", "prometaphase", "metaphase", "anaphase", "apoptosis")


def measure() -> Iterator[Figure]:
    for shape, nuclei in FIELDS:
        frames = map(Specimen(shape=shape, nuclei=nuclei).frame, itertools.count())
        name = f"render {shape[1]} x {shape[0]} px with {nuclei} nuclei"
        yield Figure(name, 1e3 * median_seconds(frames.__next__), "ms")
    yield from recognised_shares()


def recognised_shares() -> Iterator[Figure]:
    """Single frames, with vignettes cut at the true places."""
    bundle = load_bundle()
    mix = dict.fromkeys(SHARED_PHASES, 0.2)
    specimen = Specimen(shape=(1600, 1600), nuclei=750, phase_mix=mix)
    cells = specimen.cells_at(0)
    planes = specimen.frame(0).planes
    probabilities = bundle.classify_at(planes, cells.x_px, cells.y_px, specimen.diameter_px)
    labels = np.array(bundle.classes)[probabilities.argmax(axis=1)]
    for phase in SHARED_PHASES:
        read_as = Counter(labels[cells.phase == phase].tolist())
        yield Figure(f"simulated {phase} classed as such", read_as[phase] / read_as.total())
