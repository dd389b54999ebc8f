"""What `cellcue-trainer hits` writes and prints."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cellcue.core.wording import counted
from cellcue.io.outputs import ResultsFolder
from cellcue.io.tables import write_table
from cellcue.pages import write_page
from cellcue.replay.freshness import address, read_stamp
from cellcue.replay.output.publish import pictures_of
from cellcue.replay.provenance import RECORD_FILE, read_record
from cellcue_trainer.assess.hits.heat_map import FULL_COLOUR_Z, heat_map, known, z_colour
from cellcue_trainer.assess.hits.plate_map import Well
from cellcue_trainer.assess.hits.scores import PlateScores, Readout
from cellcue_trainer.assess.hits.screen import Screen

PAGE_FILE = "hits.html"
NONE_SCORED = "No sample well could be scored, so there is no telling whether any stands out."

_FILES = (PAGE_FILE, "hits.csv", "wells.csv", "z_prime.csv")
_WELL_COLUMNS = (
    *("plate", "well", "treatment", "role", "nuclei", "label", "fraction", "robust_z", "hit"),
    *("value", "at_least"),
)
_HIT_COLUMNS = (
    *("rank", "plate", "well", "treatment", "label"),
    *("fraction", "control_fraction", "robust_z", "nuclei", "value", "control_value", "at_least"),
)
_HITS_PRINTED = 20


def results_folder(out: Path, overwrite: bool, plate_map: Path) -> ResultsFolder:
    return ResultsFolder(out, "hits", _FILES, overwrite=overwrite, inputs=[plate_map])


def write_results(screen: Screen, results: ResultsFolder) -> None:
    with results.writing() as folder:
        write_table(folder / "hits.csv", _HIT_COLUMNS, _hit_rows(screen))
        write_table(folder / "wells.csv", _WELL_COLUMNS, _well_rows(screen))
        quality = ((p.plate, r.label, known(r.z_prime)) for p in screen.plates for r in p.readouts)
        write_table(folder / "z_prime.csv", ("plate", "label", "z_prime"), quality)
        write_page(
            folder / PAGE_FILE,
            __package__,
            "hits.html",
            screen=screen,
            none_scored=NONE_SCORED,
            stamp=read_stamp(screen.counts.folder, results.path),
            links=_picture_links(screen, results.path),
            heat_maps=[[heat_map(p, r) for r in _by_interest(p)] for p in screen.plates],
            scale={f"{z:g}": z_colour(z) for z in np.linspace(-FULL_COLOUR_Z, FULL_COLOUR_Z, 5)},
        )


def summary_lines(screen: Screen) -> Iterator[str]:
    for plate in screen.plates:
        best = plate.best_z_prime()
        quality = (
            f"Z' {best.z_prime:.2f} for {best.label}"
            if best
            else "no Z' without 2 positive controls"
        )
        yield f"{plate.plate or 'Plate'}: {counted(len(plate.wells), 'well')}, {quality}"
    yield f"Hits: {len(screen.hits)}" if screen.scored_count else NONE_SCORED
    for rank, hit in enumerate(screen.hits[:_HITS_PRINTED], 1):
        place = f"{hit.well.title} {hit.well.treatment}".strip()
        control = hit.readout.text(hit.readout.control)
        yield f"{rank:>3}  {place}: {hit.label} {hit.text} against {control}, z {hit.robust_z:.1f}"


def _picture_links(screen: Screen, out: Path) -> dict[Well, list[tuple[str, str]]]:
    """For each well: its positions, each with the address of its part of the replay's report."""
    counts = screen.counts
    has_record = (counts.folder / RECORD_FILE).exists()
    positions = list(read_record(counts.folder).positions) if has_record else counts.positions
    links = defaultdict(list)
    for position, (page, anchor) in pictures_of(positions).items():
        if well := counts.well_of.get(position):
            links[well].append((position, address(counts.folder / page, out) + anchor))
    return links


def _by_interest(plate: PlateScores) -> list[Readout]:
    """Those that occur on the plate: with the most hits first, and the normal class last."""
    seen = [readout for readout in plate.tested if readout.values.any()]
    return sorted(
        seen, key=lambda r: (r is plate.normal, -r.is_hit.sum(), -np.ptp(r.values) * r.is_class)
    )


def _figures(readout: Readout, row: int) -> dict[str, object]:
    """A class has a fraction, and any other readout a value."""
    value, control = readout.values[row], readout.control
    figures: dict[str, object] = {"label": readout.label, "robust_z": known(readout.robust_z[row])}
    if readout.is_class:
        return figures | {"fraction": round(float(value), 5), "control_fraction": round(control, 5)}
    if np.isnan(value):
        return figures
    values = {"value": float(f"{value:.6g}"), "control_value": float(f"{control:.6g}")}
    return figures | values | {"at_least": int(readout.is_bound[row])}


def _well_fields(plate: PlateScores, row: int) -> dict[str, object]:
    well = plate.wells[row]
    return vars(well) | {"well": well.name, "nuclei": round(plate.nuclei[row])}


def _hit_rows(screen: Screen) -> Iterator[dict[str, object]]:
    for rank, hit in enumerate(screen.hits, 1):
        yield {"rank": rank} | _well_fields(hit.plate, hit.row) | _figures(hit.readout, hit.row)


def _well_rows(screen: Screen) -> Iterator[dict[str, object]]:
    for plate in screen.plates:
        for row in range(len(plate.wells)):
            for readout in plate.readouts:
                is_hit = {"hit": int(readout.is_hit[row])}
                yield _well_fields(plate, row) | _figures(readout, row) | is_hit
