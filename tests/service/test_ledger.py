import time
from dataclasses import replace

import pytest

from cellcue.core.frame import Frame
from cellcue.core.results import Trigger
from cellcue.errors import CellcueError
from cellcue.rules.history import Inheritance
from cellcue.rules.schema import Rule
from cellcue.service.ledger import REMEMBERED_TRIGGERS, Ledger
from tests.rules.field import Field, onset

TRIGGER = Trigger("onset", "Zelle µ" * 28, 100, 1000.0, 7, 50.0, 60.0, 0.9, "plate_parting")


def is_known(ledger, trigger=TRIGGER, run="run"):
    inherited = ledger.hand_over(Frame(trigger.position, 0, 0.0, None, run), [trigger.rule])
    return bool(inherited and inherited.in_position)


def fire(state_dir, triggers=(TRIGGER,), dry_run=False):
    with Ledger(state_dir, dry_run) as ledger:
        for trigger in triggers:
            ledger.note_fired(trigger_id := ledger.new_id(), trigger, "run")
    return trigger_id


def restarted(state_dir, run="run", position=TRIGGER.position, **limits):
    """The reason, if any, why a new daemon holds back one sighting: a function of its place."""

    def decide(seq=100, time_s=1000.0, x_px=50.0, name="onset", stage_um=None):
        field = Field(Rule(name=name, event="anaphase_onset", **limits), position=position)
        frame = Frame(position, seq, time_s, None, run)
        with Ledger(state_dir, dry_run=False) as ledger:
            inherited = ledger.hand_over(frame, [name]) or Inheritance([], [])
        field.history.run.inherit(inherited.in_run, frame)
        field.history.inherit(inherited.in_position, frame)
        field.stage_um = stage_um
        (trigger,) = field.see(time_s, [onset(x_px, 60.0)])
        return trigger.held_back

    return decide


@pytest.mark.parametrize(
    ("changes", "is_repeat"),
    [
        ({}, True),
        ({"seq": 110, "time_s": 1100.0, "x_px": 58.0}, True),
        ({"seq": 101, "time_s": 2800.0}, True),
        ({"seq": 300, "time_s": 9000.0}, False),
        ({"x_px": 70.0}, False),
        ({"name": "other"}, False),
    ],
)
def test_the_same_event_is_known_after_a_restart(tmp_path, changes, is_repeat):
    fire(tmp_path)
    assert restarted(tmp_path)(**changes) == ("fired_before_restart" if is_repeat else None)
    assert restarted(tmp_path, run="another")(**changes) is None
    assert restarted(tmp_path, position="another")(**changes) is None


def test_an_overlapping_tile_knows_it_too(tmp_path):
    fire(tmp_path, [replace(TRIGGER, x_um=-49.5, y_um=10.5)])
    other_tile = restarted(tmp_path, position="other")
    assert other_tile(x_px=20.0, stage_um=(30.0, 0.0)) == "fired_elsewhere"
    assert other_tile(x_px=50.0, stage_um=(30.0, 0.0)) is None


def test_a_rules_limits_count_what_was_fired_before_the_restart(tmp_path):
    fire(tmp_path)

    def reasons(**limits):
        here, elsewhere = (restarted(tmp_path, "run", p, **limits) for p in (TRIGGER.position, "B"))
        return [decide(seq=103, time_s=1030.0, x_px=150.0) for decide in (here, elsewhere)]

    assert reasons(cooldown_s=31) == ["cooldown_s", None]
    assert reasons(max_per_position=1) == ["max_per_position", None]
    assert reasons(max_per_run=1) == ["max_per_run"] * 2
    assert reasons(cooldown_s=30, max_per_position=2, max_per_run=2) == [None, None]


def test_each_earlier_trigger_is_handed_over_once(tmp_path):
    fire(tmp_path)
    with Ledger(tmp_path, dry_run=False) as ledger:
        assert [is_known(ledger), is_known(ledger)] == [True, False]


def test_a_dry_run_does_not_use_up_a_trigger(tmp_path):
    fire(tmp_path, dry_run=True)
    with Ledger(tmp_path, dry_run=False) as ledger:
        assert not is_known(ledger, TRIGGER)


def test_ids_grow_when_the_clock_steps_back(tmp_path, monkeypatch):
    first = fire(tmp_path)
    monkeypatch.setattr(time, "time", lambda: 0.0)
    assert first < fire(tmp_path) < fire(tmp_path) < 2**53


def test_the_oldest_triggers_make_room(tmp_path):
    far_apart = [replace(TRIGGER, position=str(n)) for n in range(REMEMBERED_TRIGGERS + 2)]
    fire(tmp_path, far_apart[:-1])
    size_bytes = (tmp_path / "ledger").stat().st_size
    fire(tmp_path, far_apart[-1:])
    assert (tmp_path / "ledger").stat().st_size == size_bytes
    with Ledger(tmp_path, dry_run=False) as ledger:
        known = [is_known(ledger, far_apart[n]) for n in (0, 1, 2, -2, -1)]
    assert known == [False, False, True, True, True]


@pytest.mark.parametrize("keep_bytes", [0, 7, 30, 300])
def test_a_truncated_ledger_still_gives_new_ids(tmp_path, keep_bytes):
    first = fire(tmp_path)
    file = tmp_path / "ledger"
    file.write_bytes(file.read_bytes()[:keep_bytes])
    time.sleep(0.01)
    assert fire(tmp_path) > first


def test_a_newer_ledger_is_refused(tmp_path):
    fire(tmp_path)
    stored = bytearray((tmp_path / "ledger").read_bytes())
    stored[16] = 3
    (tmp_path / "ledger").write_bytes(stored)
    with pytest.raises(CellcueError, match="newer cellcue"):
        fire(tmp_path)
