"""What a response leaves behind, and plans compared with the bare pymmcore-plus engine."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from useq import MDASequence

from cellcue.errors import CellcueError
from tests.client.micromanager.support import AT_CELL, STACK, SURVEY, new_microscope

AS_SURVEY = ("10x", "off", 80, False)
INTRUSIVE = MDASequence(
    setup={"roi": (8, 8, 40, 40)},
    channels=[{"config": "20x", "group": "Lens"}, {"config": "ablate", "exposure": 7}],
    time_plan={"interval": 10, "loops": 2},
)
AUTOFOCUS = {"axes": ("p",), "autofocus_motor_offset": 25}


def test_settings_that_no_preset_of_the_survey_has_are_put_back(prepare, daemon, microscope):
    daemon.triggers["Pos1", 0] = daemon.triggers["Pos1", 1] = [AT_CELL]
    prepare(follow_up=INTRUSIVE).run()
    follow_up = [("20x", "off", 40, False), *3 * [("20x", "on", 40, False)]]
    assert microscope.states == 2 * [AS_SURVEY, AS_SURVEY, *follow_up] + 2 * [AS_SURVEY]
    assert microscope.shots[-1][-1] == 100


def test_the_same_preset_is_set_again_for_the_next_follow_up(prepare, daemon, microscope):
    daemon.triggers["Pos0", 0] = [AT_CELL, AT_CELL]
    prepare(MDASequence(), MDASequence(channels=["ablate"])).run()
    assert [state[1] for state in microscope.states] == ["off", "on", "on"]


@pytest.mark.parametrize("way_out", ["cancel", "error"])
def test_settings_are_put_back_on_every_way_out(prepare, daemon, microscope, way_out):
    core, engine = microscope.core, microscope.core.mda.engine
    daemon.triggers["Pos1", 0] = [AT_CELL]

    def interrupt(*_):
        if microscope.state()[1] == "on" and way_out == "cancel":
            core.mda.cancel()
        elif microscope.state()[1] == "on":
            core.setZPosition = lambda z_um: (delattr(core, "setZPosition"), 1 / 0)

    experiment = prepare(follow_up=INTRUSIVE, on_follow_up_image=interrupt)
    if way_out == "error":
        with pytest.raises(ZeroDivisionError):
            experiment.run()
    else:
        experiment.run()
    assert microscope.state() == AS_SURVEY and core.getExposure() == 100
    assert "ended" in experiment.follow_ups[0].skipped and core.mda.engine is engine


def test_a_setting_that_cannot_be_put_back_stops_the_run(prepare, daemon, microscope):
    daemon.triggers["Pos1", 0] = [AT_CELL]
    core, set_property = microscope.core, microscope.core.setProperty

    def jammed(device, name, value):
        if value == "10x":
            raise RuntimeError("the turret is jammed")
        set_property(device, name, value)

    core.setProperty = jammed
    with pytest.raises(CellcueError, match="turret is jammed"):
        prepare(follow_up=INTRUSIVE).run()
    assert microscope.state()[1] == "off" and len(microscope.shots) == 6


def test_focus_lock_is_back_after_each_follow_up(prepare, daemon, microscope):
    microscope.core.enableContinuousFocus(True)
    daemon.triggers["Pos0", 0] = daemon.triggers["Pos0", 1] = [AT_CELL]
    prepare(MDASequence(time_plan={"interval": 100, "loops": 3})).run()
    assert [state[-1] for state in microscope.states] == 2 * [True, False, False] + [True]


def test_every_follow_up_autofocuses_and_the_survey_keeps_its_z(prepare, daemon, microscope):
    daemon.triggers["Pos1", 0] = daemon.triggers["Pos1", 1] = [AT_CELL]
    prepare(follow_up=STACK.replace(autofocus_plan=AUTOFOCUS)).run()
    assert microscope.core.autofocused == 2 and microscope.core.offset == 0
    assert [shot[3] for shot in microscope.shots] == 2 * [50, 60, 62, 64] + [50, 60]


def test_follow_up_keeps_the_surveys_autofocus_correction(prepare, daemon, microscope):
    daemon.triggers["Pos1", 0] = [AT_CELL]
    prepare(SURVEY.replace(autofocus_plan=AUTOFOCUS, time_plan=None)).run()
    assert [shot[3] for shot in microscope.shots] == [53, 63, 62, 64]


@pytest.mark.parametrize("is_silent", [False, True])
def test_a_failed_move_is_not_an_acquisition(prepare, daemon, microscope, is_silent):
    move = microscope.stage.set_position_um

    def sticking(x, y):
        if x not in (7, 20):
            move(x, y)
        elif not is_silent:
            raise RuntimeError("limit switch")

    microscope.stage.set_position_um = sticking
    daemon.triggers["A1", 0] = [AT_CELL]
    experiment = prepare()
    [follow_up] = experiment.run()
    assert "sent to (7.0, -3.0) um, and is at (0.0, 0.0)" in follow_up.skipped
    assert experiment.frames["failed"] == experiment.frames["taken"] == len(microscope.shots) == 3


def test_a_failed_exposure_is_not_an_acquisition(prepare, daemon, microscope):
    view = microscope.view
    microscope.view = lambda channel, shape: view({"H2B": "H2B"}[channel], shape)
    daemon.triggers["A1", 0] = [AT_CELL]
    [follow_up] = prepare().run()
    assert follow_up.skipped == "the camera gave no image"


def on_bare_engine(sequence):
    bare = new_microscope()
    bare.core.pixel_size_at_10x_um = 0.5
    bare.core.mda.run(sequence)
    return [shot[1:] + state for shot, state in zip(bare.shots, bare.states, strict=True)]


SETUP = {"roi": (8, 8, 40, 40), "exposure": 3, "properties": [("Objective", "Label", "20x")]}
OFFSET = {"config": "tubulin", "z_offset": 4}
SLICES = {"range": 2, "step": 2}
TILES = {"rows": 1, "columns": 2}


@pytest.mark.parametrize(
    "plans",
    [
        {"setup": SETUP, "grid_plan": TILES},
        {"sequence": {"grid_plan": TILES}},
        {"sequence": {"channels": ["tubulin", "H2B"], "z_plan": SLICES}},
        {"channels": ["H2B", OFFSET], "z_plan": SLICES},
    ],
)
def test_survey_is_as_on_the_bare_engine(prepare, daemon, microscope, plans):
    def survey():
        position = {"x": 5, "y": 6, "z": 50, "sequence": plans.get("sequence")}
        return MDASequence(**{"stage_positions": [position], **plans})

    microscope.core.pixel_size_at_10x_um = 0.5
    experiment = prepare(survey())
    experiment.run()
    taken = zip(microscope.shots, microscope.states, strict=True)
    assert [shot[1:] + state for shot, state in taken] == on_bare_engine(survey())
    assert len(daemon.frames) == experiment.frames["taken"] > 0
    assert sum(f.stack[..., 0, 0].size for f in daemon.frames) == len(microscope.shots)


@pytest.mark.parametrize(
    "plans",
    [
        {"setup": SETUP, "grid_plan": TILES, "channels": ["H2B"]},
        {"channels": ["H2B", OFFSET], "z_plan": SLICES},
        {"channels": [OFFSET]},
    ],
)
def test_follow_up_is_as_on_the_bare_engine_at_the_cell(prepare, daemon, microscope, plans):
    microscope.core.pixel_size_at_10x_um = 0.5
    daemon.triggers["Pos0", 0] = [AT_CELL]
    survey = MDASequence(stage_positions=[(0, 0, 50)], channels=["H2B", OFFSET], z_plan=SLICES)
    prepare(survey, MDASequence(**plans)).run()
    taken = zip(microscope.shots[4:], microscope.states[4:], strict=True)
    bare = on_bare_engine(MDASequence(stage_positions=[(7, -3, 50)], **plans))
    assert [shot[1:] + state for shot, state in taken] == bare


def test_follow_up_in_order_ct_is_at_the_cell_and_times_each_channel(prepare, daemon, microscope):
    def sequence(interval_s):
        time_plan = {"interval": interval_s, "loops": 2}
        return MDASequence(channels=["H2B", "tubulin"], time_plan=time_plan, axis_order="ct")

    daemon.triggers["Pos1", 2] = [AT_CELL]
    prepare(follow_up=sequence(50)).run()
    shots = microscope.shots[6:]
    assert {shot[1:4] for shot in shots} == {(7, -3, 60)}
    assert [shot[4] for shot in shots] == [shot[3] for shot in on_bare_engine(sequence(0))]
    assert np.diff([shot[0] for shot in shots]) == pytest.approx([50, 0, 50], abs=10)


def test_follow_up_goes_to_the_triggers_z_less_the_channels_offset(prepare, daemon, microscope):
    daemon.triggers["Pos0", 0] = [AT_CELL | {"z_um": 54.5}]
    prepare(MDASequence(stage_positions=[(0, 0, 50)], channels=[OFFSET], z_plan=SLICES)).run()
    assert daemon.frames[0].z_um == (53, 55)
    assert [shot[3] for shot in microscope.shots[2:]] == [49.5, 51.5]


def test_under_qt_a_run_from_a_worker_thread_streams_and_saves(tmp_path):
    script = """
        import sys, threading
        from PyQt6.QtWidgets import QApplication
        app = QApplication([])
        from cellcue.client import Client
        from cellcue.client.micromanager import Experiment
        from tests.client.micromanager import support

        scope, daemon = support.new_microscope(), support.ScriptedDaemon()
        assert type(scope.core.mda.events).__name__ == "QMDASignaler"
        daemon.triggers["A1", 0] = [support.AT_CELL]
        daemon.start()
        with Client(*daemon.addresses) as client:
            plans = support.SURVEY, support.STACK, sys.argv[1]
            experiment = Experiment(scope.core, client, *plans, clock=scope.clock)
            worker = threading.Thread(target=experiment.run)
            worker.start()
            while worker.is_alive():
                app.processEvents()
                worker.join(0.02)
        daemon.stopping.set()
        app.processEvents()
        print(experiment.frames["ok"], len(scope.images))
    """
    command = [sys.executable, "-c", textwrap.dedent(script), tmp_path]
    env = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
    assert subprocess.check_output(command, env=env, text=True).split() == ["6", "8"]
    assert len(list(tmp_path.rglob("*.tif"))) == 8
