"""What a position's history says: how long phases last, and whether the imaging held up."""

from dataclasses import dataclass

import numpy as np

from cellcue.replay.output.history import History

BLEACHED_SHARE = 0.3
DRIFT_DIAMETERS = 2.0
_END_SHARE = 0.1


@dataclass(frozen=True)
class PhaseDuration:
    name: str
    count: int
    quartiles_s: tuple[float, float, float]


def phase_durations(history: History) -> list[PhaseDuration]:
    """Only stays seen from start to end count: a change of class or a division bounds each."""
    stays, times_s = history.stays(), np.array(history.times_s)
    starts_seen = (stays.track == np.append(0, stays.track[:-1])) | (
        history.mothers[stays.track] > 0
    )
    ends_seen = (stays.track == np.append(stays.track[1:], 0)) | np.isin(
        stays.track, history.mothers
    )
    whole = starts_seen & ends_seen & (stays.last + 1 < len(times_s))
    lengths_s = times_s[stays.last[whole] + 1] - times_s[stays.first[whole]]
    durations = []
    for label, name in enumerate(history.counts):
        if len(own_s := lengths_s[stays.label[whole] == label]):
            low, median, high = np.percentile(own_s, (25, 50, 75)).tolist()
            durations.append(PhaseDuration(name, len(own_s), (low, median, high)))
    return durations


def drift_px(history: History) -> np.ndarray:
    """`(2, frames)`: how far the field has moved in x and y since the first frame."""
    return np.cumsum(np.array(history.shifts_px), axis=1)


def imaging_warnings(history: History, diameter_px: float | None) -> list[str]:
    brightness = np.array(history.brightness)
    brightness = brightness[np.isfinite(brightness)]
    if not len(brightness) or diameter_px is None:
        return ["No nucleus was found. Check --channel, or give --diameter."]
    warnings = []
    if empty_count := len(history.brightness) - len(brightness):
        warnings.append(f"No nucleus was found in {empty_count} of {len(history.times_s)} frames.")
    end = max(1, round(_END_SHARE * len(brightness)))
    at_start, at_end = np.median(brightness[:end]), np.median(brightness[-end:])
    if at_end < (1 - BLEACHED_SHARE) * at_start:
        warnings.append(
            f"Bleaching: nuclei are {1 - at_end / at_start:.0%} dimmer at the end than at the "
            "start. Use less light, or check the focus."
        )
    farthest_px = np.hypot(*drift_px(history)).max()
    if farthest_px > DRIFT_DIAMETERS * diameter_px:
        warnings.append(
            f"Drift: the nuclei moved together by up to {farthest_px:.0f} px, which is "
            f"{farthest_px / diameter_px:.1f} diameters. Check the stage and the temperature."
        )
    return warnings
