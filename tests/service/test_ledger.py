import time
from dataclasses import replace

import pytest

from cellcue.core.results import Trigger
from cellcue.errors import CellcueError
from cellcue.rules.schema import Rule
from cellcue.service.ledger import REMEMBERED_TRIGGERS, Ledger

TRIGGER = Trigger("onset", "Zelle µ" * 28, 100, 1000.0, 7, 50.0, 60.0, 0.9, "plate_parting")


def rule(**limits):
    return Rule(name="onset", event="anaphase_onset", **limits)


def is_repeated(ledger, trigger, run="run"):
    return ledger.objection(trigger, run, rule(), 22.0) == "fired_before_restart"


def fire(state_dir, triggers=(TRIGGER,), dry_run=False):
    with Ledger(state_dir, dry_run) as ledger:
        for trigger in triggers:
            ledger.note_fired(trigger_id := ledger.new_id(), trigger, "run")
    return trigger_id


@pytest.mark.parametrize(
    ("changes", "is_repeat"),
    [
        ({}, True),
        ({"seq": 110, "time_s": 1100.0, "x_px": 58.0, "track": 1}, True),
        ({"seq": 101, "time_s": 2800.0}, True),
        ({"seq": 300, "time_s": 3000.0}, False),
        ({"time_s": 1001.0}, False),
        ({"x_px": 80.0}, False),
        ({"rule": "other"}, False),
        ({"position": "other"}, False),
    ],
)
def test_the_same_event_is_known_after_a_restart(tmp_path, changes, is_repeat):
    fire(tmp_path)
    with Ledger(tmp_path, dry_run=False) as ledger:
        assert is_repeated(ledger, replace(TRIGGER, **changes)) == is_repeat
        assert not is_repeated(ledger, TRIGGER, "another run")


def test_a_rules_limits_count_what_was_fired_before_the_restart(tmp_path):
    fire(tmp_path)
    neighbour = replace(TRIGGER, seq=103, time_s=1030.0, x_px=400.0)
    elsewhere = replace(neighbour, position="other")
    with Ledger(tmp_path, dry_run=False) as ledger:

        def objections(**limits):
            return [
                ledger.objection(t, "run", rule(**limits), 22.0) for t in (neighbour, elsewhere)
            ]

        assert objections(cooldown_s=31) == ["cooldown_s", None]
        assert objections(max_per_position=1) == ["max_per_position", None]
        assert objections(cooldown_s=30, max_per_position=2, max_per_run=2) == [None, None]
        ledger.note_fired(ledger.new_id(), elsewhere, "run")
        assert objections(max_per_run=2) == ["max_per_run"] * 2


def test_a_dry_run_does_not_use_up_a_trigger(tmp_path):
    fire(tmp_path, dry_run=True)
    with Ledger(tmp_path, dry_run=False) as ledger:
        assert not is_repeated(ledger, TRIGGER)


def test_ids_grow_when_the_clock_steps_back(tmp_path, monkeypatch):
    first = fire(tmp_path)
    monkeypatch.setattr(time, "time", lambda: 0.0)
    assert first < fire(tmp_path) < fire(tmp_path) < 2**53


def test_the_oldest_triggers_make_room(tmp_path):
    far_apart = [replace(TRIGGER, x_px=100.0 * n) for n in range(REMEMBERED_TRIGGERS + 2)]
    fire(tmp_path, far_apart[:-1])
    size_bytes = (tmp_path / "ledger").stat().st_size
    fire(tmp_path, far_apart[-1:])
    assert (tmp_path / "ledger").stat().st_size == size_bytes
    with Ledger(tmp_path, dry_run=False) as ledger:
        known = [is_repeated(ledger, far_apart[n]) for n in (0, 1, 2, -2, -1)]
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
    stored[16] = 2
    (tmp_path / "ledger").write_bytes(stored)
    with pytest.raises(CellcueError, match="newer cellcue"):
        fire(tmp_path)
