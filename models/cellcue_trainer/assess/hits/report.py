"""`cellcue-trainer hits`: from a replay and a plate map to the tables and the page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cellcue.errors import CellcueError
from cellcue.io.tables import write_table
from cellcue.pages import write_page
from cellcue_trainer.assess.hits.counts import count_wells
from cellcue_trainer.assess.hits.heat_map import FULL_COLOUR_Z, heat_map, known, z_colour
from cellcue_trainer.assess.hits.plate_map import read_plate_map
from cellcue_trainer.assess.hits.scores import Hit, PlateScores, ranked_hits, readouts, score_plate

PAGE_FILE = "hits.html"

_FILES = ("hits.csv", "wells.csv", "z_prime.csv", PAGE_FILE)
_WELL_COLUMNS = ("plate", "well", "treatment", "role", "nuclei", "label", "fraction", "robust_z")
_HIT_COLUMNS = (
    *("rank", "plate", "well", "treatment", "label"),
    *("fraction", "control_fraction", "robust_z", "nuclei"),
)


@dataclass(frozen=True)
class HitOptions:
    """`classes` are those to look for. `negative` and `positive` name control treatments."""

    classes: Sequence[str]
    negative: Sequence[str]
    positive: Sequence[str]
    threshold: float
    min_nuclei: int


@dataclass(frozen=True)
class Screen:
    classes: list[str]
    readouts: list[int]
    plates: list[PlateScores]
    hits: list[Hit]
    warnings: list[str]
    options: HitOptions

    def best_z_prime(self, plate: PlateScores) -> tuple[str, float] | None:
        """The class that parts the plate's controls best, and its Z'."""
        scored = [(self.classes[k], float(plate.z_prime[k])) for k in self.readouts]
        usable = [entry for entry in scored if not np.isnan(entry[1])]
        return max(usable, key=lambda entry: entry[1], default=None)


def score_screen(replay_folder: Path, plate_map: Path, options: HitOptions) -> Screen:
    counts = count_wells(
        replay_folder, read_plate_map(plate_map, options.negative, options.positive)
    )
    chosen = readouts(counts, options.classes)
    plates = [
        score_plate(counts, plate, chosen, options.threshold, options.min_nuclei)
        for plate in dict.fromkeys(well.plate for well in counts.wells)
    ]
    warnings = list(counts.warnings)
    too_few = np.flatnonzero(counts.nuclei < options.min_nuclei)
    if sparse := [f"{counts.wells[k].plate} {counts.wells[k].name}".strip() for k in too_few]:
        warnings.append(
            f"Not scored, with fewer than {options.min_nuclei} nuclei (a treatment may be toxic): "
            f"{', '.join(sparse)}."
        )
    hits = ranked_hits(plates, counts.classes)
    return Screen(counts.classes, chosen, plates, hits, warnings, options)


def write_results(screen: Screen, out: Path, overwrite: bool) -> None:
    if not overwrite and (earlier := [name for name in _FILES if (out / name).exists()]):
        raise CellcueError(
            f"{out} already holds {earlier[0]}. Give another --out, or add --overwrite."
        )
    write_table(out / "hits.csv", _HIT_COLUMNS, _hit_rows(screen))
    write_table(out / "wells.csv", (*_WELL_COLUMNS, "hit"), _well_rows(screen))
    quality = (
        (plate.plate, label, known(plate.z_prime[k]))
        for plate in screen.plates
        for k, label in enumerate(screen.classes)
    )
    write_table(out / "z_prime.csv", ("plate", "label", "z_prime"), quality)
    write_page(
        out / PAGE_FILE,
        __package__,
        "hits.html",
        screen=screen,
        heat_maps=[
            [heat_map(plate, k, screen.classes[k]) for k in _by_interest(plate, screen.readouts)]
            for plate in screen.plates
        ],
        scale={f"{z:g}": z_colour(z) for z in np.linspace(-FULL_COLOUR_Z, FULL_COLOUR_Z, 5)},
    )


def summary_lines(screen: Screen) -> Iterator[str]:
    for plate in screen.plates:
        best = screen.best_z_prime(plate)
        quality = f"Z' {best[1]:.2f} for {best[0]}" if best else "no Z' without 2 positive controls"
        yield f"{plate.plate or 'Plate'}: {len(plate.wells)} wells, {quality}"
    yield f"Hits: {len(screen.hits)}"
    for rank, hit in enumerate(screen.hits[:20], 1):
        place = " ".join(filter(None, (hit.well.plate, hit.well.name, hit.well.treatment)))
        yield (
            f"{rank:>3}  {place}: {hit.label} {hit.fraction:.1%} against "
            f"{hit.control_fraction:.1%}, z {hit.robust_z:.1f}"
        )


def _by_interest(plate: PlateScores, classes: Sequence[int]) -> list[int]:
    """The classes that occur on the plate, those with the most hits first."""
    seen = [k for k in classes if plate.fractions[:, k].any()]
    return sorted(seen, key=lambda k: (-plate.is_hit[:, k].sum(), -np.ptp(plate.fractions[:, k])))


def _hit_rows(screen: Screen) -> Iterator[tuple[object, ...]]:
    for rank, hit in enumerate(screen.hits, 1):
        fractions = (round(hit.fraction, 5), round(hit.control_fraction, 5))
        named = (hit.well.plate, hit.well.name, hit.well.treatment, hit.label)
        yield rank, *named, *fractions, known(hit.robust_z), round(hit.nuclei)


def _well_rows(screen: Screen) -> Iterator[tuple[object, ...]]:
    for plate in screen.plates:
        for row, well in enumerate(plate.wells):
            named = (well.plate, well.name, well.treatment, well.role, round(plate.nuclei[row]))
            for k, label in enumerate(screen.classes):
                scores = (round(float(plate.fractions[row, k]), 5), known(plate.robust_z[row, k]))
                yield *named, label, *scores, int(plate.is_hit[row, k])
