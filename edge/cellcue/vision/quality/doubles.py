"""Three signs of a double exposure, in which every cell looks as if it had divided."""

import cv2
import numpy as np

from cellcue.vision.quality.matching import Correlations

_ECHO = 0.15
_ECHO_OF_ONE_THING = 1.5
_STILL_ECHO_SHARE = 0.55
_COPY_WEIGHT = 0.25
_COPY_GAIN = 0.12
_COPY_FIT, _COPY_FIT_OF_ONE_THING, _MOST_COPY_FIT = 0.65, 0.7, 0.88
_LEAST_SPREAD = 0.1
_GRAIN_SIDE_PX = 128
_GRAIN_LAG_PX = 3
_GRAIN_ECHO = 0.12
_GRAIN_SIGMAS = 9.0
_GRAIN_LEAD = 2.0


def has_echo(now: np.ndarray, past: np.ndarray, things: float, is_still: bool = False) -> bool:
    """Whether, of two autocorrelations, `now` repeats itself at a shift where `past` did not.

    Cells that divide together do so in all directions, and leave no such peak. If the cells are
    otherwise still, a faint one suffices.
    """
    least = _ECHO + _ECHO_OF_ONE_THING / np.sqrt(things)
    return bool((now - past).max() > least * (_STILL_ECHO_SHARE if is_still else 1))


def is_two_copies(correlations: Correlations, things: float) -> bool:
    """Whether the frame is the last one, in its place, plus a shifted copy.

    This tells a double exposure of one cell from its division, in which both halves move.
    """
    shifted, own = correlations.across, correlations.within_before
    in_place = shifted[correlations.middle]
    spread = np.maximum(1 - own**2, _LEAST_SPREAD)
    first, second = (in_place - own * shifted) / spread, (shifted - own * in_place) / spread
    fit = np.where(np.minimum(first, second) > _COPY_WEIGHT, first * in_place + second * shifted, 0)
    least_fit = min(_COPY_FIT + _COPY_FIT_OF_ONE_THING / np.sqrt(things), _MOST_COPY_FIT)
    return bool(fit.max() > max(least_fit, shifted.max() ** 2 + _COPY_GAIN))


def repeats_its_grain(plane: np.ndarray) -> bool:
    """Whether the finest texture in the middle of `plane` occurs twice, as no sisters' does."""
    top, left = (max(side - _GRAIN_SIDE_PX, 0) // 2 for side in plane.shape)
    middle = plane[top : top + _GRAIN_SIDE_PX, left : left + _GRAIN_SIDE_PX].astype(np.float32)
    grain = np.sign(cv2.Laplacian(middle, -1))
    grain -= cv2.blur(grain, (5, 5))
    maps = Correlations(grain, grain)
    echoes = maps.within_after
    _take_peak(echoes)  # At no shift.
    echo, _, rival = (_take_peak(echoes) for _ in range(3))  # Each peak has a mirror image.
    chance = _GRAIN_SIGMAS / np.sqrt(max(int(np.count_nonzero(grain)), 1))
    # A regular pattern, as of compressed blocks, repeats at many shifts.
    return echo > max(_GRAIN_ECHO, chance, _GRAIN_LEAD * rival)


def _take_peak(echoes: np.ndarray) -> float:
    """Return the highest value, and clear its surroundings."""
    at = np.unravel_index(echoes.argmax(), echoes.shape)
    peak = float(echoes[at])
    echoes[tuple(slice(max(k - _GRAIN_LAG_PX, 0), k + _GRAIN_LAG_PX + 1) for k in at)] = 0
    return peak
