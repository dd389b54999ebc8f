"""The ways in which a frame can be worse than the one before it.

Changes of energy are natural logarithms. Every tolerance widens as the field holds fewer things,
because one cell that divides changes all of a small picture.
"""

import numpy as np

from cellcue.compute.jit import brief_kernel
from cellcue.vision.quality.lines import has_new_seam, stops_short
from cellcue.vision.quality.look import WHITE_ENERGY, Look

BLANK = "blank"
DARK = "dark"
GLARE = "glare"
SATURATED = "saturated"
NOISY = "noisy"
HALF_READ = "half read"
TORN = "torn"
BLURRED = "blurred"
DOUBLED = "double exposure"
MOVED = "moved"

_MOST_WHITE_RATIO = 2.5
_MOST_WHITE_SIGMAS = 6.5
_LEAST_GAUSSIAN_BINNING = 4  # Under this, sparse photon counts have long tails.

# Each pair is a tolerance for a crowded field, and what is added for a field of one thing.
_GAIN = (1.85, 2.5)  # 2.5 times the light.
_LEVEL = (1.5, 3.0)  # In units of the picture's contrast.
_BLUR = (0.7, 2.5)
_GRAIN = (1.5, 1.0)
_CLIPPED_SHARE = (0.012, 0.12)
_CLIPPED_RATIO = 3


def is_blank(look: Look) -> bool:
    """Whether the frame shows nothing but white noise, at any scale."""
    coarsest_px = look.binning << (len(look.energy) - 1)
    is_flat = look.variance <= _MOST_WHITE_RATIO * look.grain / coarsest_px**2
    return is_flat and _is_white(look.energy, look.peaks, look.grain, look.binning)


def flaw_of(now: Look, past: Look, shift_px: tuple[float, float], things: float) -> str | None:
    """What is wrong with `now`, short of a double exposure, if `things` bright ones are in view."""

    def tolerance(pair: tuple[float, float]) -> float:
        return pair[0] + pair[1] / things

    gain, blur, contrast = _energy_changes(past.energy, now.energy)
    slack_px = 2 * now.sketch_binning
    rows = now.rows, past.rows, shift_px[1], slack_px
    columns = now.columns, past.columns, shift_px[0], slack_px
    if now.clipped_share > max(tolerance(_CLIPPED_SHARE), _CLIPPED_RATIO * past.clipped_share):
        return SATURATED
    if stops_short(*rows) or stops_short(*columns):
        return HALF_READ
    if has_new_seam(*rows) or has_new_seam(*columns):
        return TORN
    if blur > tolerance(_BLUR):
        return BLURRED
    rise = (now.mean - past.mean) / contrast
    if gain < -tolerance(_GAIN) or rise < -tolerance(_LEVEL):
        return DARK
    if gain > tolerance(_GAIN) or rise > tolerance(_LEVEL):
        return GLARE
    if now.grain > past.grain * np.exp(max(gain, 0) + tolerance(_GRAIN)):
        return NOISY
    return None


def sketch_gain(now: Look, past: Look) -> float:
    """The change of energy at the scale of the sketch."""
    return _log_ratio(now.sketch_energy, past.sketch_energy)


@brief_kernel
def _is_white(energy: np.ndarray, peaks: np.ndarray, grain: float, binning: int) -> bool:
    for level in range(len(energy)):
        side = binning << level
        if energy[level].mean() > _MOST_WHITE_RATIO * WHITE_ENERGY * grain / side**2:
            return False
        stands_out = peaks[level] > _MOST_WHITE_SIGMAS * np.sqrt(energy[level, 0])
        if stands_out and side >= _LEAST_GAUSSIAN_BINNING:
            return False
    return True


@brief_kernel
def _log_ratio(now: float, past: float) -> float:
    return np.log((now + 1e-300) / (past + 1e-300))


@brief_kernel
def _energy_changes(past: np.ndarray, now: np.ndarray) -> tuple[float, float, float]:
    """The change of the coarse levels, the most that a finer one fell beyond it, and the contrast.

    Less light lowers all levels alike, down to the noise. Blur lowers the fine ones first.
    """
    coarser, gain, blur, contrast = -np.inf, -np.inf, 0.0, 1e-300
    for level in range(len(past) - 1, -1, -1):
        change = _log_ratio(now[level].sum(), past[level].sum())
        if level < len(past) - 1:
            for direction in range(past.shape[1]):
                fall = min(coarser, 0.0) - _log_ratio(now[level, direction], past[level, direction])
                blur = max(blur, fall)
        coarser = max(coarser, change)
        if past[level].mean() > contrast:
            gain, contrast = change, past[level].mean()
    return gain, blur, np.sqrt(contrast)
