"""The confidence in a division: the network's log-odds, plus what the tracks add to them.

Each weight is a pair, for frames half a minute apart and for slow ones. They were chosen on the
real movies, with the network fixed.
"""

import numpy as np

from cellcue.compute.jit import brief_kernel
from cellcue.events import patches as net

# Onsets are rarer among the places that are looked at than in the network's training.
_PRIOR = (-0.3, -0.7)
# Sisters that parted a frame ago, unrecognised, still count, unless both are older than that.
_LATE, _SLIPPED = (-0.8, 0.0), (0.0, -1.7)
# A plate of single chromosomes is often cut and joined again between fast frames.
_SPLIT, _WAS_TWO, _STRANGER = (0.0, 1.3), (0.0, -3.0), (-1.4, -1.8)
_ON_EDGE, _FAINT, _YOUNG = (-0.6, -2.1), (-2.5, 0.0), (-5.0, -5.0)
_SPECKS = (-4.0, -4.0)
# Debris that has floated over a nucleus leaves it again as if it were a sister.
_FULL_GROWN, _HARDLY_MITOTIC = (0.0, -2.0), 0.1
# Sisters share the chromatin; the pieces of a dying nucleus do not.
_IMBALANCE, _FAIR_IMBALANCE = (-5.5, -5.5), np.log(3)
# The classifier only tips the balance, and not at fast rates, where it would misread embryos.
_MITOTIC, _DYING = (0.0, 1.9), (0.0, -0.5)
# Between slow frames a plate can turn over, so sisters must be plainly apart.
_ONE_OBJECT, _A_DIAMETER_CLOSER, _PLAINLY_APART = (0.0, -2.0), (0.0, -2.2), 0.8
# A plate that had held its shape counts for each jitter by which it thickens, within limits.
_NO_PLATE, _A_JITTER = (-2.2, 0.0), (1.4, -1.4)
_LEAST_JITTERS, _NEUTRAL_JITTERS, _MOST_JITTERS = 1.2, 1.8, 4.2


@brief_kernel
def weigh_evidence(
    answers: np.ndarray, families: np.ndarray, slowness: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each answer and its `FAMILY`: the probability of a division, and whether it is late."""

    def weight(pair: tuple[float, float]) -> float:
        return pair[0] + slowness * (pair[1] - pair[0])

    confidences, are_late = np.empty(len(families)), np.empty(len(families), np.bool_)
    for row, family in enumerate(families):
        answer = answers[row]
        now = answer[net.ONSET] + weight(_SPLIT) * family["split"]
        now += weight(_WAS_TWO) * family["was_two"]
        late = answer[net.LATE] + weight(_LATE) + weight(_STRANGER) * family["strangers"]
        # One object that was a plate two frames ago has slipped out of mitosis.
        late += weight(_SLIPPED) * (family["first"] == family["second"])
        odds = max(now, late) + weight(_PRIOR) + weight(_STRANGER) * family["strangers"]
        odds += weight(_ON_EDGE) * family["on_edge"] + weight(_FAINT) * family["is_faint"]
        odds += weight(_YOUNG) * family["is_young"]
        odds += weight(_MITOTIC) * family["mitotic"] + weight(_DYING) * family["dying"]
        unfair = min(max(family["imbalance"] - _FAIR_IMBALANCE, 0.0), 1.0)
        odds += weight(_IMBALANCE) * unfair * max(family["split"], 1.0 * (late > now))
        odds += weight(_SPECKS) * family["are_specks"]
        if family["are_full_grown"] and family["mitotic"] < _HARDLY_MITOTIC:
            odds += weight(_FULL_GROWN)
        apart = np.hypot(answer[net.AXIS_COS], answer[net.AXIS_SIN])
        odds += weight(_A_DIAMETER_CLOSER) * max(_PLAINLY_APART - apart, 0.0)
        if family["first"] == family["second"]:
            odds += weight(_ONE_OBJECT)
            if family["on_edge"] or not family["was_plate"]:
                odds += weight(_NO_PLATE)
            else:
                jitters = min(max(family["thickening"], _LEAST_JITTERS), _MOST_JITTERS)
                odds += max(weight(_A_JITTER), 0.0) * (jitters - _NEUTRAL_JITTERS)
        confidences[row], are_late[row] = 1 / (1 + np.exp(-odds)), late > now
    return confidences, are_late
