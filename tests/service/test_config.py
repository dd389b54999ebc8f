import inspect
from pathlib import Path

import pytest

from cellcue.cli.daemon import serve
from cellcue.client.controller import check_controller
from cellcue.errors import CellcueError
from cellcue.service.config import ServeConfig, load_config


def load(folder, text, **options):
    (folder / "cellcue.toml").write_text(text)
    return load_config(folder / "cellcue.toml", **options)


def test_every_option_is_a_key_and_every_key_is_documented():
    assert set(inspect.signature(serve).parameters) - {"config"} <= set(ServeConfig.model_fields)
    manual = (Path(__file__).parents[2] / "docs/daemon.md").read_text()
    assert [key for key in ServeConfig.model_fields if key not in manual] == []


def test_paths_are_relative_to_where_they_were_written(tmp_path):
    config = load(tmp_path, 'bundle = "mine.cue"\nstate-dir = "state"', keys=Path("keys"))
    assert (config.bundle, config.state_dir) == (str(tmp_path / "mine.cue"), tmp_path / "state")
    assert config.keys == Path.cwd() / "keys"
    assert load(tmp_path, 'bundle = "hela-h2b"').bundle == "hela-h2b"


def test_an_option_overrides_its_key(tmp_path):
    config = load(
        tmp_path, "diameter = 20\nframes = 6000\ndry_run = true", diameter=30, frames=None
    )
    assert (config.diameter, config.frames, config.dry_run) == (30, "tcp://127.0.0.1:6000", True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((blank, "is empty") for blank in ("", "\n", "\0" * 512, "\ufeff\r\n")),
        ("dryrun = true", "Did you mean 'dry_run'"),
        ('frames = "jetson"', "not an address"),
        ('allow = "microscope-pc"', "not an IP address"),
        ('allow = ["0.0.0.0/0"]', "everyone"),
        ('dialect = "morse"', "unknown dialect"),
        ('dialect = "line"\ntemplate = "{x_um}"', "calibration"),
        ('serial = "p"\n[[rules]]\nname = "r"\nevent = "anaphase_onset"\npin = 999', "Rule 'r'"),
    ],
)
def test_a_mistake_is_named_before_the_start(tmp_path, text, cause):
    with pytest.raises(CellcueError, match=cause):
        check_controller(load(tmp_path, text))


@pytest.mark.parametrize("socket", ["frames", "results", "control"])
def test_another_address_needs_keys_or_peers(socket):
    public = {socket: "tcp://192.0.2.1:6000"}
    with pytest.raises(CellcueError, match=f"{socket} = .* not a loopback address"):
        load_config(**public).check_sockets()
    load_config(**public, keys="keys").check_sockets()
    load_config(**public, allow=["192.0.2.7, 192.0.2.128/25"]).check_sockets()
