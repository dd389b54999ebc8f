"""Rules that span positions or channels, through the command."""

import numpy as np
import pytest
import tifffile

from cellcue.errors import CellcueError
from tests.replay.support import INTERVAL_S, dividing_movie, invoke, rows

CALIBRATION = "[calibration]\num_per_px = [[1, 0], [0, 1]]\nframe_px = [240, 200]\n"
BRIGHT = '[[rules]]\nname = "bright"\nmeasure = "{}"\nabove = 250\n'


def replayed(folder, config, *options):
    (folder / "c.toml").write_text(config)
    out, movie = folder / "out", folder / "movie.ome.tif"
    invoke(movie, "--out", out, "--overwrite", "--config", folder / "c.toml", *options)
    return rows(out / "triggers.csv")


def test_overlapping_tiles_fire_once_with_any_number_of_workers(tmp_path):
    movie = dividing_movie(shape=(200, 280))
    with tifffile.TiffWriter(tmp_path / "movie.ome.tif", ome=True) as file:
        for left in (0, 40):
            stage = {"PositionX": [left] * len(movie), "PositionY": [0] * len(movie)}
            units = {f"{key}Unit": ["µm"] * len(movie) for key in stage}
            metadata = {"axes": "TYX", "Name": f"at {left}", "Plane": stage | units}
            file.write(movie[..., left : left + 240], metadata=metadata)
    options = ("--interval", INTERVAL_S, "--diameter", 22, "--workers")
    fired = replayed(tmp_path, CALIBRATION, *options, 1)
    places_um = np.array([complex(float(row["x_um"]), float(row["y_um"])) for row in fired])
    assert len(fired) >= 3 and (np.abs(places_um[:, None] - places_um) < 11).sum() == len(fired)
    assert "fired_elsewhere" in {row["reason"] for row in rows(tmp_path / "out/held_back.csv")}
    assert replayed(tmp_path, CALIBRATION, *options, 2) == fired


def test_a_rule_on_a_reporter_fires_and_a_misspelt_one_stops_the_replay(tmp_path):
    movie = dividing_movie(count=4)
    reporter = np.full_like(movie, 100)
    reporter[2:] = movie[2:]
    metadata = {"axes": "TCYX", "Channel": {"Name": ["H2B", "geminin"]}}
    tifffile.imwrite(tmp_path / "movie.ome.tif", np.stack([movie, reporter], 1), metadata=metadata)
    options = ("--interval", INTERVAL_S, "--channel", "H2B", "--channel", "geminin")
    fired = replayed(tmp_path, BRIGHT.format("mean_geminin"), *options)
    cells = {(row["seq"], row["track"]): row for row in rows(tmp_path / "out/cells.csv")}
    assert len(fired) > 5 and min(row["seq"] for row in fired) == "2"
    for cell in (cells[row["seq"], row["track"]] for row in fired):
        assert float(cell["mean_geminin"]) == float(cell["mean_H2B"]) > 250
    with pytest.raises(CellcueError, match="Did you mean 'mean_geminin'"):
        replayed(tmp_path, BRIGHT.format("mean_gemnin"), *options)
