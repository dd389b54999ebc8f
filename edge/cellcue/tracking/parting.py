"""Seeing a metaphase plate start to part, before it becomes two objects.

A track that holds a thin, steady shape learns the plate's thickness and how much that jitters.
Anaphase then shows as a sudden thickening beyond the jitter, with no new chromatin and no
widening. A loss of focus thickens it too, but also softens the other nuclei of the field.
Thickness and width are variances.
"""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.tracking.records import variance_along

_LEAST_ASPECT = 1.5
_MOST_THICKNESS = 0.2  # As a standard deviation, in diameters.
_PLATE_CLARITY = 4.0
_LEAST_FRAMES = 3
_MEMORY_S = 90.0
_LONGEST_INTERVAL_S = 150.0  # Beyond it, a plate can turn over between two frames.
_FREE_TURN = 0.35  # Radians by which a plate may swing from its recent direction.
# The thickening that is needed, as a log ratio: more for longer intervals and restless plates.
_LEAST_GROWTH = 0.2
_SUDDEN_S = 30.0
_JITTERS = 4.0
_MOST_JITTER = 0.17
_GROWTH_PER_BLUR = 3.0
_FIRST_JITTER = 0.1
_MOST_MASS_GAIN = 1.25  # More is a neighbour that segmentation has joined to the plate.
_LEAST_MASS_RATIO = 0.4
_STEEPNESS = 4.0


@kernel
def _turn_to_normal(nucleus: np.void, angle: float) -> float:
    """The shortest turn from `angle` to the direction in which `nucleus` is thinnest."""
    long_angle = np.arctan2(2 * nucleus["cov_xy"], nucleus["var_x"] - nucleus["var_y"]) / 2
    return (long_angle - angle) % np.pi - np.pi / 2


@kernel
def _thickness_and_width(nucleus: np.void, angle: float) -> tuple[float, float]:
    """The shape of `nucleus` as a plate whose normal is within the free turn of `angle`."""
    angle += min(max(_turn_to_normal(nucleus, angle), -_FREE_TURN), _FREE_TURN)
    thick = variance_along(nucleus, np.cos(angle), np.sin(angle))
    return thick, nucleus["var_x"] + nucleus["var_y"] - thick


@kernel
def parting_confidence(track: np.void, seen: np.void, elapsed_s: float) -> float:
    """The belief that `seen` is the plate of `track` in anaphase: 0.5 at the threshold."""
    if track["plate_frames"] < _LEAST_FRAMES or not 0 < elapsed_s <= _LONGEST_INTERVAL_S:
        return 0.0
    mass_ratio = seen["mass"] / track["plate_mass"]
    if seen["on_edge"] or not _LEAST_MASS_RATIO < mass_ratio < _MOST_MASS_GAIN:
        return 0.0
    thick, wide = _thickness_and_width(seen, track["plate_angle"])
    thick -= max(wide - track["plate_wide"], 0.0)
    if thick <= track["plate_thick"]:
        return 0.0
    jitter = min(track["plate_jitter"], _MOST_JITTER)
    needed = max(_LEAST_GROWTH * max(elapsed_s / _SUDDEN_S, 1.0), _JITTERS * jitter)
    if seen["focus"] < track["plate_focus"]:
        needed += _GROWTH_PER_BLUR * np.log(track["plate_focus"] / seen["focus"])
    clear = 1 / (1 + (needed / np.log(thick / track["plate_thick"])) ** _STEEPNESS)
    return clear * (1 - track["resting_dying"])


@kernel
def learn_plate(track: np.void, elapsed_s: float) -> None:
    """Take the shape that `track` has now into its memory of a plate at rest."""
    frames = track["plate_frames"] = track["plate_frames"] + 1
    share = max(min(elapsed_s / _MEMORY_S, 0.5), 1 / frames)
    track["plate_angle"] += share * _turn_to_normal(track, track["plate_angle"])
    thick, wide = _thickness_and_width(track, track["plate_angle"])
    if frames == 1:
        track["plate_jitter"] = _FIRST_JITTER
    else:
        deviation = abs(np.log(thick / track["plate_thick"]))
        track["plate_jitter"] += max(share / 4, 1 / frames) * (deviation - track["plate_jitter"])
    track["plate_thick"] += share * (thick - track["plate_thick"])
    track["plate_wide"] += share * (wide - track["plate_wide"])
    track["plate_focus"] += share * (track["focus"] - track["plate_focus"])
    if np.isnan(track["plate_focus"]):
        track["plate_focus"] = track["focus"]
    # A plate can lose an end to segmentation for a while: its mass is the most seen lately.
    track["plate_mass"] += (share if track["mass"] < track["plate_mass"] else 1.0) * (
        track["mass"] - track["plate_mass"]
    )
    is_flat = track["plate_wide"] > _LEAST_ASPECT**2 * track["plate_thick"]
    is_clear = track["clarity"] >= _PLATE_CLARITY and not track["on_edge"]
    if not (is_clear and is_flat) or track["plate_thick"] > _MOST_THICKNESS**2:
        track["plate_frames"] = 0
