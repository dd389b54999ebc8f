"""Where condensed chromosomes lie, from prophase to telophase. Lengths are in micrometres.

A chromosome is a short chain of beads. Its layouts are `(cells, chromosomes, beads, 3)` arrays
of (along the spindle, across it, depth), and it glides from each layout to the next.
"""

import functools
from typing import NamedTuple

import numpy as np

from cellcue.sim import cycle
from cellcue.sim.culture import KARYOTYPES
from cellcue.sim.cycle import MINUTE_S, ramp

_CHROMOSOMES = 56
_BEADS_UM = np.array([-1.0, 0.0, 1.0])[:, None]
_PLATE_RADIUS_UM = 6.4
_CHROMATID_SIGMA_UM = 0.4
_DEFOCUS_PER_UM = 0.2
_JOSTLE_UM = 0.3
_JOSTLE_PERIOD_S = 2.5 * MINUTE_S


class _Karyotypes(NamedTuple):
    nucleus: np.ndarray  # In units of the nucleus's semi-axes.
    rosette_um: np.ndarray
    plate_um: np.ndarray
    share: np.ndarray  # Of the cell's chromatin, for each bead.
    lateness: np.ndarray  # From 0 to 1: when the chromosome joins the plate.
    jostle_phase: np.ndarray


@functools.cache
def _karyotypes() -> _Karyotypes:
    random = np.random.default_rng(0)
    each = (KARYOTYPES, _CHROMOSOMES, 1)
    length = random.uniform(0.6, 1.5, (*each, 1))
    # A sunflower spiral, since chromosomes fill space evenly where random points would clump.
    order = np.arange(_CHROMOSOMES)[:, None]
    radius = np.sqrt((order + random.random(each)) / _CHROMOSOMES)
    bearing = order * np.pi * (3 - np.sqrt(5)) + random.normal(0, 0.3, each)
    outward = np.stack([np.cos(bearing), np.sin(bearing), np.zeros(each)], axis=-1)

    def chains(centres: np.ndarray, direction: np.ndarray | float, unit: float = 1) -> np.ndarray:
        direction = direction + random.normal(0, 0.5, (*each, 3))
        direction /= np.linalg.norm(direction, axis=-1, keepdims=True)
        return centres + direction * length * _BEADS_UM * unit

    nucleus = chains(0.9 * radius[..., None] * outward, 0.0, unit=0.1)
    hole = random.uniform(0.0, 0.55, (KARYOTYPES, 1, 1))
    ring_um = (5.6 * (hole + (1 - hole) * radius))[..., None] * outward
    rosette_um = chains(ring_um + random.normal(0, (0.7, 0.7, 2.0), (*each, 3)), outward)
    rosette_um[..., 0] *= random.uniform(0.75, 1.0, (KARYOTYPES, 1, 1))
    # The plate is a disc seen edge on, with arms that point at the poles.
    disc_um = _PLATE_RADIUS_UM * radius[..., None] * outward[..., [2, 1, 0]]
    disc_um[..., 0] = random.normal(0, 0.75, each)
    plate_um = chains(disc_um, np.array([0.6, 0, 0]))
    share = np.broadcast_to(length[..., 0], plate_um.shape[:3])
    return _Karyotypes(
        nucleus,
        rosette_um,
        plate_um,
        share / share.sum(axis=(1, 2), keepdims=True),
        random.random((*each, 1)),
        random.uniform(0, 2 * np.pi, (*each, 3)),
    )


def condensation(cells: np.ndarray, time_s: float) -> np.ndarray:
    """The share of each cell's chromatin that shows as single chromosomes."""
    entering = 0.75 * ramp(
        time_s - cells["prophase_s"], 0, cells["prometaphase_s"] - cells["prophase_s"]
    )
    envelope_gone = 0.25 * ramp(time_s - cells["prometaphase_s"], -MINUTE_S, 2 * MINUTE_S)
    leaving = 1 - ramp(time_s - cells["born_s"], 0.7 * cycle.ANAPHASE_S, 2 * cycle.ANAPHASE_S)
    return entering + envelope_gone + leaving


def chromosome_spots(
    cells: np.ndarray, place_um: np.ndarray, light: np.ndarray, time_s: float
) -> np.ndarray:
    """Rows of (x, y, sigma, light) for the beads of cells whose chromosomes give off `light`."""
    karyotypes = _Karyotypes(*(table[cells["karyotype"]] for table in _karyotypes()))
    newborn = time_s - cells["born_s"] < cycle.TELOPHASE_END_S
    jostle_um = _JOSTLE_UM * np.sin(2 * np.pi * time_s / _JOSTLE_PERIOD_S + karyotypes.jostle_phase)
    beads_um = jostle_um + np.where(
        _each(newborn),
        _after_onset_um(cells, karyotypes, time_s),
        _before_onset_um(cells, karyotypes, time_s),
    )
    spindle = cycle.angle(cells, time_s) - newborn * np.pi / 2
    cos, sin = np.cos(spindle)[:, None, None], np.sin(spindle)[:, None, None]
    along, across, depth = np.moveaxis(beads_um, -1, 0)
    columns = (
        place_um[:, :1, None] + along * cos - across * sin,
        place_um[:, 1:, None] + along * sin + across * cos,
        np.hypot(_CHROMATID_SIGMA_UM, _DEFOCUS_PER_UM * depth),
        light[:, None, None] * karyotypes.share,
    )
    return np.stack(columns, axis=-1).reshape(-1, 4)


def _each(values: np.ndarray) -> np.ndarray:
    return values[:, None, None, None]


def _before_onset_um(cells: np.ndarray, karyotypes: _Karyotypes, time_s: float) -> np.ndarray:
    semi_axes_um = np.column_stack([cycle.semi_axes_um(cells, time_s), np.ones(len(cells))])
    nucleus_um = karyotypes.nucleus * semi_axes_um[:, None, None]
    start_s = cells["prometaphase_s"]
    progress = _each((time_s - start_s) / (cells["metaphase_s"] - start_s))
    scale = _each(np.sqrt(cells["size"]))
    gathered = ramp(progress, 0.0, 0.3)
    aligned = ramp(progress - 0.25 * karyotypes.lateness, 0.45, 0.8)
    rosette_um = nucleus_um + gathered * (scale * karyotypes.rosette_um - nucleus_um)
    return rosette_um + aligned * (scale * karyotypes.plate_um - rosette_um)


def _after_onset_um(cells: np.ndarray, karyotypes: _Karyotypes, time_s: float) -> np.ndarray:
    """Each sister starts as a copy of the plate, and draws together as it nears its pole."""
    compaction = _each(ramp(time_s - cells["born_s"], 0, 0.8 * cycle.ANAPHASE_S))
    mass_um = karyotypes.plate_um * (1 - compaction * np.array([0.1, 0.3, 0.35]))
    # The rim trails behind the middle.
    rim = (karyotypes.plate_um[..., 1:2] / _PLATE_RADIUS_UM) ** 2 - 0.25
    mass_um[..., :1] += 0.9 * compaction * rim * _each(np.sign(cells["travel_um"]))
    return mass_um * _each(np.sqrt(cells["size"]))
