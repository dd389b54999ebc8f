"""The records that tracking works on. Lengths are in nucleus diameters, not pixels."""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.tracking.class_names import DYING, MITOTIC, named
from cellcue.tracking.field import middle
from cellcue.vision.segment import Nuclei

TYPICAL_AREA = np.pi / 4
_NUCLEI_TO_JUDGE_FOCUS = 5

# A nucleus as one frame shows it, then what its track remembers.
TRACK = np.dtype(
    [
        *((name, float) for name in ("x", "y", "area", "mass", "var_x", "cov_xy", "var_y")),
        ("on_edge", bool),
        ("in_clump", bool),
        ("clarity", float),
        ("focus", float),  # The sharpness of the whole field, or NaN if it has too few nuclei.
        ("mitotic", float),  # The classifier's probabilities; 0 if it has no such class.
        ("dying", float),
        ("seen_s", float),
        ("missed_frames", int),
        ("id", int),
        ("parent", int),
        ("absorbed_id", int),  # A neighbour that segmentation has joined to this nucleus.
        ("absorbed_parent", int),
        ("piece_until_s", float),  # Just after a break, it may be only a piece of a nucleus.
        ("resting_area", float),  # Before the chromatin condensed.
        ("resting_mass", float),
        ("resting_dying", float),
        ("divided_s", float),  # The last anaphase onset in this lineage; NaN once it is long past.
        ("frames_since_division", int),
        ("least_area", float),  # Since then.
        ("parted", bool),  # Its own plate has parted, but it is still one object.
        ("plate_frames", int),  # The rest describes a metaphase plate at rest; see `parting`.
        *(
            (f"plate_{name}", float)
            for name in ("mass", "thick", "wide", "jitter", "angle", "focus")
        ),
    ],
    align=True,
)

# Evidence that track `mother` has entered anaphase.
ONSET = np.dtype(
    [
        ("mother", int),
        *((name, float) for name in ("x", "y", "confidence")),
        ("apart", bool),  # Two sisters, rather than one plate that is parting.
    ],
    align=True,
)


def observe(
    nuclei: Nuclei, probabilities: np.ndarray, classes: tuple[str, ...], time_s: float
) -> np.ndarray:
    """One `TRACK` without a past for each nucleus."""
    seen = np.zeros(len(nuclei), TRACK)
    scale = 1 / nuclei.diameter_px
    seen["x"], seen["y"] = nuclei.x_px * scale, nuclei.y_px * scale
    seen["area"] = nuclei.area_px * scale**2
    seen["mass"] = seen["area"] * nuclei.intensity
    seen["var_x"], seen["cov_xy"], seen["var_y"] = nuclei.spread_px2.T * scale**2
    seen["on_edge"], seen["clarity"] = nuclei.on_edge, nuclei.clarity
    seen["in_clump"] = nuclei.in_clump
    seen["focus"] = middle(nuclei.sharpness) if len(nuclei) >= _NUCLEI_TO_JUDGE_FOCUS else np.nan
    seen["mitotic"] = probabilities[:, named(classes, MITOTIC)].sum(axis=1)
    seen["dying"] = probabilities[:, named(classes, DYING)].sum(axis=1)
    seen["seen_s"], seen["divided_s"] = time_s, np.nan
    seen["piece_until_s"] = -np.inf
    seen["resting_mass"] = seen["mass"]
    seen["resting_area"] = np.maximum(seen["area"], TYPICAL_AREA)
    return seen


def rescale(tracks: np.ndarray, factor: float) -> None:
    """Multiply every length by `factor`, for a new estimate of the diameter."""
    for name in ("x", "y"):
        tracks[name] *= factor
    areas = ("area", "mass", "var_x", "cov_xy", "var_y", "resting_area", "least_area")
    for name in (*areas, "resting_mass", "plate_mass", "plate_thick", "plate_wide"):
        tracks[name] *= factor**2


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
    whole["clarity"] = min(a["clarity"], b["clarity"])
    whole["focus"] = a["focus"]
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
