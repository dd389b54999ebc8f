"""Tying a division that the network saw to a mother's track and to her daughters' nuclei."""

import numpy as np

from cellcue.compute.jit import brief_kernel, kernel
from cellcue.events import patches as net
from cellcue.tracking.field import nearest
from cellcue.tracking.lineage import is_new, is_newborn, just_divided
from cellcue.tracking.records import NONE, least_variance
from cellcue.tracking.tracker import Matching
from cellcue.vision.sizes import principal_variances

FAMILY = np.dtype(
    [
        ("mother_id", int),  # 0 if no nucleus or no track is in sight.
        *((name, int) for name in ("first", "second")),  # Rows; equal while they are one object.
        *((name, float) for name in ("x", "y")),
        ("has_divided", bool),  # They are newborn, or their mother is.
        ("is_young", bool),  # The mother was born some frames ago, if that was no mistake.
        ("split", float),  # The tracker's belief that one nucleus came apart into them.
        ("imbalance", float),  # The log ratio of the heavier one's light to the other's.
        ("strangers", int),  # How many of them continue another, older track.
        ("thickening", float),  # Of one object, in units of its own jitter.
        ("was_plate", bool),  # The mother had been flat for some frames.
        *((name, float) for name in ("mitotic", "dying")),  # The classifier's belief of her.
        ("was_two", bool),  # The mother was two nuclei before.
        ("on_edge", bool),
        ("is_faint", bool),  # Against the nuclei that hold most of the field's light.
        ("are_specks", bool),  # Too short for a set of chromosomes, as beads and debris are.
        ("are_full_grown", bool),  # Each is as large as a nucleus, and they outgrow the mother.
        ("mother", int),
    ],
    align=True,
)

_SISTER_REACH, _FAINT_SHARE, _SPECK_DIAMETERS = 0.75, 0.15, 0.38
_PLATE_ASPECT, _PLATE_FRAMES, _PLATE_MASS_CHANGE, _LEAST_JITTER = 1.3, 2, 0.3, 0.02
_MOTHER_STEP, _MOTHER_MASS = 0.5, 0.4
_FULL_GROWN_AREA, _OUTGROWN_FACTOR = 0.7, 1.5  # A typical nucleus has an area of pi / 4.


def families_of(answers: np.ndarray, found: Matching) -> np.ndarray:
    """A `FAMILY` for each of the network's answers."""
    tracks = found.before, found.rows, found.sources, found.hypotheses
    classes = found.phases_before, found.roles.mitotic, found.roles.dying
    return _find_families(answers, *tracks, *classes)


@kernel
def _length(nucleus: np.void) -> float:
    _, greatest = principal_variances(nucleus["var_x"], nucleus["cov_xy"], nucleus["var_y"])
    return 4 * np.sqrt(greatest)


@kernel
def _nearest_row(rows: np.ndarray, near: np.ndarray, x: float, y: float) -> int:
    best, least = NONE, _SISTER_REACH**2
    for row in near:
        if row == NONE:
            break
        square = (rows[row]["x"] - x) ** 2 + (rows[row]["y"] - y) ** 2
        if square < least:
            best, least = row, square
    return best


@brief_kernel
def _find_families(
    answers: np.ndarray,
    before: np.ndarray,
    rows: np.ndarray,
    sources: np.ndarray,
    hypotheses: np.ndarray,
    phases: np.ndarray,
    mitotic: np.ndarray,
    dying: np.ndarray,
) -> np.ndarray:
    families = np.zeros(len(answers), FAMILY)
    xs, ys = answers[:, net.DX], answers[:, net.DY]
    near_rows, near_tracks = nearest(xs, ys, rows), nearest(xs, ys, before)
    light = squares = 0.0
    for nucleus in rows:
        light, squares = light + nucleus["mass"], squares + nucleus["mass"] ** 2
    faint_mass = _FAINT_SHARE * squares / light
    for index, answer in enumerate(answers):
        family, x, y = families[index], answer[net.DX], answer[net.DY]
        axis = complex(answer[net.AXIS_COS], answer[net.AXIS_SIN])
        half = np.sqrt(axis * abs(axis)) / 2
        first = _nearest_row(rows, near_rows[index], x + half.real, y + half.imag)
        second = _nearest_row(rows, near_rows[index], x - half.real, y - half.imag)
        first, second = first if first != NONE else second, second if second != NONE else first
        family["mother"], family["first"], family["second"] = NONE, first, second
        if first == NONE:
            continue
        family["x"] = (rows[first]["x"] + rows[second]["x"]) / 2 if first != second else x
        family["y"] = (rows[first]["y"] + rows[second]["y"]) / 2 if first != second else y
        mass = rows[first]["mass"] + (second != first) * rows[second]["mass"]
        family["is_faint"] = mass < faint_mass
        least = np.inf
        for track in near_tracks[index]:
            if track == NONE:
                break
            past = before[track]
            cost = ((past["x"] - x) ** 2 + (past["y"] - y) ** 2) / _MOTHER_STEP**2
            cost += min((np.log(past["mass"] / mass) / _MOTHER_MASS) ** 2, 4.0)
            cost += 2 * is_new(past) + past["missed_frames"]
            cost -= 2 * (int(sources[first] == track) + int(sources[second] == track))
            if cost < least:
                family["mother"], least = track, cost
        if family["mother"] == NONE:
            continue
        mother, a, b = before[family["mother"]], rows[first], rows[second]
        family["mother_id"] = (
            mother["parent"] if is_newborn(mother) and just_divided(mother) else mother["id"]
        )
        short = least_variance(
            mother["recent_var_x"], mother["recent_cov_xy"], mother["recent_var_y"]
        )
        is_flat = mother["recent_var_x"] + mother["recent_var_y"] > (1 + _PLATE_ASPECT**2) * short
        is_whole = abs(np.log(mass / mother["mass"])) < _PLATE_MASS_CHANGE
        family["was_plate"] = is_flat and is_whole and mother["age_frames"] >= _PLATE_FRAMES
        for label, belief in enumerate(phases[family["mother"]]):
            family["mitotic"] += belief * mitotic[label]
            family["dying"] += belief * dying[label]
        family["imbalance"] = abs(np.log(a["mass"] / b["mass"]))
        family["are_specks"] = max(_length(a), _length(b)) < _SPECK_DIAMETERS
        is_outgrown = first != second and a["area"] + b["area"] > _OUTGROWN_FACTOR * mother["area"]
        family["are_full_grown"] = is_outgrown and min(a["area"], b["area"]) > _FULL_GROWN_AREA
        family["was_two"] = mother["absorbed_id"] != 0
        marked_a, marked_b = just_divided(a), just_divided(b)
        both = (marked_a or marked_b) and (marked_a or is_new(a)) and (marked_b or is_new(b))
        family["has_divided"] = both or just_divided(mother)
        family["is_young"] = not (family["has_divided"] or np.isnan(mother["divided_s"]))
        family["on_edge"] = rows[first]["on_edge"] or rows[second]["on_edge"]
        if first == second:
            family["thickening"] = rows[first]["thickening"] / (
                rows[first]["jitter"] + _LEAST_JITTER
            )
        for row in (first, second):
            source = sources[row]
            if source != NONE and source != family["mother"] and not is_new(before[source]):
                family["strangers"] += 1
        for entry in hypotheses:
            low, high = (
                min(entry["row"], entry["second_row"]),
                max(entry["row"], entry["second_row"]),
            )
            if low == min(first, second) and high == max(first, second):
                family["split"] += entry["probability"]
    return families
