"""What a position's history says about whether the imaging held up."""

from collections.abc import Mapping, Sequence

import numpy as np

from cellcue.core.wording import counted
from cellcue.replay.output.history import History
from cellcue.replay.recording import frame_list

BLEACHED_SHARE = 0.3
DRIFT_DIAMETERS = 2.0
_END_SHARE = 0.1


def drift_px(history: History) -> np.ndarray:
    """`(2, frames)`: how far the field has moved in x and y since the first frame."""
    return np.cumsum(np.array(history.shifts_px), axis=1)


def imaging_warnings(history: History, diameter_px: float | None) -> list[str]:
    brightness = np.array(history.brightness)
    brightness = brightness[np.isfinite(brightness)]
    if not len(brightness):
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
    if diameter_px and farthest_px > DRIFT_DIAMETERS * diameter_px:
        warnings.append(
            f"Drift: the nuclei moved together by up to {farthest_px:.0f} px, which is "
            f"{farthest_px / diameter_px:.1f} diameters. Check the stage and the temperature."
        )
    return warnings


def flaw_warnings(seqs_by_flaw: Mapping[str, Sequence[int]]) -> list[str]:
    return [
        f"Not trusted ({flaw}): {counted(len(seqs), 'frame')} ({frame_list(seqs)})."
        for flaw, seqs in seqs_by_flaw.items()
    ]
