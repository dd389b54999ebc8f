"""The survey's rounds, after responses have kept it waiting."""

import numpy as np
import pytest
from useq import MDASequence

from tests.client.micromanager.support import AT_CELL, SURVEY


@pytest.mark.parametrize("follow_up_s", [55, 175, 238, 600])
def test_missed_rounds_are_dropped_and_never_made_up(prepare, daemon, follow_up_s):
    daemon.triggers["Pos1", 0] = [AT_CELL]
    survey = SURVEY.replace(time_plan={"interval": 60, "loops": 14})
    experiment = prepare(survey, MDASequence(time_plan={"interval": follow_up_s, "loops": 2}))
    experiment.run()
    for position in ("A1", "Pos1"):
        frames = [frame for frame in daemon.frames if frame.position == position]
        assert np.diff([frame.time_s for frame in frames]).min() > 29
        assert all(0 <= frame.time_s - 60 * frame.seq < 65 for frame in frames)
        assert frames[-1].seq == 13 and len(frames) >= 13 - follow_up_s // 60
    assert experiment.frames["taken"] + experiment.frames["missed"] == 28


def test_a_survey_slower_than_its_interval_takes_every_round(prepare, daemon):
    experiment = prepare(SURVEY.replace(time_plan={"interval": 0.01, "loops": 8}))
    experiment.run()
    assert experiment.frames["taken"] == 16
