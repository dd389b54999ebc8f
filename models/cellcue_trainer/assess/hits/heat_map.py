"""A plate drawn well by well, coloured by robust z-score."""

from dataclasses import dataclass

import numpy as np

from cellcue_trainer.assess.hits.plate_map import Well, row_letters
from cellcue_trainer.assess.hits.scores import PlateScores, Readout

FULL_COLOUR_Z = 10.0

_STANDARD_PLATES = ((2, 3), (4, 6), (8, 12), (16, 24), (32, 48))
_BLUE_WHITE_RED = np.array([(33, 102, 172), (247, 247, 247), (190, 30, 45)])


@dataclass(frozen=True)
class Spot:
    """`robust_z` is None for a well with too few cells."""

    well: Well
    colour: str
    text: str
    robust_z: float | None
    is_hit: bool


@dataclass(frozen=True)
class HeatMap:
    label: str
    rows: list[str]
    column_count: int
    spots: list[Spot]
    z_prime: float | None


def z_colour(robust_z: float) -> str:
    stops = (-FULL_COLOUR_Z, 0, FULL_COLOUR_Z)
    return "#" + bytes(round(np.interp(robust_z, stops, part)) for part in _BLUE_WHITE_RED.T).hex()


def heat_map(plate: PlateScores, readout: Readout) -> HeatMap:
    needed = (max(well.row for well in plate.wells), max(well.column for well in plate.wells))
    fitting = (size for size in _STANDARD_PLATES if size[0] >= needed[0] and size[1] >= needed[1])
    row_count, column_count = next(fitting, needed)
    spots = []
    for row, well in enumerate(plate.wells):
        robust_z = known(readout.robust_z[row])
        colour = "#999" if robust_z is None else z_colour(robust_z)
        value, is_bound = readout.values[row], readout.is_bound[row]
        text = "not scored" if robust_z is None else readout.text(value, is_bound)
        spots.append(Spot(well, colour, text, robust_z, bool(readout.is_hit[row])))
    rows = [row_letters(row + 1) for row in range(row_count)]
    return HeatMap(readout.label, rows, column_count, spots, known(readout.z_prime))


def known(value: float) -> float | None:
    return None if np.isnan(value) else round(float(value), 3)
