"""Follow-ups on the simulated Micro-Manager microscope: 4 positions, all 8 camera orientations."""

import statistics
from collections.abc import Iterator

from benchmarks.figures import Figure
from cellcue.demo.micromanager import LEAST_CENTRED_SHARE, TOLERANCE_UM, run_closed_loop
from cellcue.demo.micromanager_devices import ORIENTATIONS


def measure() -> Iterator[Figure]:
    target, off_centre_um, centred = 100 * LEAST_CENTRED_SHARE, [], 0
    for orientation in ORIENTATIONS:
        result = run_closed_loop(orientation, seed=100 + orientation)
        count = len(result.off_centre_um)
        name = f"orientation {orientation}: {count} follow-ups, within {TOLERANCE_UM:g} um"
        yield Figure(name, 100 * result.centred / max(count, 1), "%", at_least=target)
        off_centre_um += result.off_centre_um
        centred += result.centred
    name = f"all {len(off_centre_um)} follow-ups (simulated), within {TOLERANCE_UM:g} um"
    yield Figure(name, 100 * centred / len(off_centre_um), "%", at_least=target)
    yield Figure("distance from the centre (median)", statistics.median(off_centre_um), "um")
