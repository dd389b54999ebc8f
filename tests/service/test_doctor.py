import os
import re

import pytest

from cellcue.service.doctor import Doctor
from tests.support import run


@pytest.fixture
def examine(tmp_path):
    """Run one check on a machine whose `/sys` and `/etc` are in `tmp_path`."""

    def examine(check, settings="", files=()):
        for name, text in dict(files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        (tmp_path / "cellcue.toml").write_text(settings)
        return dict(Doctor(tmp_path / "cellcue.toml", tmp_path).examine([check]))[check]

    return examine


def test_a_healthy_machine_is_left_as_it_was(tmp_path):
    wire, terminal = os.openpty()
    config = tmp_path / "cellcue.toml"
    config.write_text(f'serial = "{os.ttyname(terminal)}"\nstate_dir = "state"\njournal_mb = 1')
    done = run("cellcue", "doctor", "--config", config)
    os.close(wire)
    os.close(terminal)
    assert done.returncode == 0, done.stdout
    for check in ("config", "bundle", "serial", "nvgetty", "disk"):
        assert f"ok   {check}" in done.stdout
    assert re.search(r"frame +\d+ ms for 1100 x 700 px with 3\d\d nuclei", done.stdout)
    assert list(tmp_path.iterdir()) == [config]


def test_a_bad_configuration_is_reported_once(tmp_path):
    (tmp_path / "cellcue.toml").write_text("diametre = 22")
    done = run("cellcue", "doctor", "--config", tmp_path / "cellcue.toml")
    assert done.returncode == 1
    assert done.stdout.count("Did you mean 'diameter'") == 1
    assert "mend the config first" in done.stdout
    assert " cores" in done.stdout


def test_the_factory_power_mode(examine):
    cpus = "sys/devices/system/cpu"
    jetson = {f"{cpus}/online": "0-2,5\n", f"{cpus}/present": "0-7\n", "etc/nv_tegra_release": ""}
    finding = examine("cores", files=jetson)
    assert (finding.verdict, finding.text) == ("warn", "4 of 8 cores online")
    assert "nvpmodel -m 0" in finding.fix


def test_nvgetty_matters_only_on_its_own_port(examine):
    enabled = {"etc/systemd/system/multi-user.target.wants/nvgetty.service": ""}
    assert examine("nvgetty", 'serial = "ttyTHS0"').verdict == "ok"
    assert examine("nvgetty", 'serial = "ttyACM0"', enabled).verdict == "ok"
    finding = examine("nvgetty", 'serial = "ttyTHS0"', enabled)
    assert (finding.verdict, finding.fix) == ("FAIL", "sudo systemctl disable --now nvgetty")


@pytest.mark.parametrize(
    ("check", "settings", "verdict", "words"),
    [
        ("serial", "dry_run = true", "warn", "remove dry_run"),
        ("serial", 'serial = "TMP/unplugged"', "FAIL", "does not exist"),
        ("serial", 'serial = "TMP/junk"', "FAIL", "not a serial port"),
        ("config", 'serial = "TMP/junk"\ndialect = "natve"', "FAIL", "native"),
        ("config", 'frames = "tcp://*:5701"', "FAIL", "keygen"),
        ("config", 'keys = "none"', "FAIL", "keygen"),
        ("bundle", 'bundle = "TMP/junk"', "FAIL", "Copy it again"),
        ("bundle", '[[rules]]\nname = "a"\nenter = "metafase"', "FAIL", "'metaphase'"),
        ("disk", 'state_dir = "junk/state"', "FAIL", "not a folder"),
        ("disk", 'state_dir = "state"\nrecord = true\nrecord_gb = 1e9', "warn", "record_gb"),
    ],
)
def test_each_finding_has_its_fix(examine, tmp_path, check, settings, verdict, words):
    finding = examine(check, settings.replace("TMP", str(tmp_path)), {"junk": "junk"})
    assert finding.verdict == verdict
    assert words in finding.text + finding.fix
