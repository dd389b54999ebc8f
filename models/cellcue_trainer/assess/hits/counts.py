"""A replay's class counts, added up by well."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cellcue.errors import CellcueError
from cellcue.io.tables import read_table
from cellcue_trainer.assess.hits.plate_map import Well, locate

_CLASSES_FILE = "classes.csv"
_MAX_NAMED = 8


@dataclass(frozen=True)
class WellCounts:
    """`fractions` is `(wells, classes)`, over all frames and fields.

    `nuclei` is a well's count in an average frame: a cell seen in many frames is still one cell.
    """

    wells: list[Well]
    classes: list[str]
    fractions: np.ndarray
    nuclei: np.ndarray
    warnings: list[str]


def count_wells(replay_folder: Path, wells: Sequence[Well]) -> WellCounts:
    path = replay_folder / _CLASSES_FILE
    if not path.is_file():
        raise CellcueError(f"{path} does not exist: give the --out folder of cellcue replay.")
    table = read_table(path, ["position", "label", "nuclei", "frames"])
    positions = list(dict.fromkeys(row["position"] for row in table))
    well_of = locate(positions, wells)
    if not well_of:
        raise CellcueError(
            f"No position ({_some(positions)}) is named after a well of the plate map. "
            "Give the map a position column that names each well's positions."
        )
    counts: dict[Well, Counter[str]] = defaultdict(Counter)
    nuclei: dict[Well, float] = defaultdict(float)
    for row in table:
        if well := well_of.get(row["position"]):
            counts[well][row["label"]] += row.integer("nuclei")
            nuclei[well] += row.integer("nuclei") / max(row.integer("frames"), 1)
    warnings = []
    if strangers := [position for position in positions if position not in well_of]:
        warnings.append(f"Not in the plate map, so left out: {_some(strangers)}.")
    if unseen := [f"{well.plate} {well.name}".strip() for well in wells if well not in counts]:
        warnings.append(f"In the plate map, but not in the replay: {_some(unseen)}.")
    imaged = [well for well in wells if well in counts]
    classes = list(dict.fromkeys(row["label"] for row in table))
    totals = np.array([[counts[well][name] for name in classes] for well in imaged], float)
    fractions = totals / totals.sum(axis=1, keepdims=True).clip(min=1)
    return WellCounts(imaged, classes, fractions, np.array([nuclei[w] for w in imaged]), warnings)


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED} more" if names[_MAX_NAMED:] else ""
    return ", ".join(names[:_MAX_NAMED]) + more
