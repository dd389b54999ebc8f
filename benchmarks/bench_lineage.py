"""The cell cycle in `divisions.csv`, against the lineage file of hela/02."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from benchmarks.figures import Figure, data_folder
from benchmarks.movies import HELA_INTERVAL_S
from cellcue.replay import replay_tables
from cellcue.scoring.ctc import ChallengeTruth, Track


def true_cycles_h(tracks: list[Track]) -> list[float]:
    """From a division to the next, of the cells that were born of one and end in one."""
    children = Counter(track.parent for track in tracks if track.parent)
    onset = {track.parent: track.first_seq for track in tracks if children[track.parent] > 1}
    whole = (track for track in tracks if track.parent in onset and track.label in onset)
    return [(onset[t.label] - onset[t.parent]) * HELA_INTERVAL_S / 3600 for t in whole]


def measure() -> Iterator[Figure]:
    folder = data_folder() / "movies/hela"
    true_h = true_cycles_h(ChallengeTruth(folder / "02_GT").tracks)
    divisions = replay_tables(folder / "02", interval_s=HELA_INTERVAL_S).divisions
    found_h = divisions["cycle_s"].dropna() / 3600
    yield Figure(f"hela/02: median of {len(true_h)} true cycles", np.median(true_h), "h")
    yield Figure(
        f"hela/02: median of {len(found_h)} cycles in divisions.csv", found_h.median(), "h"
    )
    error = abs(found_h.median() / np.median(true_h) - 1)
    yield Figure("hela/02: error of the median cycle", 100 * error, "%", at_most=5)
