"""Seeing a metaphase plate start to part, before it becomes two objects.

A track that holds a thin, steady shape learns the plate's thickness and how much that jitters.
Anaphase then shows as a sudden thickening beyond the jitter, with the same chromatin and no
widening. A loss of focus widens the plate as much as it thickens it, so it does not count.
"""

import numpy as np

from cellcue.jit import kernel

_LEAST_ASPECT = 1.3
_MOST_THICKNESS = 0.2  # The standard deviation across a plate, in diameters.
_LEAST_FRAMES = 3
_MEMORY_S = 90.0
_LONGEST_INTERVAL_S = 150.0  # Beyond it, a plate can turn over between two frames.
_SUDDEN_S = 30.0
_LEAST_GROWTH = 0.25  # Of the variance across the plate, as a log ratio.
_JITTERS = 4.0
_FIRST_JITTER = 0.1
_MASS_TOLERANCE = 0.25
_STEEPNESS = 4.0


@kernel
def _axes(nucleus: np.void) -> tuple[float, float, float, float]:
    """The least and the greatest variance, and the unit vector of the least."""
    mean = (nucleus["var_x"] + nucleus["var_y"]) / 2
    skew = (nucleus["var_x"] - nucleus["var_y"]) / 2
    half_range = np.sqrt(skew**2 + nucleus["cov_xy"] ** 2)
    long_angle = np.arctan2(nucleus["cov_xy"], skew) / 2
    return max(mean - half_range, 1e-9), mean + half_range, -np.sin(long_angle), np.cos(long_angle)


@kernel
def _is_comparable(track: np.void, seen: np.void) -> bool:
    same_mass = abs(np.log(seen["mass"] / track["plate_mass"])) < _MASS_TOLERANCE
    return same_mass and not seen["on_edge"]


@kernel
def parting_confidence(track: np.void, seen: np.void, elapsed_s: float) -> float:
    """The belief that `seen` is the plate of `track` in anaphase: 0.5 at the threshold."""
    if track["plate_frames"] < _LEAST_FRAMES or not 0 < elapsed_s <= _LONGEST_INTERVAL_S:
        return 0.0
    if not _is_comparable(track, seen):
        return 0.0
    thick, wide, x, y = _axes(seen)
    if (x * track["plate_x"] + y * track["plate_y"]) ** 2 < 0.5:
        thick, wide = wide, thick  # It is already longer along the spindle than across it.
    thick -= max(wide - track["plate_wide"], 0.0)
    if thick <= track["plate_thick"]:
        return 0.0
    needed = max(_LEAST_GROWTH * max(elapsed_s / _SUDDEN_S, 1.0), _JITTERS * track["plate_jitter"])
    return 1 / (1 + (needed / np.log(thick / track["plate_thick"])) ** _STEEPNESS)


@kernel
def learn_plate(track: np.void, elapsed_s: float) -> None:
    """Take the shape that `track` has now into its memory of a plate at rest."""
    if track["plate_frames"] >= _LEAST_FRAMES and not _is_comparable(track, track):
        track["plate_frames"] -= 1 + track["plate_frames"] // 4  # A slip of the segmentation?
        return
    thick, wide, x, y = _axes(track)
    if track["plate_frames"] == 0 or not _is_comparable(track, track):
        track["plate_frames"], track["plate_jitter"] = 0, _FIRST_JITTER
        track["plate_thick"], track["plate_wide"], track["plate_mass"] = thick, wide, track["mass"]
    frames = track["plate_frames"] = track["plate_frames"] + 1
    share = max(min(elapsed_s / _MEMORY_S, 0.5), 1 / frames)
    deviation = abs(np.log(thick / track["plate_thick"]))
    if frames > 1:
        track["plate_jitter"] += max(share / 4, 1 / frames) * (deviation - track["plate_jitter"])
    track["plate_thick"] += share * (thick - track["plate_thick"])
    track["plate_wide"] += share * (wide - track["plate_wide"])
    track["plate_mass"] += max(share, 0.5) * (track["mass"] - track["plate_mass"])
    if wide > _LEAST_ASPECT**2 * thick:
        track["plate_x"], track["plate_y"] = x, y
    is_flat = track["plate_wide"] > _LEAST_ASPECT**2 * track["plate_thick"]
    if track["on_edge"] or not is_flat or track["plate_thick"] > _MOST_THICKNESS**2:
        track["plate_frames"] = 0
