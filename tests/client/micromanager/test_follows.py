"""Taking turns between followed cells on the real engine, with results that come to a script."""

import json
from collections import deque

import numpy as np
import pytest
from useq import MDASequence

from cellcue.client.micromanager import Experiment, Follow
from cellcue.client.sender import Pulsed
from cellcue.errors import CellcueError
from tests.client.micromanager.support import SURVEY

WATCH = MDASequence(
    channels=["H2B"],
    z_plan={"range": 2, "step": 1},
    setup={"properties": [("Objective", "Label", "20x")]},
)
FOLLOW = Follow(watch=WATCH, until="onset", field_px=40)
LONG_SURVEY = SURVEY.replace(time_plan={"interval": 60, "loops": 4})


class Script:
    """A connection whose first frame finds `cells`: (rule, confidence, x_um, turns to its event).

    A followed cell drifts by 1 um in x and 0.5 um in z a turn. One with negative turns vanishes.
    """

    connected = True

    def __init__(self, microscope, cells, pulse_ms=10.0, held_back=None, near=()):
        self.frames, self.pulses, self._results = [], [], deque()
        self._microscope, self._cells, self._near = microscope, cells, near
        self._pulse_ms, self._held_back = pulse_ms, held_back

    def wait_until_ready(self):
        pass

    def send(self, frame, timeout_s):
        self.frames.append(frame)
        key = {"position": frame.position, "seq": frame.seq, "time_s": frame.time_s}
        result = key | {"run": frame.run, "status": "ok", "triggers": [], "held_back": []}
        result |= {"calibrated": True, "controller": True, "diameter_px": 20.0}
        result["rules"] = ["meta", "onset", "dying"]
        if len(self.frames) == 1:
            for track, (rule, confidence, x_um, _) in enumerate(self._cells, 1):
                found = {"id": track, "track": track, "rule": rule, "confidence": confidence}
                result["triggers"].append(key | found | {"x_um": x_um, "y_um": 0.0})
        elif frame.follow:
            _, _, x_um, turns = self._cells[frame.follow.track - 1]
            seen = {"x_um": x_um + frame.seq + 1, "y_um": 0.0, "z_um": 50.5 + frame.seq / 2}
            seen["event_near"] = frame.seq in self._near
            result["followed"] = seen if frame.seq < abs(turns) else None
            event = key | seen | {"id": 100 + frame.follow.track, "rule": "onset"}
            if frame.seq == turns - 1 and self._held_back:
                result["held_back"].append(event | {"reason": self._held_back})
            elif frame.seq == turns - 1:
                result["triggers"].append(event)
        self._results.append(result)
        return True

    def receive(self, timeout_s):
        return self._results.popleft() if self._results else None

    def pulse(self, trigger_id):
        core, now_s = self._microscope.core, self._microscope.clock.now_s()
        self.pulses.append((trigger_id, core.getXPosition(), core.getZPosition(), now_s))
        return Pulsed("acknowledged", "", self._pulse_ms)

    def times_s(self, position):
        return [frame.time_s for frame in self.frames if frame.position == position]


@pytest.fixture
def follow(microscope):
    microscope.core.pixel_size_at_10x_um = 0.6

    def run(script, responses=None, folder=None, survey=LONG_SURVEY, **options):
        responses = responses or {"meta": FOLLOW}
        return Experiment(
            microscope.core, script, survey, responses, folder, clock=microscope.clock, **options
        ).run()

    return run


def test_a_cell_is_kept_centred_and_in_focus_then_pulsed_closed_and_left(
    follow, microscope, tmp_path
):
    script = Script(microscope, [("meta", 0.9, 30.0, 4)])
    closing = MDASequence(channels=["ablate"], time_plan={"interval": 50, "loops": 2})
    [done] = follow(script, {"meta": FOLLOW.model_copy(update={"closing": closing})}, tmp_path)
    turns = [frame for frame in script.frames if frame.follow]
    assert [(f.stage_um[0], f.z_um[1]) for f in turns] == [(30 + k, 50 + k / 2) for k in range(4)]
    assert {(f.planes.shape, f.follow.diameter_px, f.rules) for f in turns} == {
        ((1, 40, 40), 40.0, ("onset",))
    }
    assert [pulse[:3] for pulse in script.pulses] == [(101, 34.0, 52.0)]
    assert (done.ending, done.pulse, done.skipped) == ("event", "acknowledged", None)
    states = {shot[1]: set() for shot in microscope.shots}
    for shot, state in zip(microscope.shots, microscope.states, strict=True):
        states[shot[1]].add(state[:3])
    assert states[0] == states[20] == {("10x", "off", 80)} and states[34] == {("20x", "on", 40)}
    assert len(list(tmp_path.glob("*/follow_ups/trigger1_t*"))) == 12
    assert len(list(tmp_path.glob("*/follow_ups/trigger1_closing_t*"))) == 2
    assert json.loads(next(tmp_path.glob("*/triggers.jsonl")).read_text())["event"]["id"] == 101


def test_the_best_cells_take_turns_while_the_survey_goes_on(follow, microscope):
    cells = [("meta", sure, 40.0 * k, 15) for k, sure in enumerate((0.6, 0.9, 0.7, 0.8), 1)]
    script = Script(microscope, cells)
    follow_ups = follow(script, max_cells=3)
    assert [each.ending for each in follow_ups] == [None, "event", "event", "event"]
    assert "max_delay_s" in follow_ups[0].skipped
    for name in ("trigger2", "trigger3", "trigger4"):
        assert np.median(np.diff(script.times_s(name))) == pytest.approx(10, abs=1)
    assert np.diff(script.times_s("A1")) == pytest.approx([60, 60, 60], abs=12)
    assert sorted(pulse[:2] for pulse in script.pulses) == [(102, 95), (103, 135), (104, 175)]
    assert script.frames[-1].following == ()


@pytest.mark.parametrize("near", [range(2, 11), [2]])
def test_signs_of_the_event_hurry_a_few_turns(follow, microscope, near):
    script = Script(microscope, [("meta", 0.9, 30.0, 11)], near=near)
    follow(script)
    assert (np.diff(script.times_s("trigger1")) < 8).tolist() == [0, 0, *6 * [1], 0, 0]


def test_a_closing_sequences_laser_is_off_for_the_other_cells(follow, microscope):
    closing = MDASequence(channels=["ablate"], time_plan={"interval": 15, "loops": 3})
    script = Script(microscope, [("meta", 0.9, 30.0, 1), ("meta", 0.8, 90.0, 5)])
    follow(script, {"meta": FOLLOW.model_copy(update={"closing": closing})})
    lit = [
        s[1] for s, state in zip(microscope.shots, microscope.states, strict=True) if "on" in state
    ]
    assert sorted(lit) == 3 * [31] + 3 * [95]


@pytest.mark.parametrize(
    ("turns", "held_back", "ending", "frames"),
    [(-2, None, "lost", 8), (99, None, "timeout", 10), (3, "max_per_run", "held_back", 3)],
)
def test_a_follow_without_its_event_ends_without_a_pulse(
    follow, microscope, turns, held_back, ending, frames
):
    script = Script(microscope, [("meta", 0.9, 30.0, turns)], held_back=held_back)
    [done] = follow(script, {"meta": FOLLOW.model_copy(update={"timeout_s": 99})})
    assert done.ending == ending and not script.pulses
    assert len(script.times_s("trigger1")) == pytest.approx(frames, abs=ending == "timeout")
    assert microscope.state()[:3] == ("10x", "off", 80)


def test_each_rule_has_its_response_and_a_cell_is_followed_once(follow, microscope):
    cells = [("meta", 0.9, 30.0, 9), ("meta", 0.8, 33.0, 9), ("dying", 0.9, 90.0, 0)]
    script = Script(microscope, cells)
    plain = MDASequence(channels=["tubulin"])
    first, second, third = follow(script, {"meta": FOLLOW, "dying": plain})
    assert first.ending == "event" and "followed already" in second.skipped
    assert [shot[1] for shot in microscope.shots if shot[4] == "tubulin"] == [90]
    assert [pulse[:2] for pulse in script.pulses] == [(3, 90), (101, 39)] and third.pulse
    assert script.frames[0].rules == ("meta", "dying")


def test_the_stage_stays_until_a_long_pulse_is_over(follow, microscope):
    script = Script(microscope, [("meta", 0.9, 30.0, 1), ("meta", 0.8, 90.0, 3)], pulse_ms=25_000)
    follow(script)
    for *_, pulsed_s in script.pulses:
        assert not [shot for shot in microscope.shots if pulsed_s < shot[0] < pulsed_s + 25]


def test_no_pulse_if_the_stage_does_not_reach_the_cell(follow, microscope):
    move = microscope.stage.set_position_um
    microscope.stage.set_position_um = lambda x, y: x < 80 and move(x, y)
    script = Script(microscope, [("dying", 0.9, 90.0, 0), ("meta", 0.9, 120.0, 1)])
    follow_ups = follow(script, {"meta": FOLLOW, "dying": MDASequence()})
    assert all("stage was sent" in each.skipped for each in follow_ups) and not script.pulses


def test_a_misspelt_rule_stops_the_run_at_its_first_result(follow, microscope):
    with pytest.raises(CellcueError, match="Did you mean 'onset'"):
        follow(Script(microscope, []), {"meta": FOLLOW.model_copy(update={"until": "onsett"})})
