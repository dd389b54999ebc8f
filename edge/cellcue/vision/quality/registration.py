"""How far the field moved between two frames, from their sketches and from the stage."""

from typing import NamedTuple

import numpy as np

from cellcue.calibration.shift import vertex
from cellcue.calibration.stage import StageCalibration
from cellcue.core.frame import Frame
from cellcue.vision.quality.look import Look
from cellcue.vision.quality.matching import Correlations

Pair = tuple[float, float]

_LEAST_OVERLAP = 0.15  # Of a sketch's energy.
_LEAST_GAIN = 0.15  # In correlation, over no shift at all.
_COPY_CORRELATION = 0.85
_GUIDED_CORRELATION = 0.75
_LENGTH_PENALTY = 0.2  # For a shift by a whole side.
_STAGE_BONUS = 0.25
_BACKLASH_UM = 5.0
_BACKLASH_PX = 12.0
_STAGE_ERROR_SHARE = 0.1
_LEAST_MOVE_UM = 0.5


class StageMove(NamedTuple):
    """What the stage's report says of the field's shift: all of it, its length, or neither."""

    shift_px: Pair | None
    length_px: float | None
    error_px: float


class Match(NamedTuple):
    """The best shift, the correlation where the frames then overlap, and whether to believe it."""

    shift_px: Pair
    correlation: float
    is_sure: bool


def stage_move(
    before_um: Pair | None, frame: Frame, calibration: StageCalibration | None
) -> StageMove | None:
    """The move of the stage from `before_um` to `frame`, or None if none is reported."""
    if before_um is None or frame.stage_um is None or before_um == frame.stage_um:
        return None
    move_um = np.subtract(frame.stage_um, before_um)
    if not _LEAST_MOVE_UM <= np.hypot(*move_um) < np.inf:
        return None
    corners_px = (0, 0), (1, 0), (0, 1)
    if calibration and calibration.to_stage_um(0, 0, frame):
        origin, *others = np.array([calibration.to_stage_um(*at, frame) for at in corners_px])
        x, y = -np.linalg.lstsq((others - origin).T, move_um)[0]
        shift_px, length_px = (float(x), float(y)), float(np.hypot(x, y))
    elif frame.pixel_size_um:
        shift_px, length_px = None, float(np.hypot(*move_um)) / frame.pixel_size_um
    else:
        return StageMove(None, None, _BACKLASH_PX)
    backlash_px = _BACKLASH_UM * length_px / float(np.hypot(*move_um))
    return StageMove(shift_px, length_px, backlash_px + _STAGE_ERROR_SHARE * length_px)


def register(past: Look, now: Look, correlations: Correlations, move: StageMove | None) -> Match:
    """Find the shift of `now`. The stage guides the search, but a clear picture overrules it."""
    before, after = correlations.shares
    overlap = np.minimum(before, after)
    across, middle, binning = correlations.across, correlations.middle, now.sketch_binning
    correlation = across / np.sqrt(np.maximum(before * after, _LEAST_OVERLAP**2))
    # A small overlap can match by chance: one nucleus looks much like another.
    scores = correlation * np.sqrt(np.sqrt(np.abs(overlap)))
    expected = _expected(move, middle, binning)
    # In a regular pattern many shifts match, and the shortest is the likeliest.
    down, along = (np.abs(np.linspace(-1, 1, side, dtype=np.float32)) for side in scores.shape)
    scores -= np.where(expected, 0, np.float32(_LENGTH_PENALTY) * np.add.outer(down, along))
    scores = np.where(overlap < _LEAST_OVERLAP, -1, scores + np.float32(_STAGE_BONUS) * expected)
    at = row, column = np.unravel_index(scores.argmax(), scores.shape)
    x = column - middle[1] + vertex(correlation[row, max(column - 1, 0) : column + 2])
    y = row - middle[0] + vertex(correlation[max(row - 1, 0) : row + 2, column])

    best, things = float(correlation[at]), min(past.things, now.things)
    is_clear = (
        best * np.sqrt(abs(overlap[at]) * things) > _chance(things)
        or across[at] > _COPY_CORRELATION
    )
    if move and expected[at]:
        is_sure = is_clear or best > _GUIDED_CORRELATION
    else:
        is_sure = is_clear and (move is not None or best > across[middle] + _LEAST_GAIN)
    shift_px = binning * float(x), binning * float(y)
    return Match(shift_px, best, bool(is_sure))


def _chance(things: float) -> float:
    """The most that unrelated fields reach, in correlation times the root of the things shared."""
    return 2.3 + 0.12 * np.sqrt(things)


def _expected(move: StageMove | None, middle: tuple[int, int], binning: int) -> np.ndarray:
    """Which shifts agree with the stage."""
    y_px, x_px = binning * np.mgrid[-middle[0] : middle[0] + 1, -middle[1] : middle[1] + 1]
    if move is None or move.length_px is None:
        return np.full(y_px.shape, move is not None)
    if move.shift_px is None:
        miss_px = np.abs(np.hypot(x_px, y_px) - move.length_px)
    else:
        miss_px = np.hypot(x_px - move.shift_px[0], y_px - move.shift_px[1])
    return miss_px <= move.error_px + binning
