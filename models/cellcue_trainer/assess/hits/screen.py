"""From a replay and a plate map to each plate's scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cellcue.core.wording import some
from cellcue.errors import CellcueError, suggest
from cellcue_trainer.assess.hits import readouts
from cellcue_trainer.assess.hits.counts import DURATIONS, WellCounts, count_wells
from cellcue_trainer.assess.hits.plate_map import NEGATIVE, SAMPLE, read_plate_map
from cellcue_trainer.assess.hits.scores import (
    MIN_CONTROLS,
    Hit,
    PlateScores,
    Readout,
    call_hits,
    ranked_hits,
)


@dataclass(frozen=True)
class HitOptions:
    """`classes` and `measures` are what to compare; with neither, all classes.

    `negative` and `positive` name control treatments.
    """

    classes: Sequence[str]
    negative: Sequence[str]
    positive: Sequence[str]
    threshold: float
    min_nuclei: int
    measures: Sequence[str] = ()


@dataclass(frozen=True)
class Screen:
    counts: WellCounts
    plates: list[PlateScores]
    hits: list[Hit]
    warnings: list[str]
    options: HitOptions

    @property
    def scored_count(self) -> int:
        return sum(plate.scored_count for plate in self.plates)


def score_screen(replay_folder: Path, plate_map: Path, options: HitOptions) -> Screen:
    wells = read_plate_map(plate_map, options.negative, options.positive)
    counts = count_wells(replay_folder, wells)
    measures = _spelt(options.measures, counts.measure_names(), "measure")
    classes = _spelt(options.classes, counts.classes, "class") or (
        [] if measures else counts.classes
    )
    by_well = {m: counts.spans(m) if m in DURATIONS else counts.medians(m) for m in measures}
    plates = []
    for name in dict.fromkeys(well.plate for well in counts.wells):
        rows = [row for row, well in enumerate(counts.wells) if well.plate == name]
        plate = _with_classes(counts, name, rows, classes, options.min_nuclei)
        for measure, values in by_well.items():
            own = [values[row] for row in rows]
            plate.readouts.append(_measured(plate, measure, own, options.min_nuclei))
        call_hits(plate, options.threshold)
        plates.append(plate)
    warnings = [*counts.warnings, *_unscored(plates, options.min_nuclei)]
    return Screen(counts, plates, ranked_hits(plates), warnings, options)


def _spelt(typed: Sequence[str], names: Sequence[str], kind: str) -> list[str]:
    spelling = {name.casefold(): name for name in names}
    for name in typed:
        if name.casefold() not in spelling:
            way_out = suggest(name, names) if names else "Replay again with this release."
            raise CellcueError(f"There is no {kind} {name!r}. {way_out}")
    return list(dict.fromkeys(spelling[name.casefold()] for name in typed))


def _with_classes(
    counts: WellCounts, name: str, rows: list[int], tested: Sequence[str], min_nuclei: int
) -> PlateScores:
    wells, nuclei = [counts.wells[row] for row in rows], counts.nuclei[rows]
    usable = nuclei >= min_nuclei
    negative = usable & [well.role == NEGATIVE for well in wells]
    if negative.sum() < MIN_CONTROLS:
        raise CellcueError(
            f"{name or 'The plate'} has {negative.sum()} negative controls with {min_nuclei} or "
            f"more nuclei, and needs {MIN_CONTROLS}. Write negative in the map's role column, "
            "name their treatment with --negative, or lower --min-nuclei."
        )
    classes = [
        readouts.class_readout(label, fractions, nuclei, usable, negative)
        for label, fractions in zip(counts.classes, counts.fractions[rows].T, strict=True)
    ]
    for readout in classes:
        readout.is_tested = readout.label in tested
    return PlateScores(name, wells, nuclei, max(classes, key=lambda r: r.control), classes)


def _measured(plate: PlateScores, name: str, by_well: list[np.ndarray], min_nuclei: int) -> Readout:
    negative = plate.roles == NEGATIVE
    if name in DURATIONS:
        readout = readouts.duration_readout(name, by_well, negative)
        need = f"{readouts.MIN_MITOSES} or more rows for it in divisions.csv"
    else:
        values = np.where(plate.nuclei >= min_nuclei, by_well, np.nan)
        is_sample = plate.roles == SAMPLE
        readout = readouts.measurement_readout(name, values, plate.nuclei, negative, is_sample)
        need = "that channel"
    if readout is None:
        raise CellcueError(
            f"To compare {name}, {plate.plate or 'the plate'} needs {MIN_CONTROLS} negative "
            f"controls with {need}. Image more of them, or leave --measure {name} out."
        )
    return readout


def _unscored(plates: Sequence[PlateScores], min_nuclei: int) -> list[str]:
    wells = [(plate, row, well.title) for plate in plates for row, well in enumerate(plate.wells)]
    warnings = []
    if sparse := [title for plate, row, title in wells if plate.nuclei[row] < min_nuclei]:
        warnings.append(
            f"Not scored, with fewer than {min_nuclei} nuclei (a treatment may be toxic): "
            f"{', '.join(sparse)}."
        )
    for name in (readout.label for readout in plates[0].readouts if not readout.is_class):
        lacking = [
            title
            for plate, row, title in wells
            if np.isnan(plate.readout(name).robust_z[row]) and title not in sparse
        ]
        if lacking:
            warnings.append(f"Too few cells have a {name} to score it in: {some(lacking)}.")
    return warnings
