"""What each marker looks like at one moment, as the blobs and spots that `paint` draws."""

from typing import NamedTuple

import numpy as np

from cellcue.sim import cycle
from cellcue.sim.chromosomes import chromosome_spots, condensation
from cellcue.sim.cycle import MINUTE_S, ramp

_FRAGMENTS = 6
_PYKNOTIC_RADIUS_UM = 3.3
_FRAGMENT_REACH_UM = 7.5
_SPINDLE_SEMI_AXES_UM = (6.5, 4.0)
_SPINDLE_SHARE = 0.4


class Shapes(NamedTuple):
    """Lengths are in micrometres, and a typical nucleus gives off a light of 1.

    A row of `blobs` is (x, y, long semi-axis, short semi-axis, angle, light) and a cell's `look`.
    A row of `spots` is (x, y, sigma, light).
    """

    blobs: np.ndarray
    spots: np.ndarray


def chromatin_shapes(cells: np.ndarray, place_um: np.ndarray, time_s: float) -> Shapes:
    light = cells["expression"] * cycle.chromatin(cells, time_s)
    condensed = condensation(cells, time_s)
    semi_axes_um = cycle.semi_axes_um(cells, time_s)
    nuclei = _blobs(cells, place_um, semi_axes_um, light * (1 - condensed), time_s)
    dying = cells["dies"] & (time_s >= cells["fate_s"])
    blobs = nuclei[~dying & (condensed < 1)]
    if dying.any():
        blobs = np.vstack([blobs, _fragments(nuclei[dying], time_s - cells["fate_s"][dying])])
    spots = np.empty((0, 4))
    if (mitotic := condensed > 0).any():
        spot_light = (light * condensed)[mitotic]
        spots = chromosome_spots(cells[mitotic], place_um[mitotic], spot_light, time_s)
    return Shapes(blobs, spots)


def tubulin_shapes(cells: np.ndarray, place_um: np.ndarray, time_s: float) -> Shapes:
    """A wide, dim cytoplasm that rounds up in mitosis and lends its tubulin to the spindle."""
    age_s = time_s - cells["born_s"]
    flat = ramp(age_s, 0, 2 * cycle.TELOPHASE_END_S) - cycle.rounding(cells, time_s)
    # Two sisters share their mother's ball until the furrow has cut it in two.
    cleaved = ramp(age_s, 0, cycle.ANAPHASE_S) * (age_s < 2 * cycle.TELOPHASE_END_S)
    ball_um = (cycle.ROUNDED_CELL_RADIUS_UM * 0.5 ** (cleaved / 3))[:, None]
    cytoplasm_um = ball_um + flat[:, None] * (1.9 * cycle.semi_axes_um(cells, time_s) - ball_um)
    dying = cells["dies"] * ramp(time_s - cells["fate_s"], 0, 60 * MINUTE_S)
    light = cycle.chromatin(cells, time_s) * (1 - dying)
    forming = ramp(time_s - cells["prometaphase_s"], 0, cycle.PROMETAPHASE_S)
    in_spindle = _SPINDLE_SHARE * (forming + 1 - ramp(age_s, 0, 2 * cycle.ANAPHASE_S))
    spindle_um = np.broadcast_to(_SPINDLE_SEMI_AXES_UM, place_um.shape)
    cytoplasm = _blobs(cells, place_um, cytoplasm_um, light * (1 - in_spindle), time_s)
    spindles = _blobs(cells, place_um, spindle_um, light * in_spindle, time_s)
    spindles[age_s < cycle.TELOPHASE_END_S, 4] -= np.pi / 2  # Still the mother's spindle.
    return Shapes(np.vstack([cytoplasm, spindles[in_spindle > 0]]), np.empty((0, 4)))


def _blobs(
    cells: np.ndarray,
    place_um: np.ndarray,
    semi_axes_um: np.ndarray,
    light: np.ndarray,
    time_s: float,
) -> np.ndarray:
    angle = cycle.angle(cells, time_s)
    return np.column_stack([place_um, semi_axes_um, angle, light, cells["look"]])


def _fragments(nuclei: np.ndarray, dying_s: np.ndarray) -> np.ndarray:
    """A dying nucleus shrinks to a bright ball, breaks into unequal pieces, and fades."""
    shrunk = ramp(dying_s, 0, 25 * MINUTE_S)[:, None]
    broken = ramp(dying_s, 25 * MINUTE_S, 70 * MINUTE_S)[:, None]
    left = 1 - ramp(dying_s, 30 * MINUTE_S, cycle.DYING_S)[:, None]
    look = nuclei[:, -_FRAGMENTS:]
    share = (0.15 + look) ** 3 * 0.6 ** np.arange(_FRAGMENTS)
    share /= share.sum(axis=1, keepdims=True)
    bearing = 2 * np.pi * (np.arange(_FRAGMENTS) * 0.382 + 0.2 * look[:, ::-1] + look[:, :1])
    reach_um = broken * _FRAGMENT_REACH_UM * (1 - share) ** 2 * (0.6 + 0.4 * look[:, ::-1])
    radius_um = _PYKNOTIC_RADIUS_UM * share ** (0.42 * broken)

    pieces = np.repeat(nuclei[:, None], _FRAGMENTS, axis=1)
    pieces[..., 0] += reach_um * np.cos(bearing)
    pieces[..., 1] += reach_um * np.sin(bearing)
    pieces[..., 2:4] += shrunk[..., None] * (radius_um[..., None] - pieces[..., 2:4])
    pieces[..., 5] *= share * left
    return pieces.reshape(-1, nuclei.shape[1])
