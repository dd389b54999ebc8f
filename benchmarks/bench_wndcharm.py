"""The WND-CHARM groups beside charmfeatures: speed on one core, and agreement, on real crops."""

import statistics
import time
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.charm_reference import (
    agreement,
    charm_extractor,
    mitocheck_vignettes,
    movie_vignettes,
)
from benchmarks.figures import Figure, data_folder, median_seconds
from cellcue.features import PAPER_GROUPS, WNDCHARM_GROUPS, extract

ROUNDS = 4
# Name, groups, vignettes of each kind, least speed-up.
SETS = (("12 groups", PAPER_GROUPS, 240, 20), ("38 groups", WNDCHARM_GROUPS, 48, 40))


def measure() -> Iterator[Figure]:
    data = data_folder()
    for name, groups, count, speed_up in SETS:
        kinds = {
            "8-bit 64 px": mitocheck_vignettes(data, count),
            "8-bit 71 px": movie_vignettes(data, count, (71, 71), bits=8),
            "16-bit 64 px": movie_vignettes(data, count, (64, 64)),
            "16-bit 71 px": movie_vignettes(data, count, (71, 71)),
            "16-bit 80 x 48 px": movie_vignettes(data, count, (48, 80)),
        }
        for kind, vignettes in kinds.items():
            yield from _compare(f"{name}, {kind}", vignettes, groups, speed_up)


def _compare(
    name: str, vignettes: np.ndarray, groups: tuple[str, ...], speed_up: float
) -> Iterator[Figure]:
    """The two take turns, so that a change in the machine's load meets both."""
    peer = charm_extractor(groups)
    expected, peer_us, our_us = [], [], []
    for batch in np.array_split(vignettes, ROUNDS):
        start_s = time.process_time()
        expected.append(peer(batch))
        peer_us.append((time.process_time() - start_s) * 1e6 / len(batch))
        ours = partial(extract, batch, groups, threads=1)
        our_us.append(median_seconds(ours, 3, time.process_time) * 1e6 / len(batch))
    agreeing = agreement(extract(vignettes, groups), np.vstack(expected), groups)
    theirs, mine = statistics.mean(peer_us), statistics.mean(our_us)
    yield Figure(f"{name}: charmfeatures", theirs, "us/cell")
    yield Figure(f"{name}: cellcue", mine, "us/cell")
    yield Figure(f"{name}: speed-up", theirs / mine, "x", at_least=speed_up)
    yield Figure(f"{name}: values that differ", 100 * (1 - agreeing.mean()), "%", at_most=0.1)
