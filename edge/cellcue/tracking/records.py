"""The record that tracking works on. Lengths are in nucleus diameters, not pixels."""

import numpy as np

from cellcue.compute.jit import brief_kernel, kernel
from cellcue.vision.nuclei import Nuclei
from cellcue.vision.sizes import principal_variances

NONE = -1

# A nucleus as one frame shows it, then what its track remembers.
TRACK = np.dtype(
    [
        *((name, float) for name in ("x", "y", "area", "mass", "var_x", "cov_xy", "var_y")),
        ("on_edge", bool),
        ("seen_s", float),
        ("missed_frames", int),
        ("id", int),
        ("parent", int),
        ("first_seen_s", float),
        ("age_frames", int),
        ("absorbed_id", int),  # A neighbour that segmentation has joined to this nucleus.
        ("absorbed_parent", int),
        ("resting_mass", float),  # Before the chromatin condensed.
        *((f"recent_{name}", float) for name in ("var_x", "cov_xy", "var_y")),
        ("thickening", float),  # The log ratio of its least variance to the recent one,
        ("jitter", float),  # and how large that has usually been, up to the last frame.
        ("divided_s", float),  # The last division in this lineage; NaN once it is long past.
        ("frames_since_division", int),
        ("dividing", bool),  # Its own division has begun, but it is still one object.
    ],
    align=True,
)


def observe(nuclei: Nuclei, time_s: float) -> np.ndarray:
    """One `TRACK` without a past for each nucleus."""
    seen = np.zeros(len(nuclei), TRACK)
    columns = nuclei.x_px, nuclei.y_px, nuclei.area_px, nuclei.intensity, nuclei.spread_px2
    _fill(seen, *columns, nuclei.on_edge, 1 / nuclei.diameter_px, float(time_s))
    return seen


@brief_kernel
def _fill(
    seen: np.ndarray,
    x_px: np.ndarray,
    y_px: np.ndarray,
    area_px: np.ndarray,
    intensity: np.ndarray,
    spread_px2: np.ndarray,
    on_edge: np.ndarray,
    scale: float,
    time_s: float,
) -> None:
    for row, track in enumerate(seen):
        track["x"], track["y"] = x_px[row] * scale, y_px[row] * scale
        track["area"], track["on_edge"] = area_px[row] * scale**2, on_edge[row]
        # A given mask may cover nothing brighter than the background.
        track["mass"] = track["resting_mass"] = track["area"] * max(intensity[row], 1e-12)
        track["var_x"] = track["recent_var_x"] = spread_px2[row, 0] * scale**2
        track["cov_xy"] = track["recent_cov_xy"] = spread_px2[row, 1] * scale**2
        track["var_y"] = track["recent_var_y"] = spread_px2[row, 2] * scale**2
        track["seen_s"], track["first_seen_s"], track["divided_s"] = time_s, time_s, np.nan


def rescale(tracks: np.ndarray, factor: float) -> None:
    """Multiply every length by `factor`, for a new estimate of the diameter."""
    for name in ("x", "y"):
        tracks[name] *= factor
    spreads = ("var_x", "cov_xy", "var_y")
    for name in ("area", "mass", "resting_mass", *spreads, *(f"recent_{n}" for n in spreads)):
        tracks[name] *= factor**2


@kernel
def least_variance(var_x: float, cov_xy: float, var_y: float) -> float:
    """The variance along the short axis."""
    return max(principal_variances(var_x, cov_xy, var_y)[0], 1e-9)


@kernel
def distance(a: np.void, b: np.void) -> float:
    return np.sqrt((a["x"] - b["x"]) ** 2 + (a["y"] - b["y"]) ** 2)


@kernel
def unite(a: np.void, b: np.void, whole: np.void) -> None:
    """Give `whole` the area, mass, centre and spread of nuclei `a` and `b` taken together."""
    mass = a["mass"] + b["mass"]
    share_a, share_b = a["mass"] / mass, b["mass"] / mass
    dx, dy, both = a["x"] - b["x"], a["y"] - b["y"], share_a * share_b
    whole["area"], whole["mass"] = a["area"] + b["area"], mass
    whole["x"], whole["y"] = b["x"] + share_a * dx, b["y"] + share_a * dy
    whole["var_x"] = share_a * a["var_x"] + share_b * b["var_x"] + both * dx * dx
    whole["cov_xy"] = share_a * a["cov_xy"] + share_b * b["cov_xy"] + both * dx * dy
    whole["var_y"] = share_a * a["var_y"] + share_b * b["var_y"] + both * dy * dy
    whole["on_edge"] = a["on_edge"] or b["on_edge"]


@kernel
def mass_change(track: np.void, mass: float) -> float:
    """The log ratio of `mass` to the nearest that the chromatin of `track` can be expected to have.

    Condensed chromatin can saturate the camera, and gets its resting mass back as it spreads.
    """
    return np.log(mass / min(max(mass, track["mass"]), max(track["resting_mass"], track["mass"])))


@kernel
def variance_along(nucleus: np.void, x: float, y: float) -> float:
    """The chromatin's variance along the unit vector (`x`, `y`)."""
    along = nucleus["var_x"] * x * x + 2 * nucleus["cov_xy"] * x * y + nucleus["var_y"] * y * y
    return max(along, 1e-9)
