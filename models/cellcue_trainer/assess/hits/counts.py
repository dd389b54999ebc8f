"""A replay's class counts, durations and measurements, gathered by well."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cellcue.core.wording import some
from cellcue.errors import CellcueError
from cellcue.io.own_tables import optional_float, read_own_table
from cellcue.replay.output.part import DIVISIONS_FILE, MEASURES_FILE
from cellcue.replay.output.publish import CLASSES_FILE
from cellcue_trainer.assess.hits.plate_map import Well, locate

DURATIONS = ("duration_s", "cycle_s")


@dataclass(frozen=True)
class WellCounts:
    """`fractions` is `(wells, classes)`, over all frames and fields.

    `nuclei` is a well's count in an average frame: a cell seen in many frames is still one cell.
    `well_of` has the well of each position that has one.
    """

    folder: Path
    wells: list[Well]
    well_of: dict[str, Well]
    positions: list[str]
    classes: list[str]
    fractions: np.ndarray
    nuclei: np.ndarray
    warnings: list[str]

    def measure_names(self) -> list[str]:
        """What the replay has besides classes. That of an earlier release has nothing."""
        if not (path := self.folder / MEASURES_FILE).is_file():
            return []
        names = (row["measure"] for row in read_own_table(path, {"measure": str}))
        return [*DURATIONS, *dict.fromkeys(names)]

    def spans(self, name: str) -> list[np.ndarray]:
        """For each well, `(N, 2)`: the seconds of each mitosis or cycle, and if it is censored."""
        least, censored = f"least_{name}", f"{name.removesuffix('_s')}_censored"
        columns = {"position": str, "birth_s": optional_float, least: float, censored: int}
        spans = defaultdict(list)
        for row in read_own_table(self.folder / DIVISIONS_FILE, columns):  # type: ignore[arg-type]
            # Of the cells that were there at the start, only those that divide have a row.
            if name != "cycle_s" or row["birth_s"] is not None:
                spans[self.well_of.get(row["position"])].append((row[least], row[censored]))
        return [np.array(spans[well], float).reshape(-1, 2) for well in self.wells]

    def medians(self, name: str) -> np.ndarray:
        """For each well, the mean of its fields' medians, weighted by their nuclei."""
        columns = {"position": str, "measure": str, "nuclei": int, "median": float}
        sums: dict[Well | None, np.ndarray] = defaultdict(lambda: np.zeros(2))
        for row in read_own_table(self.folder / MEASURES_FILE, columns):
            if row["measure"] == name:
                well = self.well_of.get(row["position"])
                sums[well] += row["nuclei"] * row["median"], row["nuclei"]
        totals, counts = np.array([sums[well] for well in self.wells]).T
        return totals / np.where(counts > 0, counts, np.nan)


def count_wells(replay_folder: Path, wells: Sequence[Well]) -> WellCounts:
    columns = {"position": str, "label": str, "nuclei": int, "frames": int}
    table = list(read_own_table(replay_folder / CLASSES_FILE, columns))
    if not table:
        raise CellcueError(f"The replay in {replay_folder} classified no nuclei: see its report.")
    positions = list(dict.fromkeys(row["position"] for row in table))
    well_of = locate(positions, wells)
    if not well_of:
        raise CellcueError(
            f"No position ({some(positions)}) is named after a well of the plate map. "
            "Give the map a position column that names each well's positions."
        )
    counts: dict[Well, Counter[str]] = defaultdict(Counter)
    nuclei: dict[Well, float] = defaultdict(float)
    for row in table:
        if well := well_of.get(row["position"]):
            counts[well][row["label"]] += row["nuclei"]
            nuclei[well] += row["nuclei"] / max(row["frames"], 1)
    warnings = []
    if strangers := [position for position in positions if position not in well_of]:
        warnings.append(f"Not in the plate map, so left out: {some(strangers)}.")
    if unseen := [well.title for well in wells if well not in counts]:
        warnings.append(f"In the plate map, but not in the replay: {some(unseen)}.")
    imaged = [well for well in wells if well in counts]
    classes = list(dict.fromkeys(row["label"] for row in table))
    totals = np.array([[counts[well][name] for name in classes] for well in imaged], float)
    fractions = totals / totals.sum(axis=1, keepdims=True).clip(min=1)
    sizes = np.array([nuclei[well] for well in imaged])
    return WellCounts(
        replay_folder, imaged, well_of, positions, classes, fractions, sizes, warnings
    )
