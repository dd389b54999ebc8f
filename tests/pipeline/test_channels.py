from dataclasses import replace

import numpy as np
import pytest

from cellcue.core.frame import Frame
from cellcue.demo.daemon_process import DaemonProcess
from cellcue.journal import read_journal
from cellcue.rules.schema import Rule
from tests.scenes import BYSTANDERS, draw, new_pipeline

PLANE = draw(BYSTANDERS)
BOTH = Frame("A1", 1, 60.0, np.stack([PLANE, PLANE // 2]), channels=("H2B", "geminin"))
BRIGHT = Rule(name="bright", measure="mean_geminin", above=100)


def test_frames_are_refused_until_one_has_what_a_rule_measures():
    pipeline, nuclear = new_pipeline(rules=[BRIGHT]), Frame("A1", 0, 0.0, PLANE)
    misnamed = pipeline.process(replace(BOTH, seq=0, channels=("H2B", "gemini")))
    assert misnamed.status == "rejected" and "Did you mean 'mean_gemini'" in misnamed.reason
    assert len(pipeline.process(BOTH).triggers) == len(BYSTANDERS)
    pipeline.reconfigure(pipeline.bundle, pipeline.settings)
    assert pipeline.process(replace(nuclear, seq=2, time_s=120.0)).status == "ok"


@pytest.mark.parametrize("own", [None, ("1", "2")])
def test_listed_channels_name_a_frames_planes_and_may_be_left_out(own):
    pipeline = new_pipeline(rules=[BRIGHT], channels=["H2B", "geminin"])
    assert pipeline.process(Frame("A1", 0, 0.0, PLANE)).status == "ok"
    measured = pipeline.process(replace(BOTH, channels=own)).cells.measurements
    assert measured["mean_geminin"] == pytest.approx(measured["mean_H2B"] / 2, rel=0.01)


def test_measurements_reach_live_results_and_the_journal(tmp_path):
    config = tmp_path / "cellcue.toml"
    config.write_text('[[rules]]\nname = "r"\nmeasure = "mean_2"\nabove = 100\ndeadline_s = 600')
    with (
        DaemonProcess("--config", config, state_dir=tmp_path / "state") as daemon,
        daemon.client() as client,
    ):
        cells = client.process(BOTH)["cells"]
    entries = read_journal(tmp_path / "state")
    assert len(entries) == len(BYSTANDERS)
    for entry in entries:
        row, measured = cells["track"].index(entry.fields["track"]), entry.fields["measurements"]
        assert len(measured) == 6 and measured == {name: cells[name][row] for name in measured}
