"""The adapter on the real pymmcore-plus engine, against a daemon that triggers to a script."""

import _thread
import json
import signal
import threading

import numpy as np
import pytest
from useq import MDASequence

from cellcue.client import Client
from cellcue.client.micromanager import Experiment
from cellcue.errors import CellcueError
from tests.bridge.cable import wait_for
from tests.client.micromanager.support import AT_CELL, STACK, SURVEY


def test_follow_up_comes_before_the_next_time_point_and_is_not_streamed(
    prepare, daemon, microscope
):
    daemon.triggers["Pos1", 0] = [AT_CELL]
    [follow_up] = prepare().run()
    assert follow_up.skipped is None
    survey = [(0, 0, 50, "H2B"), (20, 5, 60, "H2B")]
    stack = [(7, -3, 59, "tubulin"), (7, -3, 61, "tubulin")]
    assert [shot[1:5] for shot in microscope.shots] == survey + stack + 2 * survey
    assert [(f.position, f.seq, f.stage_um) for f in daemon.frames] == [
        (name, seq, at) for seq in range(3) for name, at in (("A1", (0, 0)), ("Pos1", (20, 5)))
    ]
    assert [round(frame.time_s / 100) for frame in daemon.frames] == [0, 0, 1, 1, 2, 2]


def test_last_frames_trigger_is_followed_up(prepare, daemon, microscope):
    daemon.triggers["Pos1", 2] = [AT_CELL]
    prepare(follow_up=MDASequence()).run()
    assert microscope.shots[-1][1:4] == (7, -3, 60)


def test_chosen_channels_are_projected_and_sent_in_the_chosen_order(prepare, daemon, microscope):
    survey = MDASequence(channels=["tubulin", "H2B"], z_plan={"range": 2, "step": 1})
    prepare(survey, channels=["H2B", "tubulin"]).run()
    prepare(survey, channels="H2B").run()
    both, nuclear = daemon.frames
    projections = np.reshape(microscope.images, (4, 3, 64, 80)).max(axis=1)
    assert both.channels == ("H2B", "tubulin") and both.run != nuclear.run
    np.testing.assert_array_equal(both.planes, projections[[1, 0]])
    np.testing.assert_array_equal(nuclear.planes, projections[[3]])


def test_survey_that_sets_nothing_finds_the_microscope_as_it_left_it(prepare, daemon, microscope):
    microscope.core.setXYPosition(3, 4)
    microscope.core.setZPosition(900)
    daemon.triggers["Pos0", 0] = daemon.triggers["Pos0", 1] = [AT_CELL]
    follow_up = STACK.replace(channels=[{"config": "tubulin", "exposure": 5}])
    prepare(MDASequence(time_plan={"interval": 100, "loops": 2}), follow_up).run()
    cycle = [(3, 4, 900, "H2B", 100), (7, -3, 899, "tubulin", 5), (7, -3, 901, "tubulin", 5)]
    assert [shot[1:] for shot in microscope.shots] == 2 * cycle


def test_timed_follow_up_keeps_its_pace_and_a_stale_one_is_skipped(prepare, daemon, microscope):
    daemon.triggers["Pos1", 2] = [AT_CELL, AT_CELL]
    first, second = prepare(follow_up=MDASequence(time_plan={"interval": 200, "loops": 3})).run()
    assert first.skipped is None and "max_delay_s" in second.skipped
    assert np.diff([shot[0] for shot in microscope.shots[6:]]) == pytest.approx([200, 200], abs=20)


@pytest.mark.parametrize(
    ("fields", "extra", "reason"), [({}, {}, "calibrat"), (AT_CELL, {"dry_run": True}, "dry run")]
)
def test_stage_stays_put_without_microns_or_on_a_dry_run(
    prepare, daemon, microscope, fields, extra, reason
):
    daemon.triggers["A1", 0], daemon.extra = [fields], extra
    [follow_up] = prepare().run()
    assert reason in follow_up.skipped and len(microscope.shots) == 6


def test_missing_calibration_is_reported_at_the_first_frame(prepare, daemon, microscope):
    daemon.extra = {"calibrated": False}
    with pytest.raises(CellcueError, match="cellcue calibrate"):
        prepare().run()
    assert len(microscope.shots) <= 2 and not microscope.core.mda.is_running()


def test_survey_goes_on_without_the_daemon(prepare, daemon, microscope):
    @microscope.core.mda.events.sequenceStarted.connect
    def stop_daemon():
        daemon.stopping.set()
        daemon.join()

    experiment = prepare(max_delay_s=1)
    experiment.run()
    assert len(microscope.shots) == experiment.frames["taken"] == 6
    assert experiment.frames["ok"] == 0


def test_cancel_ends_the_wait_for_the_next_time_point(prepare, microscope):
    microscope.clock.idle = lambda duration_s: duration_s > 50 and microscope.core.mda.cancel()
    prepare().run()
    assert len(microscope.shots) == 2


def test_images_and_triggers_are_saved_and_no_run_overwrites_another(prepare, daemon, tmp_path):
    places = [{"name": name, "x": x, "y": 0} for x, name in enumerate(("../up", "B2", "b2"))]
    daemon.triggers["../up", 1] = [AT_CELL]
    for _ in range(2):
        prepare(SURVEY.replace(stage_positions=places), folder=tmp_path).run()
    folder, _ = sorted(tmp_path.iterdir())
    assert len(list(folder.glob("follow_ups/trigger40_*.tif"))) == 2
    assert json.loads((folder / "triggers.jsonl").read_text())["x_um"] == 7
    assert len({path.name.casefold() for path in folder.glob("survey/*.tif")}) == 9


def test_tiles_of_a_grid_are_positions_of_their_own(prepare, daemon):
    grid = {"rows": 1, "columns": 2, "fov_width": 10, "fov_height": 10}
    prepare(MDASequence(grid_plan=grid)).run()
    sent = [(frame.position, frame.stage_um) for frame in daemon.frames]
    assert sent == [("Pos0_g0", (-5, 0)), ("Pos0_g1", (5, 0))]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"channels": ["h2b"]}, "Did you mean 'H2B'"),
        ({"follow_up": MDASequence(channels=["tubullin"])}, "Did you mean 'tubulin'"),
        ({"follow_up": MDASequence(stage_positions=[(1, 2)])}, "remove its stage_positions"),
        ({"survey": SURVEY.replace(channels=["H2B", "tubulin"], axis_order="tcp")}, "axis_order"),
        ({"survey": MDASequence(grid_plan={"rows": 2, "columns": 2})}, "fov_width"),
    ],
)
def test_bad_plans_are_refused_before_the_run(prepare, options, complaint):
    with pytest.raises(CellcueError, match=complaint):
        prepare(**options)


def test_pause_shifts_the_schedule(prepare, microscope):
    runner = microscope.core.mda

    def resume_much_later():
        wait_for(runner.is_paused)
        microscope.clock.idle(1000)
        runner.set_paused(False)

    def pause():
        runner.events.frameReady.disconnect(pause)
        runner.set_paused(True)

    runner.events.frameReady.connect(pause)
    resuming = threading.Timer(0.5, resume_much_later)
    runner.events.sequencePauseToggled.connect(lambda paused: paused and resuming.start())
    prepare().run()
    resuming.join()
    assert microscope.shots[4][0] - microscope.shots[2][0] == pytest.approx(100, abs=20)


def test_ctrl_c_ends_the_acquisition_before_it_is_raised(daemon, microscope, request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell may ignore it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    microscope.core.mda.events.frameReady.connect(lambda: _thread.interrupt_main())
    survey = MDASequence(time_plan={"interval": 3600, "loops": 2})
    with Client(*daemon.addresses) as client, pytest.raises(KeyboardInterrupt):
        Experiment(microscope.core, client, survey, STACK, None).run()
    assert len(microscope.shots) == 1 and not microscope.core.mda.is_running()


def test_failure_to_save_does_not_stop_the_run_but_is_raised_after_it(
    prepare, microscope, tmp_path
):
    microscope.core.mda.events.sequenceStarted.connect(
        lambda: (next(tmp_path.iterdir()) / "survey").touch()
    )
    with pytest.raises(CellcueError, match="6 files were not saved"):
        prepare(folder=tmp_path).run()
