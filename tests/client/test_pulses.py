"""Triggers that pulse on request: through the real daemon, and in the sender's own process."""

import contextlib
import dataclasses
import subprocess
import sys
import time

import numpy as np
import pytest

from cellcue.client.local import LocalClient
from cellcue.core.frame import FollowedCell, Frame
from cellcue.core.wire import PulseRequest
from cellcue.demo.daemon_process import DaemonProcess
from cellcue.io.toml import read_toml
from cellcue.journal.runs import RecordedRun, recorded_runs
from cellcue.journal.triggers import read_journal
from cellcue.service.status_text import describe_status
from cellcue.sim import Specimen
from cellcue_bridge.virtual import VirtualController
from tests.bridge.cable import wait_for

CONFIG = 'diameter = 22\n[[rules]]\nname = "any"\nenter = "interphase"\npulse_ms = 2\n'
SPECIMEN = Specimen(1, (128, 128), nuclei=7)


def survey_frame(position):
    return Frame(position, 0, 0.0, SPECIMEN.render(0), pulse_on_request=True)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("pulses") / "cellcue.toml"
    path.write_text(CONFIG)
    return path


@pytest.fixture(scope="module")
def served(config):
    with (
        VirtualController() as controller,
        DaemonProcess("--config", config, "--serial", controller.port, "--record") as daemon,
        daemon.client() as client,
    ):
        yield daemon, client, controller


@pytest.fixture(params=["daemon", "local"])
def connection(request, config):
    if request.param == "daemon":
        yield request.getfixturevalue("served")[1:]
        return
    with contextlib.ExitStack() as parts:
        controller = parts.enter_context(VirtualController())
        client = parts.enter_context(LocalClient(**read_toml(config), serial=controller.port))
        client.wait_until_ready()
        yield client, controller


def test_only_what_is_asked_for_pulses_once_and_in_any_order(connection):
    client, controller = connection
    before, result = len(controller.pulses), client.process(survey_frame("A1"))
    first, second, _, *_ = (trigger["id"] for trigger in result["triggers"])
    assert result["controller"] and len(controller.pulses) == before
    outcomes = [client.pulse(asked).outcome for asked in (second, first, second, 0)]
    assert outcomes == ["acknowledged", "acknowledged", "refused", "refused"]
    assert len(controller.pulses) == before + 2


def test_a_late_request_or_one_after_a_disarm_does_not_pulse(served):
    daemon, client, controller = served
    before = len(controller.pulses)
    late, disarmed, *_ = (t["id"] for t in client.process(survey_frame("B1"))["triggers"])
    reply = client._ask(PulseRequest(late, time.monotonic()), time.monotonic() + 60)
    daemon.commands().disarm()
    daemon.commands().arm()
    assert (reply["outcome"], client.pulse(disarmed).outcome) == ("expired", "refused")
    assert len(controller.pulses) == before


def test_unnamed_planes_are_not_silently_channels(connection):
    result = connection[0].process(
        Frame("C1", 0, 0.0, np.stack(5 * [SPECIMEN.render(0)]), rules=())
    )
    assert "z_um if they are a z-stack" in result["warning"]


def test_a_followed_cell_is_in_the_status_and_replays_alike(served):
    daemon, client, _ = served
    cells = SPECIMEN.cells_at(0)
    offset_px = (cells.x_px[0] - 63.5, cells.y_px[0] - 63.5)
    stack = np.stack([SPECIMEN.view(0, "H2B", offset_px, (96, 96), 1, z) for z in (-2, 0, 2)])
    steering = {"follow": FollowedCell("A1", 40, 22.0), "following": ("cell",), "z_um": (-2, 0, 2)}
    frame = dataclasses.replace(survey_frame("cell"), pixels=stack, **steering)
    [trigger] = client.process(frame)["triggers"]
    assert client.pulse(trigger["id"]).outcome == "acknowledged"
    wait_for(lambda: "track 40 of A1" in describe_status(daemon.commands().status()))
    [shown] = daemon.commands().ask("view")["status"]["followed"]
    assert shown["seen"] and shown["z_um"] == trigger["z_um"]
    client.process(dataclasses.replace(survey_frame("D1"), following=()))
    client.process(survey_frame("D2"))
    assert daemon.commands().status()["followed"] == []

    daemon.stop()
    outcomes = {entry.id: entry.outcome for entry in read_journal(daemon.state_dir)}
    assert outcomes.pop(trigger["id"]) == "acknowledged" and "published" in outcomes.values()
    repeats = RecordedRun(*recorded_runs(daemon.state_dir)).repeat()
    [again] = next(r.result.triggers for r in repeats if r.frame.position == "cell")
    assert again.fields(trigger["id"]) == trigger


def test_the_loop_in_process_needs_nothing_that_windows_lacks():
    script = (
        "import sys, serial, numba, zmq, pymmcore_plus, psutil\n"
        "sys.modules.update(dict.fromkeys(['fcntl', 'termios', 'tty', 'pty', 'resource', 'pwd']))\n"
        "import cellcue.cli.main, cellcue.cli.running\n"
        "import cellcue.client.local, cellcue.demo.micromanager\n"
        "assert not [name for name in sys.modules if name.startswith('cellcue.service')]"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
