"""A plate drawn well by well, coloured by robust z-score."""

from dataclasses import dataclass

import numpy as np

from cellcue_trainer.assess.hits.plate_map import Well, row_letters
from cellcue_trainer.assess.hits.scores import PlateScores

FULL_COLOUR_Z = 10.0

_STANDARD_PLATES = ((2, 3), (4, 6), (8, 12), (16, 24), (32, 48))
_BLUE_WHITE_RED = np.array([(33, 102, 172), (247, 247, 247), (190, 30, 45)])


@dataclass(frozen=True)
class Spot:
    """`robust_z` is None for a well with too few nuclei."""

    well: Well
    colour: str
    fraction: float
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


def heat_map(plate: PlateScores, class_index: int, label: str) -> HeatMap:
    needed = (max(well.row for well in plate.wells), max(well.column for well in plate.wells))
    fitting = (size for size in _STANDARD_PLATES if size[0] >= needed[0] and size[1] >= needed[1])
    row_count, column_count = next(fitting, needed)
    spots = []
    for row, well in enumerate(plate.wells):
        robust_z = known(plate.robust_z[row, class_index])
        colour = "#999" if robust_z is None else z_colour(robust_z)
        fraction, is_hit = plate.fractions[row, class_index], plate.is_hit[row, class_index]
        spots.append(Spot(well, colour, float(fraction), robust_z, bool(is_hit)))
    rows = [row_letters(row + 1) for row in range(row_count)]
    return HeatMap(label, rows, column_count, spots, known(plate.z_prime[class_index]))


def known(value: float) -> float | None:
    return None if np.isnan(value) else round(float(value), 3)
