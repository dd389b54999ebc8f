"""How the files in `0.1.0/` were made. It runs only under that release, from simulated pixels.

    python write_0_1_0.py EMPTY_FOLDER

Afterwards the ledger, which is mostly zeros, is compressed, and the label project's one absolute
path is replaced by one that exists nowhere, as after a move to another computer.
"""

import contextlib
import gzip
import importlib
import json
import os
import sqlite3
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile

from cellcue.demo.daemon_process import DaemonProcess
from cellcue.features.costs import measure_costs, save_costs
from cellcue.sim import Specimen
from cellcue.vision.vignettes import cut_vignettes
from cellcue_trainer.export import save_bundle
from cellcue_trainer.labelling.opening import open_pool
from cellcue_trainer.labelling.points import cut_point, open_image
from cellcue_trainer.labelling.sources import SourceSettings
from cellcue_trainer.settings import TrainingSettings
from cellcue_trainer.training import train

CONFIG = """bundle = "groups.cue"
diameter = 22

[[rules]]
name = "onset"
event = "anaphase_onset"
max_per_run = 50
deadline_s = 600

[[rules]]
name = "arm"
enter = "metaphase"
max_per_position = 1
deadline_s = 600
"""


def cellcue(*arguments):
    subprocess.run([sys.executable, "-m", "cellcue", *arguments], check=True)


def write_bundles():
    mix = {"metaphase": 0.3, "apoptosis": 0.3}
    specimen = Specimen(1, (400, 400), 60, 24.0, 20.0, phase_mix=mix)
    cells = specimen.cells_at(0.0)
    kept = np.isin(cells.phase, ("interphase", *mix))
    vignettes = cut_vignettes(specimen.frame(0).planes, cells.x_px[kept], cells.y_px[kept], 64)
    labels = [str(phase) for phase in np.array(cells.phase)[kept]]
    names = [str(row) for row in range(len(labels))]
    labelled = importlib.import_module("cellcue_trainer.cells").LabelledCells(
        vignettes, labels, [""] * len(labels), names, diameter_px=24
    )
    probes, answers = vignettes[:4].round().astype(np.uint16), {}
    for name, groups in (("groups", ()), ("learned", ("Learned",))):
        settings = TrainingSettings(
            name, groups=("Ring Profile", *groups), model="linear", steps=40, max_networks=1
        )
        bundle = train(labelled, settings).bundle
        save_bundle(bundle, Path(f"{name}.cue"))
        answers |= {
            name: bundle.classify(probes),
            f"{name}_live": bundle.classify(probes, live=True),
        }
    np.savez_compressed("classified.npz", vignettes=probes, **answers)


def write_calibration():
    specimen, offsets_px = Specimen(3, (240, 240), 40), [(0, 0), (30, 0), (0, 30), (-20, 10)]
    planes = [specimen.render(0.0, offset_px) for offset_px in offsets_px]
    tifffile.imwrite("moves.tif", np.array(planes), imagej=True, metadata={"axes": "TYX"})
    rows = "".join(f"{x / 2},{y / 2}\n" for x, y in offsets_px)
    Path("moves.csv").write_text(f"x_um,y_um\n{rows}")
    Path("cellcue.toml").write_text(CONFIG)
    cellcue("calibrate", "moves.tif", "--stage", "moves.csv", "--out", "cellcue.toml")


def write_state():
    dish = Specimen(1, (96, 96), 4, interval_s=300, dividing_share=1, dividing_within_s=1500)
    options, results = ("--config", "cellcue.toml", "--record"), []
    with DaemonProcess(*options, state_dir=Path("state")) as daemon, daemon.client() as client:
        for frame in dish.frames(8):
            if frame.seq == 7:
                daemon.commands().disarm()
            results.append(client.process(replace(frame, position="A1", run="night")))
    told = {
        key: [t for result in results for t in result[key]] for key in ("triggers", "held_back")
    }
    Path("results.json").write_text(json.dumps(told, indent=1) + "\n")
    Path("state/ledger.gz").write_bytes(gzip.compress(Path("state/ledger").read_bytes(), mtime=0))
    return dish


def write_project(dish):
    tifffile.imwrite("movie.tif", dish.frame(0).pixels)
    with open_pool(Path("cells.labels"), [Path("movie.tif")], SourceSettings(22.0)) as (
        project,
        pool,
    ):
        ids = [project.add_class(name) for name in ("interphase", "plate", "metaphase")]
        for row, class_id in enumerate(ids[:2]):
            place = pool.place(row)
            project.keep_point(place, *cut_point(project, open_image(pool, place.digest), place))
            project.mark(place, class_id, "learn")
        project.merge_class(ids[1], ids[2])
    with contextlib.closing(sqlite3.connect("cells.labels", isolation_level=None)) as sql:
        sql.executescript("UPDATE sources SET path = '/moved/movie.tif'; VACUUM;")


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    write_bundles()
    write_calibration()
    write_project(write_state())
    save_costs(measure_costs(["Ring Profile"]), Path("costs.json"))
    for scratch in ("moves.tif", "moves.csv", "state/ledger", "cells.labels.cache"):
        Path(scratch).unlink()
