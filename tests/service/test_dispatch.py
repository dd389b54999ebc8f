"""The parts behind the pipeline, without a daemon around them."""

import json
import resource
import threading
import time
from dataclasses import replace

import numpy as np

from cellcue.core.frame import Frame
from cellcue.core.results import FrameResult, Trigger
from cellcue.journal import read_journal
from cellcue.rules.schema import Rule
from cellcue.service.backlog import Backlog
from cellcue.service.config import ServeConfig
from cellcue.service.dispatcher import Dispatcher
from cellcue.service.frame_queue import Arrival
from cellcue.service.journalling import Journalling
from cellcue.service.ledger import Ledger
from cellcue_bridge.link import Link
from cellcue_bridge.virtual import VirtualController
from tests.service.support import PATIENCE_S, eventually

TRIGGER = Trigger("anaphase_onset", "A1", 3, 90.0, 7, 5.0, 6.0, 0.9, "sisters_apart")
RULES = (Rule(name="anaphase_onset", event="anaphase_onset", deadline_s=600),)


def arrival():
    return Arrival(Frame("A1", 3, 90.0, np.zeros((8, 8), np.uint8)), time.monotonic())


def offer(dispatcher, trigger=TRIGGER):
    def decide(gate):
        return FrameResult("A1", 3, 90.0, triggers=() if gate(trigger) else (trigger,))

    return dispatcher.dispatch(arrival(), RULES, decide)


def test_a_disarm_stops_the_frame_in_work_and_what_waits_for_a_busy_controller(tmp_path):
    outcomes = []
    with (
        VirtualController() as controller,
        Link(controller.port, on_outcome=lambda *told: outcomes.append(told)) as link,
        Ledger(tmp_path, dry_run=False) as ledger,
    ):
        assert link.wait_until_connected(PATIENCE_S)
        controller.set_busy(True)
        eventually(lambda: link.state.busy)
        dispatcher = Dispatcher(ledger, link, armed=True)
        (waiting,) = offer(dispatcher).fired_ids
        assert dispatcher.hold(arrival(), RULES) is None
        dispatcher.set_armed(False)
        assert offer(dispatcher).vetoes == ["disarmed"]
        controller.set_busy(False)
        dispatcher.set_armed(True)
        fired_ids = offer(dispatcher, replace(TRIGGER, seq=4)).fired_ids
        assert controller.wait_for_pulses(1, PATIENCE_S)
    assert [pulse.id for pulse in controller.pulses] == fired_ids
    assert outcomes[0][0] == waiting and "disarmed" in outcomes[0][2]


def test_a_trigger_that_missed_the_journal_is_recovered_once(tmp_path):
    config = ServeConfig(state_dir=tmp_path)
    with Ledger(tmp_path, dry_run=False) as ledger:
        (lost,) = offer(Dispatcher(ledger, None, armed=True)).fired_ids
    for _ in range(2):
        with Ledger(tmp_path, dry_run=False) as ledger, Journalling(config, ledger):
            pass
    (entry,) = read_journal(tmp_path)
    assert (entry.outcome, entry.fields) == ("unknown", TRIGGER.fields(lost) | {"recovered": True})
    assert len(list(tmp_path.glob("journal/*"))) == 1


def test_held_back_triggers_are_recovered_too_and_crowd_out_none_that_fired(tmp_path):
    held = (replace(TRIGGER, held_back="fired_before_restart"),) * 10_000
    with Ledger(tmp_path, dry_run=False) as ledger:
        dispatcher = Dispatcher(ledger, None, armed=True)
        fired_ids = offer(dispatcher).fired_ids
        result = FrameResult("A1", 4, 120.0, held_back=held)
        held_ids = dispatcher.dispatch(arrival(), RULES, lambda _: result).held_ids
    with (
        Ledger(tmp_path, dry_run=False) as ledger,
        Journalling(ServeConfig(state_dir=tmp_path), ledger),
    ):
        assert len(ledger.hand_over(arrival().frame, [TRIGGER.rule])[0]) == 1
    entries = read_journal(tmp_path)
    assert [entry.id for entry in entries] == fired_ids + held_ids[-1024:]
    assert (entries[-1].outcome, entries[-1].detail) == ("held_back", "fired_before_restart")
    assert entries[-1].fields == TRIGGER.fields(held_ids[-1]) | {"recovered": True}


def test_records_wait_until_the_disk_has_room_again(tmp_path):
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    with (
        Ledger(tmp_path, dry_run=False) as ledger,
        Journalling(ServeConfig(state_dir=tmp_path), ledger) as journalling,
    ):
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, limit[1]))
        try:
            journalling.note_outcome(1, "sent", "")
            eventually(lambda: journalling.problem)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limit)
        journalling.note_outcome(2, "sent", "")
        eventually(lambda: journalling.tick() or not journalling.problem)
    lines = next(tmp_path.glob("journal/*.jsonl")).read_text().splitlines()
    assert [json.loads(line).get("id") for line in lines] == [None, 1, 2]


def test_a_stalled_backlog_refuses_work_rather_than_wait_or_grow():
    stall, done = threading.Event(), []
    with Backlog("test", max_bytes=2**20) as backlog:
        backlog.put(stall.wait)
        taken = [backlog.put(lambda: done.append(1), 300_000) for _ in range(5)]
        stall.set()
    assert taken == [True, True, True, False, False]
    assert len(done) == 3
