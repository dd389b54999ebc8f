"""How well a track explains nuclei of the next frame: as itself, or in two pieces.

Each score is a log-odds against "one vanished and others appeared".
"""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.tracking.records import distance, mass_change, variance_along

# Each explanation has odds for a perfect fit, and the spreads that it tolerates in log ratios.
_STEADY_ODDS, _STEADY_MASS, _STEADY_AREA = 14.0, 0.06, 0.12
# A cell that rounds up or spreads out again changes faster in every way.
_CHANGING_ODDS, _CHANGING_MASS, _CHANGING_AREA = 8.0, 0.25, 0.6
_CHANGING_STEP = 3.0
_SLIP_ODDS, _SLIP_MASS, _SLIP_STRETCH = 13.0, 0.1, 0.25
_SLIP_STEP = 1.5
_KNOWN_SLIP_ODDS = 3.0  # The two were seen apart before.
_FRAGMENTS_ODDS, _FRAGMENTS_MASS = 10.5, 0.15
_DIVIDING_ODDS = 6.0
_EDGE_SLACK = 4.0  # What the edge of the field cuts off is unknown.


@kernel
def _misfit(deviation: float, spread: float) -> float:
    return 1 + (deviation / (2 * spread)) ** 2


@kernel
def _surprise(misfits: float) -> float:
    """The negative log of heavy-tailed (Student) densities, from the product of their misfits."""
    return 2.5 * np.log(misfits)


@kernel
def _stretch(one: np.void, a: np.void, b: np.void, both: np.void) -> float:
    """The log ratio of the variance of `both` to that of `one`, on the line from `a` to `b`."""
    apart = distance(a, b)
    x, y = ((a["x"] - b["x"]) / apart, (a["y"] - b["y"]) / apart) if apart else (1.0, 0.0)
    return np.log(variance_along(both, x, y) / variance_along(one, x, y))


@kernel
def same_nucleus(track: np.void, seen: np.void, step: float) -> float:
    moved = distance(track, seen)
    slack = _EDGE_SLACK if track["on_edge"] or seen["on_edge"] else 1.0
    mass = np.log(seen["mass"] / track["mass"]) / slack
    area = np.log(seen["area"] / track["area"]) / slack
    steady = _misfit(moved, step) * _misfit(mass, _STEADY_MASS) * _misfit(area, _STEADY_AREA)
    changing = _misfit(moved, _CHANGING_STEP * step) * _misfit(mass, _CHANGING_MASS)
    changing *= _misfit(area, _CHANGING_AREA)
    return max(_STEADY_ODDS - _surprise(steady), _CHANGING_ODDS - _surprise(changing))


@kernel
def same_chromatin(one: np.void, a: np.void, b: np.void, both: np.void, step: float) -> float:
    """One frame's object is the other's `a` and `b`, united in `both`, and nothing has moved."""
    misfits = _misfit(distance(one, both), _SLIP_STEP * step)
    misfits *= _misfit(_stretch(one, a, b, both), _SLIP_STRETCH)
    misfits *= _misfit(np.log(both["area"] / one["area"]), _CHANGING_AREA)
    misfits *= _misfit(np.log(both["mass"] / one["mass"]), _SLIP_MASS)
    return _SLIP_ODDS + _KNOWN_SLIP_ODDS * (one["absorbed_id"] > 0) - _surprise(misfits)


@kernel
def came_apart(whole: np.void, a: np.void, b: np.void, both: np.void, step: float) -> float:
    """`whole` is now `a` and `b`: by a slip of the segmentation, a division or its death."""
    misfits = _misfit(distance(whole, both), _CHANGING_STEP * step)
    misfits *= _misfit(mass_change(whole, both["mass"]), _FRAGMENTS_MASS)
    odds = _FRAGMENTS_ODDS + _DIVIDING_ODDS * whole["dividing"] - _surprise(misfits)
    return np.logaddexp(same_chromatin(whole, a, b, both, step), odds)
