"""What the Python API takes, and its tables."""

import io

import pandas as pd
import pytest

from cellcue.core.frame import Frame
from cellcue.errors import CellcueError
from cellcue.replay import replay, replay_tables
from cellcue.replay.sources import frames_of
from tests.replay.support import INTERVAL_S, invoke, noise, pixels, save_movie


def test_the_data_frames_are_the_commands_tables(tmp_path, movie):
    (config := tmp_path / "c.toml").write_text(
        'serial = "COM3"\n[[rules]]\nname = "two"\nevent = "anaphase_onset"\nmax_per_run = 2\n'
    )
    path = save_movie(tmp_path / "array.tif", movie)
    invoke(path, "--out", tmp_path, "--config", config, "--geff")
    tables = replay_tables(iter(movie), interval_s=INTERVAL_S, config=config)
    assert tables.triggers["rule"].tolist() == ["two", "two"]
    assert (tables.divisions["outcome"] == "divided").sum() >= 3
    for name, table in tables._asdict().items():
        as_saved = pd.read_csv(io.StringIO(table.to_csv(index=False)))
        pd.testing.assert_frame_equal(as_saved, pd.read_csv(tmp_path / f"{name}.csv"))
    assert (tmp_path / "tracks/array.geff").is_dir()


def test_a_generator_is_asked_for_one_frame_at_a_time(tmp_path, movie):
    (config := tmp_path / "c.toml").write_text("diameter = 20")
    frames = (Frame("well", seq, 7.0 * seq, plane) for seq, plane in enumerate(movie))
    first = next(replay(frames, settings=str(config)))
    assert (first.position, first.diameter_px, next(frames).seq) == ("well", 20, 1)


def test_a_generators_arrays_take_the_options_of_a_whole_movie():
    options = {"interval_s": 5, "axes": "TZCYX", "channels": [2, 1]}
    frames = list(frames_of(iter(noise(2, 5, 2)), options, 1))
    assert (pixels(frames) == noise(2, 5, 2).max(axis=1)[:, ::-1]).all()
    assert (frames[1].time_s, frames[1].channels) == (5, ("2", "1"))


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (noise(2), {"interval": 1}, "Did you mean 'interval_s'"),
        (iter(noise(2)), {}, "give interval_s"),
        (iter(noise(2, 2)), {"interval_s": 1}, "axes='TCYX'"),
        (["a.tif", "b.tif"], {}, "give their folder"),
        (7, {}, "needs a path"),
    ],
)
def test_a_mistake_names_its_cause(source, options, message):
    with pytest.raises(CellcueError, match=message):
        list(frames_of(source, options, 1))
