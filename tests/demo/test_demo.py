import os
import re
import socket
import subprocess
import sys

import pytest

from cellcue.demo import divisions
from cellcue.demo.daemon_process import DaemonProcess
from cellcue.errors import CellcueError
from cellcue.sim import Specimen
from tests.support import run


def test_the_demo_catches_the_divisions_and_leaves_nothing_behind(tmp_path):
    done = run("cellcue", "demo", cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert done.returncode == 0, done.stdout + done.stderr
    printed = len(re.findall(r"^frame +\d+ +anaphase_onset", done.stdout, re.MULTILINE))
    assert printed > 15
    assert f"gave {printed} pulses for {printed} triggers" in done.stdout
    assert "Frame to pulse latency" in done.stdout
    assert not list(tmp_path.glob("cellcue*"))


def test_a_demo_that_is_ended_stops_its_daemon(tmp_path):
    command = [sys.executable, "-m", "cellcue", "demo"]
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as demo:
        started = next(line for line in demo.stdout if line.startswith("Frames go to"))
        demo.terminate()
        assert demo.wait(60) != 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(re.search(r":(\d+),", started)[1])))
    assert not list(tmp_path.glob("cellcue*"))


def test_the_demo_fails_when_divisions_are_missed(monkeypatch, capsys):
    unlit = Specimen(0, (128, 128), 4, dividing_share=1, brightness=0)
    monkeypatch.setattr(divisions, "demo_specimen", lambda: unlit)
    assert not divisions.run_demo()
    assert "Missed: frame" in capsys.readouterr().out


def test_a_daemon_that_cannot_start_says_why(tmp_path):
    with (
        pytest.raises(CellcueError, match=r"absent\.cue does not exist"),
        DaemonProcess("--dry-run", "--bundle", tmp_path / "absent.cue"),
    ):
        pass
