"""`cellcue link-test`."""

import os

import pytest

from cellcue.errors import CellcueError
from cellcue.service import link_check
from cellcue.service.config import load_config
from cellcue_bridge.virtual import VirtualController
from tests.support import run


def test_fires_the_first_rules_pulse_and_prints_the_round_trip(tmp_path):
    config = tmp_path / "cellcue.toml"
    config.write_text('[[rules]]\nname = "a"\nevent = "anaphase_onset"\npin = 5\npulse_ms = 3')
    with VirtualController() as controller:
        done = run("cellcue", "link-test", "--serial", controller.port, "--config", config)
    assert done.returncode == 0 and "acknowledged: round trip" in done.stdout
    assert [(pulse.pin, pulse.width_ms) for pulse in controller.pulses] == [(5, 3)]


def test_line_dialect_writes_a_line_that_says_it_is_a_test():
    wire, port = os.openpty()
    link_check.check_link(load_config(serial=os.ttyname(port), dialect="line"), None, None)
    assert os.read(wire, 100) == b"link_test test 0 0.0 0.0\n"
    os.close(wire)
    os.close(port)


def test_each_failure_is_explained(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with VirtualController() as controller:
        cases = [
            ("--serial PORT", {}, None),
            ("does not exist", {"serial": str(tmp_path / "absent")}, None),
            ("not a usable serial port", {"serial": str(tmp_path / "file")}, None),
            ("pin 13 is not an output", {"serial": controller.port}, 13),
        ]
        for complaint, options, pin in cases:
            with pytest.raises(CellcueError, match=complaint):
                link_check.check_link(load_config(**options), pin, None)
        monkeypatch.setattr(link_check, "HANDSHAKE_S", 0.2)
        with pytest.raises(CellcueError, match="speaks the dialect triggerscope"):
            link_check.check_link(load_config(serial=controller.port, dialect="triggerscope"), 1, 1)
    assert controller.pulses == []
