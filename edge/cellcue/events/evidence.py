"""How well a track explains nuclei of the next frame: as itself, as two sisters, or as a slip of
the segmentation. Each score is a log-odds against "one vanished and others appeared".
"""

import numpy as np

from cellcue.events.records import variance_along
from cellcue.jit import kernel

_STEADY_ODDS = 14.0
_STEADY_MASS = 0.06  # Spreads of log ratios, here and below.
_STEADY_AREA = 0.12
# A cell that rounds up or spreads out again changes faster in every way.
_CHANGING_ODDS = 7.5
_CHANGING_MASS = 0.25
_CHANGING_AREA = 0.6
_CHANGING_STEP = 3.0

_SLIP_ODDS = 13.0
_SLIP_MASS = 0.1
_SLIP_SPREAD = 0.25
_KNOWN_SLIP_ODDS = 3.0

_DIVISION_ODDS = 12.5
_SISTER_MASS = 0.25
_SISTER_AREA = 0.4
_SISTER_NEAREST = 0.85
_CLOSE_ODDS = 10.0
_LEAST_STRETCH = 0.7
_UNMOVED_ODDS = 4.0
_FLAT_ODDS = 4.5
_FLAT_LEAST = 0.2
_FLAT_MOST = 0.6
_SISTER_FARTHEST = 1.6
_SISTER_FARTHEST_SPREAD = 0.25
_CONDENSED_ODDS = 4.0
_CONDENSED_LEAST = 0.25
_CONDENSED_MOST = 0.6
_MITOTIC_MOTHER_ODDS = 1.5
_MITOTIC_SISTER_ODDS = 1.5
_DYING_ODDS = 3.0
_EDGE_ODDS = 3.0


@kernel
def _surprise(deviation: float, spread: float) -> float:
    """The negative log of a heavy-tailed (Student) density, 0 at its peak."""
    return 2.5 * np.log1p((deviation / spread) ** 2 / 4)


@kernel
def _distance(a: np.void, b: np.void) -> float:
    return np.sqrt((a["x"] - b["x"]) ** 2 + (a["y"] - b["y"]) ** 2)


@kernel
def _direction(a: np.void, b: np.void) -> tuple[float, float]:
    apart = _distance(a, b)
    return ((a["x"] - b["x"]) / apart, (a["y"] - b["y"]) / apart) if apart else (1.0, 0.0)


@kernel
def _stretch(one: np.void, a: np.void, b: np.void, both: np.void) -> float:
    """The log ratio of the variance of `both` to that of `one`, on the line from `a` to `b`."""
    x, y = _direction(a, b)
    return np.log(variance_along(both, x, y) / variance_along(one, x, y))


@kernel
def _flatness(a: np.void, b: np.void) -> float:
    """The log aspect ratio by which `a` and `b` face each other with their long sides."""
    x, y = _direction(a, b)
    across = variance_along(a, -y, x) * variance_along(b, -y, x)
    return np.log(across / (variance_along(a, x, y) * variance_along(b, x, y))) / 4


@kernel
def same_nucleus(track: np.void, seen: np.void, step: float) -> float:
    distance = _distance(track, seen)
    # What the edge of the field cuts off is unknown.
    slack = 4.0 if track["on_edge"] or seen["on_edge"] else 1.0
    mass = np.log(seen["mass"] / track["mass"]) / slack
    area = np.log(seen["area"] / track["area"]) / slack
    steady = _STEADY_ODDS - _surprise(distance, step)
    steady -= _surprise(mass, _STEADY_MASS) + _surprise(area, _STEADY_AREA)
    changing = _CHANGING_ODDS - _surprise(distance, _CHANGING_STEP * step)
    changing -= _surprise(mass, _CHANGING_MASS) + _surprise(area, _CHANGING_AREA)
    return max(steady, changing)


@kernel
def same_chromatin(one: np.void, a: np.void, b: np.void, both: np.void, step: float) -> float:
    """One frame's object is the other's `a` and `b`, united in `both`, and nothing has moved."""
    stretch = _stretch(one, a, b, both)
    odds = _SLIP_ODDS + _KNOWN_SLIP_ODDS * (one["absorbed_id"] > 0)
    odds -= _surprise(_distance(one, both), 1.5 * step) + _surprise(stretch, _SLIP_SPREAD)
    odds -= _surprise(np.log(both["area"] / one["area"]), _CHANGING_AREA)
    return odds - _surprise(np.log(both["mass"] / one["mass"]), _SLIP_MASS)


@kernel
def sisters(mother: np.void, a: np.void, b: np.void, both: np.void, step: float) -> float:
    """Sisters share the mother's chromatin equally, lie either side of her, and are condensed."""
    odds = _DIVISION_ODDS - _surprise(_distance(mother, both), _CHANGING_STEP * step)
    odds -= _surprise(np.log(both["mass"] / mother["mass"]), _CHANGING_MASS)
    odds -= _surprise(np.log(a["mass"] / b["mass"]), _SISTER_MASS)
    odds -= _surprise(np.log(a["area"] / b["area"]), _SISTER_AREA)
    odds -= _surprise(max(_distance(a, b) - _SISTER_FARTHEST, 0.0), _SISTER_FARTHEST_SPREAD)
    odds -= _CLOSE_ODDS * max(1 - _distance(a, b) / _SISTER_NEAREST, 0.0)
    odds -= _UNMOVED_ODDS * max(1 - _stretch(mother, a, b, both) / _LEAST_STRETCH, 0.0)
    odds += _FLAT_ODDS * (min(_flatness(a, b), _FLAT_MOST) - _FLAT_LEAST)
    condensed = min(np.log(mother["resting_area"] / both["area"]), _CONDENSED_MOST)
    odds += _CONDENSED_ODDS * (condensed - _CONDENSED_LEAST)
    odds += _MITOTIC_MOTHER_ODDS * mother["mitotic"]
    odds += _MITOTIC_SISTER_ODDS * (a["mitotic"] + b["mitotic"])
    odds -= _DYING_ODDS * 2 * mother["resting_dying"]
    return odds - _EDGE_ODDS * (mother["on_edge"] or both["on_edge"])
