"""`cellcue run`: an experiment in one TOML file."""

import json
from pathlib import Path

import pytest

from cellcue.cli import running
from cellcue.client.micromanager.experiment_file import load_experiment
from cellcue.errors import CellcueError
from tests.support import run

ROOT = Path(__file__).parents[3]
EXAMPLE = (ROOT / "examples/follow.toml").read_text(encoding="utf-8")


def edited(tmp_path, old="", new=""):
    assert old in EXAMPLE
    path = tmp_path / "follow.toml"
    path.write_text(EXAMPLE.replace(old, new, 1), encoding="utf-8")
    return path


def test_the_example_is_calibrated_and_run_by_commands_alone(tmp_path):
    path = tmp_path / "follow.toml"
    short = EXAMPLE.partition("# That of the simulated")[0].replace("loops = 15", "loops = 3")
    path.write_text(short.replace("duration = 600", "duration = 60"), encoding="utf-8")
    with pytest.raises(CellcueError, match="--calibrate"):
        running.run(path)
    running.calibrate(path)
    done = run("cellcue", "run", path)
    assert done.returncode == 0, done.stderr
    [notes] = tmp_path.glob("images/*/triggers.jsonl")
    ended = [line for line in map(json.loads, notes.read_text().splitlines()) if "event" in line]
    assert ended and all(line["event"]["track"] == line["track"] for line in ended)
    assert list(notes.parent.glob("follow_ups/*_closing_t0001_c0001.tif"))
    replayed = run("cellcue", "replay", notes.parent, "--out", tmp_path / "out")
    assert replayed.returncode == 0, replayed.stderr


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("exposure = 50", "exposur = 50", r"survey.channels\[1\].exposur. Did you mean 'exposure'"),
        ("z_plan = { range = 3", "zplan = { range = 3", r"watch.zplan. Did you mean 'z_plan'"),
        ("interval_s", "intervall_s", "Did you mean 'interval_s'"),
        ('rule = "metaphase"', 'rule = "metafase"', "Did you mean 'metaphase'"),
        ('"Label"', '"Lable"', "Did you mean 'Label'"),
        ("[survey]", "[daemon]\n[survey]", "move calibration, rules to the daemon's"),
        ('"simulated"', '"scope.cfg"', "scope.cfg does not exist"),
        (
            "z_plan = { range = 3, step = 1.5 }",
            "time_plan = { interval = 1, loops = 2 }",
            "interval_s",
        ),
    ],
)
def test_a_mistake_is_named_before_anything_moves(tmp_path, monkeypatch, old, new, complaint):
    monkeypatch.setattr("cellcue.pipeline.Pipeline.warm_up", lambda _: None)
    monkeypatch.setattr(running, "_log_to_terminal", lambda: None)
    with pytest.raises(CellcueError, match=complaint):
        running.run(edited(tmp_path, old, new))
    assert not (tmp_path / "images").exists()


def test_paths_are_relative_to_the_file(tmp_path):
    plan = load_experiment(edited(tmp_path, '"simulated"', '"scope.cfg"'))
    assert (Path(plan.microscope).parent, plan.folder) == (tmp_path, tmp_path / "images")


def test_the_guide_shows_the_example():
    guide = (ROOT / "docs/follow.md").read_text(encoding="utf-8")
    assert EXAMPLE.partition("# That of the simulated")[0].strip() in guide
