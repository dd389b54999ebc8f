"""The confidence in a division: the network's log-odds, plus what the tracks add to them.

The weights were chosen on the real movies, with the network fixed.
"""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.events import patches as net

# Onsets are rarer among the places that are looked at than among the network's lessons.
_FAST_PRIOR, _SLOW_PRIOR = -0.3, -0.9
_SPLIT, _STRANGER, _WAS_TWO, _ON_EDGE = 1.3, -1.4, -2.2, -0.6
# The classifier only tips the balance, and not at fast rates, where it misreads embryos.
_MITOTIC, _DYING = 1.2, -1.3
# Sisters that parted a frame ago, unrecognised, still count.
_LATE = -0.8
# Between slow frames a plate can turn over, so one object is weak evidence there. Between fast
# ones, a plate that had held its shape counts for each jitter by which it thickens, within limits.
_ONE_OBJECT, _NO_PLATE = -1.8, -2.2
_A_JITTER, _LEAST_JITTERS, _MOST_JITTERS = 1.4, 1.8, 4.2


@kernel
def weigh_evidence(answers: np.ndarray, families: np.ndarray, slowness: float) -> np.ndarray:
    """The probability of a division for each of the network's answers and its `FAMILY`."""
    confidences = np.empty(len(families))
    for row, family in enumerate(families):
        now = answers[row, net.ONSET] + _SPLIT * family["split"] + _WAS_TWO * family["was_two"]
        odds = max(now, answers[row, net.LATE] + _LATE) + _STRANGER * family["strangers"]
        odds += _FAST_PRIOR + slowness * (_SLOW_PRIOR - _FAST_PRIOR) + _ON_EDGE * family["on_edge"]
        odds += slowness * (_MITOTIC * family["mitotic"] + _DYING * family["dying"])
        if family["first"] == family["second"]:
            jitters = min(max(family["thickening"], _LEAST_JITTERS), _MOST_JITTERS)
            sudden = _A_JITTER * (jitters - _LEAST_JITTERS)
            if family["on_edge"] or not family["was_plate"]:
                sudden = _NO_PLATE
            odds += slowness * _ONE_OBJECT + max(1 - 2 * slowness, 0.0) * sudden
        confidences[row] = 1 / (1 + np.exp(-odds))
    return confidences
