"""The whole loop once, small enough for an emulated processor."""

from cellcue.bundle import load_bundle
from cellcue.demo.daemon_process import DaemonProcess
from cellcue.journal import read_journal
from cellcue.pipeline import Pipeline
from cellcue_bridge.virtual import VirtualController
from tests.service.support import PATIENCE_S, eventually, fired, movie, places, play


def test_frames_become_pulses_as_the_pipeline_decides(tmp_path):
    frames = movie("A1")
    with (
        VirtualController() as controller,
        DaemonProcess("--serial", controller.port, state_dir=tmp_path) as daemon,
        daemon.client() as client,
    ):
        eventually(lambda: daemon.commands().status()["link"]["connected"])
        triggers = fired(play(client, frames))
        assert controller.wait_for_pulses(len(triggers), PATIENCE_S)
        assert daemon.stop() == 0

    pipeline = Pipeline(load_bundle())
    offline = [t.fields(0) for frame in frames for t in pipeline.process(frame).triggers]
    assert len(triggers) >= 2
    assert places(triggers) == places(offline)
    ids = [trigger["id"] for trigger in triggers]
    assert [pulse.id for pulse in controller.pulses] == ids
    assert [e.id for e in read_journal(tmp_path) if e.outcome == "acknowledged"] == ids
