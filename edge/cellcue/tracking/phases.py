"""A causal filter of class probabilities along each track, so that labels do not flicker."""

import numpy as np

from cellcue.compute.jit import brief_kernel, kernel
from cellcue.tracking.lineage import is_newborn, just_divided

_TYPICAL_STAY_S = 1200.0
# The classifier repeats its mistakes in frames this close, so together they count as one.
_INDEPENDENT_S = 45.0
_LEAST_PROBABILITY = 0.005
_NEWBORN_SHARE = 0.01


@brief_kernel
def given_lineage(
    probabilities: np.ndarray, tracks: np.ndarray, before_anaphase: np.ndarray
) -> np.ndarray:
    """A daughter, or sisters that are still one object, can look like a plate, but are none."""
    informed = probabilities.copy()
    for row, track in enumerate(tracks):
        if is_newborn(track) or just_divided(track):
            total = 0.0
            for label in range(len(before_anaphase)):
                informed[row, label] *= _NEWBORN_SHARE if before_anaphase[label] else 1
                total += informed[row, label]
            for label in range(len(before_anaphase)):
                informed[row, label] /= total
    return informed


@kernel
def filter_phases(
    beliefs: np.ndarray,
    believed_s: np.ndarray,
    sources: np.ndarray,
    probabilities: np.ndarray,
    time_s: float,
) -> np.ndarray:
    """One forward step of a hidden Markov model in which any class may follow any other.

    Row `k` of the `(N, K)` `probabilities` continues row `sources[k]` of `beliefs`, if any.
    """
    filtered = probabilities.copy()
    class_count = probabilities.shape[1]
    for row, source in enumerate(sources):
        if source < 0:
            continue
        elapsed_s = abs(time_s - believed_s[source])
        stays = np.exp(-elapsed_s / _TYPICAL_STAY_S)
        weight = elapsed_s / _INDEPENDENT_S
        total, switches = 0.0, (1 - stays) / class_count
        for label in range(class_count):
            likelihood = probabilities[row, label] + _LEAST_PROBABILITY
            if weight < 1:
                likelihood **= weight
            prior = stays * beliefs[source, label] + switches
            filtered[row, label] = prior * likelihood
            total += filtered[row, label]
        for label in range(class_count):
            filtered[row, label] *= 1 / total
    return filtered
