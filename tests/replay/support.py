"""Small recordings for the tests, and reading what a replay wrote."""

import csv

import numpy as np
import tifffile
from typer.testing import CliRunner

from cellcue.cli.replay import app
from cellcue.replay import ReadOptions, open_recording
from cellcue.sim import Specimen

INTERVAL_S = 120


def noise(*shape):
    """Planes of 24 x 32 px that all differ, so that a mix-up shows."""
    return np.random.default_rng(0).integers(1, 4000, (*shape, 24, 32), dtype=np.uint16)


def read_all(path, **options):
    """The recording's frames, and its warnings."""
    with open_recording(path, ReadOptions(**options)) as recording:
        return list(recording.frames()), recording.warnings()


def pixels(frames, position=None):
    return np.stack([f.pixels for f in frames if position in (None, f.position)])


def dividing_movie(seed=0, count=16, shape=(200, 240)):
    specimen = Specimen(
        seed, shape, 12, interval_s=INTERVAL_S, dividing_share=0.5, dividing_within_s=1500
    )
    return pixels(specimen.frames(count))


def save_movie(path, movie):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, movie, imagej=True, metadata={"axes": "TYX", "finterval": INTERVAL_S})
    return path


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def invoke(*arguments):
    """Run `cellcue replay` in this process, which has its kernels loaded already."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output
