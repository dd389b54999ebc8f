"""How well a track explains nuclei of the next frame: as itself, as two sisters, or as a slip of
the segmentation. Each score is a log-odds against "one vanished and others appeared".
"""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.tracking.records import mass_change, variance_along

# Each explanation has odds for a perfect fit, and the spreads that it tolerates in log ratios.
_STEADY_ODDS, _STEADY_MASS, _STEADY_AREA = 14.0, 0.06, 0.12
# A cell that rounds up or spreads out again changes faster in every way.
_CHANGING_ODDS, _CHANGING_MASS, _CHANGING_AREA = 8.0, 0.25, 0.6
_CHANGING_STEP = 3.0
_SLIP_ODDS, _SLIP_MASS, _SLIP_STRETCH = 13.0, 0.1, 0.25
_SLIP_STEP = 1.5
_KNOWN_SLIP_ODDS = 3.0  # The two were seen apart before.
_FRAGMENTS_ODDS, _FRAGMENTS_MASS = 10.5, 0.15
_EDGE_SLACK = 4.0  # What the edge of the field cuts off is unknown.

# What sets sisters apart from any two fragments. Distances are in diameters.
_SISTERS_ODDS, _SISTER_MASS, _SISTER_AREA = 3.5, 0.25, 0.4
_SISTER_NEAREST, _CLOSE_ODDS = 0.85, 10.0
_SISTER_FARTHEST, _SISTER_FARTHEST_SPREAD = 1.6, 0.25
_LEAST_STRETCH, _UNMOVED_ODDS = 0.7, 4.0
# Odds for each unit of a log ratio, the ratio that counts for nothing, and the most that counts.
_FLAT_ODDS, _FLAT_LEAST, _FLAT_MOST = 3.5, 0.2, 0.6
_CONDENSED_ODDS, _CONDENSED_LEAST, _CONDENSED_MOST = 3.0, 0.25, 0.6
# The classifier only tips the balance: many mothers are never seen in mitosis.
_MITOTIC_MOTHER_ODDS, _MITOTIC_SISTER_ODDS, _DYING_ODDS = 1.5, 1.0, 6.0
# A mother whose own outline is in doubt is weaker evidence.
_PIECE_ODDS, _EDGE_ODDS, _CLUMP_ODDS = 8.0, 3.0, 1.5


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
    slack = _EDGE_SLACK if track["on_edge"] or seen["on_edge"] else 1.0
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
    odds -= _surprise(_distance(one, both), _SLIP_STEP * step) + _surprise(stretch, _SLIP_STRETCH)
    odds -= _surprise(np.log(both["area"] / one["area"]), _CHANGING_AREA)
    return odds - _surprise(np.log(both["mass"] / one["mass"]), _SLIP_MASS)


@kernel
def fragments(whole: np.void, both: np.void, step: float) -> float:
    """`whole` has come apart into `both` in any way at all, as a dying nucleus does."""
    odds = _FRAGMENTS_ODDS - _surprise(_distance(whole, both), _CHANGING_STEP * step)
    return odds - _surprise(mass_change(whole, both["mass"]), _FRAGMENTS_MASS)


@kernel
def not_sisters(whole: np.void, a: np.void, b: np.void, both: np.void, step: float) -> float:
    return np.logaddexp(same_chromatin(whole, a, b, both, step), fragments(whole, both, step))


@kernel
def sisters(mother: np.void, a: np.void, b: np.void, both: np.void, step: float) -> float:
    """Sisters share the mother's chromatin equally, lie either side of her, and are condensed."""
    odds = fragments(mother, both, step) + _SISTERS_ODDS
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
    odds -= _PIECE_ODDS * (a["seen_s"] < mother["piece_until_s"] and not mother["plate_frames"])
    odds -= _CLUMP_ODDS * mother["in_clump"]
    odds -= _DYING_ODDS * mother["resting_dying"]
    return odds - _EDGE_ODDS * (mother["on_edge"] or both["on_edge"])
