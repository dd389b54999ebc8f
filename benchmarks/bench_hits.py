"""A simulated plate with planted wells, scored with bundles from 100 active labels and from all."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile
from scipy.spatial import KDTree

from benchmarks.figures import Figure
from benchmarks.replaying import replay_here
from cellcue.bundle.loading import bundle_bytes, shipped_segmenter
from cellcue.io.tables import write_table
from cellcue.sim import Specimen
from cellcue.vision.vignettes import cut_vignettes
from cellcue_trainer.assess.hits.screen import HitOptions, score_screen
from cellcue_trainer.data.cells import CROP_PX, DIAMETER_PX, LabelledCells
from cellcue_trainer.labelling.active.features import describe
from cellcue_trainer.labelling.active.loop import label_actively
from cellcue_trainer.training import train

_WELLS = [f"{row}{column:02}" for row in "ABCDEFGH" for column in range(1, 13)]
_POSITIVE_MIX = {"metaphase": 0.4}
_PLANTED = {
    "B04": {"metaphase": 0.3},
    "C09": {"metaphase": 0.15},
    "D06": {"apoptosis": 0.3},
    "F03": {"apoptosis": 0.15},
    "G10": {"prometaphase": 0.3},
    "H07": {"prometaphase": 0.15},
}
_ROLE_OF_COLUMN = {"01": "negative", "02": "negative", "12": "positive"}
_PILOT_MIXES = [{}] * 8 + [{"metaphase": 0.2}, {"apoptosis": 0.2}, {"prometaphase": 0.2}] * 2


def measure() -> Iterator[Figure]:
    pool = _pilot_cells()
    asked = label_actively(describe(pool.vignettes), lambda row: int(pool.targets[row]), count=100)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        _write_plate(scratch)
        for title, cells in (
            ("100 active labels", pool.take(asked)),
            (f"all {len(pool)} labels", pool),
        ):
            (scratch / "b.cue").write_bytes(bundle_bytes(train(cells).bundle))
            options = ("--bundle", scratch / "b.cue", "--diameter", DIAMETER_PX, "--workers", 1)
            replay_here(scratch / "plate", "--out", scratch / "out", *options)
            screen = score_screen(
                scratch / "out", scratch / "map.csv", HitOptions((), (), (), 3, 20)
            )
            leading = screen.hits[: len(_PLANTED)]
            found = sum(hit.label in _PLANTED.get(hit.well.name, ()) for hit in leading)
            others = sum(hit.well.name not in _PLANTED for hit in screen.hits)
            z_prime = screen.plates[0].readout("metaphase").z_prime
            name = f"simulated, {title}: planted wells that lead the list"
            yield Figure(name, found, at_least=len(_PLANTED))
            yield Figure(f"simulated, {title}: other wells on the list", others)
            yield Figure(f"simulated, {title}: Z' for metaphase", z_prime)


def _field(seed: int, phase_mix: dict[str, float]) -> Specimen:
    return Specimen(seed, (768, 768), 150, DIAMETER_PX, phase_mix=phase_mix)


def _write_plate(scratch: Path) -> None:
    roles = {well: _ROLE_OF_COLUMN.get(well[1:], "sample") for well in _WELLS}
    write_table(scratch / "map.csv", ["well", "role"], roles.items())
    (scratch / "plate").mkdir()
    for seed, well in enumerate(_WELLS):
        mix = _POSITIVE_MIX if roles[well] == "positive" else _PLANTED.get(well, {})
        tifffile.imwrite(scratch / f"plate/{well}.tif", _field(seed, mix).frame(0).pixels)


def _pilot_cells() -> LabelledCells:
    """The nuclei found in other fields than the plate's, each with the nearest true phase."""
    vignettes, labels, groups = [], [], []
    for seed, mix in enumerate(_PILOT_MIXES, 1000):
        field = _field(seed, mix)
        planes, truth = field.frame(0).planes, field.cells_at(0)
        nuclei = shipped_segmenter().find_nuclei(planes[0], DIAMETER_PX)
        _, nearest = KDTree(np.c_[truth.x_px, truth.y_px]).query(np.c_[nuclei.x_px, nuclei.y_px])
        vignettes.append(cut_vignettes(planes, nuclei.x_px, nuclei.y_px, CROP_PX, 1.0))
        labels += truth.phase[nearest].tolist()
        groups += [str(seed)] * len(nuclei)
    names = [str(row) for row in range(len(labels))]
    return LabelledCells(np.concatenate(vignettes), labels, groups, names, DIAMETER_PX)
