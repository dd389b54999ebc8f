"""The real daemon in the loop: the demo and the examples."""

import ast
import runpy
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from useq import MDASequence

from cellcue.client.local import LocalClient
from cellcue.client.micromanager import Experiment, take_calibration_frames
from cellcue.core.frame import Frame
from cellcue.demo.daemon_process import DaemonProcess
from cellcue.demo.follow import run_follows
from cellcue.demo.micromanager import run_closed_loop
from cellcue.demo.micromanager_devices import ORIENTATIONS, SimulatedMicroscope
from cellcue.replay.calibrating import fit_recording
from cellcue.sim import Specimen
from cellcue_trainer.export import save_bundle
from tests.flashes import INTERVAL_S, SIDE_PX, flash_bundle, flashes
from tests.support import run

EXAMPLES = Path(__file__).parents[3] / "examples"


def calibrated(microscope, folder):
    take_calibration_frames(microscope.core, folder, step_um=30)
    return fit_recording(folder)


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_calibrated_move_centres_a_pixel(orientation, tmp_path):
    specimen = Specimen(1, (160, 200), nuclei=10, margin_px=100)
    microscope = SimulatedMicroscope(specimen, orientation)
    calibration = calibrated(microscope, tmp_path).calibration
    marked = 0 * specimen.render(0)
    marked[20, 170] = 1
    seen = microscope.orient(marked)
    [row], [column] = seen.nonzero()
    target_um = calibration.to_stage_um(column, row, Frame("A1", 0, 0, seen, stage_um=(0, 0)))
    true_um = [offset_px * specimen.pixel_size_um for offset_px in (170 - 99.5, 20 - 79.5)]
    assert target_um == pytest.approx(true_um, abs=0.3)


def test_demo_centres_its_follow_ups_and_ends():
    done = run("cellcue", "demo", "--micro-manager")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "160 survey frames" in done.stdout and done.stdout.count("off centre") >= 10


def test_examples(tmp_path, monkeypatch):
    specimen = Specimen(2, (256, 256), nuclei=14, dividing_share=0.4, margin_px=520)
    microscope, config = SimulatedMicroscope(specimen), tmp_path / "cellcue.toml"
    config.write_text(calibrated(microscope, tmp_path / "calibration").toml())
    with DaemonProcess("--config", config) as daemon:
        sender = [sys.executable, EXAMPLES / "minimal_sender.py", daemon.frames, daemon.results]
        assert ast.literal_eval(subprocess.check_output(sender, text=True))["status"] == "ok"

        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("pymmcore_plus.CMMCorePlus", Mock(instance=lambda: microscope.core))
        microscope.core.loadSystemConfiguration = Mock()
        monkeypatch.setattr("cellcue.client.Client", daemon.client)
        monkeypatch.setattr(
            "cellcue.client.micromanager.experiment.Clock", lambda: microscope.clock
        )
        runpy.run_path(str(EXAMPLES / "micro_manager.py"))
    assert len(list(tmp_path.glob("images/*/survey/*.tif"))) == 60
    assert list(tmp_path.glob("images/*/follow_ups/*.tif"))


def test_follows_end_in_one_pulse_at_their_own_cell():
    result = run_follows(seed=1, side_fields=1, duration_s=900)
    pulsed = [each for each in result.follows.values() if each.pulses]
    assert len(pulsed) >= 4 and not result.stray_pulses and not result.meets_targets
    for [pulse] in (each.pulses for each in pulsed):
        assert pulse.off_centre_um < 2 and pulse.off_focus_um < 1 and pulse.after_onset_s < 60


def test_each_taught_event_gets_one_follow_up_at_its_place(tmp_path):
    planes, events = flashes()
    microscope = SimulatedMicroscope(Specimen(0, planes.shape[1:], nuclei=1))
    microscope.view = lambda *_: planes[round(microscope.clock.now_s() / INTERVAL_S)]
    save_bundle(flash_bundle(), bundle := tmp_path / "flash.cue")
    time_plan = {"interval": INTERVAL_S, "loops": len(planes)}
    survey = MDASequence(stage_positions=[(0, 0)], channels=["H2B"], time_plan=time_plan)
    places_um, calibration = [], microscope.calibration
    with LocalClient(bundle=bundle, calibration=calibration) as client:
        Experiment(
            *(microscope.core, client, survey, MDASequence(channels=["H2B"]), None),
            on_follow_up_image=lambda *_: places_um.append(microscope.core.getXYPosition()),
            clock=microscope.clock,
        ).run()
    true_px = np.array([(event.x_px, event.y_px) for event in events]) - (SIDE_PX - 1) / 2
    assert np.array(places_um) == pytest.approx(true_px * calibration.pixel_size_um, abs=3)


def test_on_windows_the_demo_runs_without_a_daemon(monkeypatch):
    monkeypatch.setattr("cellcue.demo.micromanager.sys", Mock(platform="win32"))
    monkeypatch.setattr("cellcue.demo.micromanager.DaemonProcess", None)
    assert run_closed_loop(0, time_points=3).survey_frames == 12
