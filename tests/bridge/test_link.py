"""The link with the `native` dialect, over real pseudo-terminals."""

import itertools
import threading
import time

import pytest

from cellcue_bridge import link as link_module
from cellcue_bridge.dialects import native
from cellcue_bridge.link import Link
from cellcue_bridge.protocol import encode
from cellcue_bridge.virtual import VirtualController
from tests.bridge.boards import VirtualBoard
from tests.bridge.cable import Cable, Outcomes, cue, run_over_bad_cable, wait_for


@pytest.fixture
def outcomes():
    return Outcomes()


@pytest.fixture
def cable(tmp_path):
    with Cable(VirtualBoard(), tmp_path) as plugged:
        yield plugged


@pytest.fixture
def link(cable, outcomes):
    with Link(cable.port, on_outcome=outcomes) as opened:
        assert opened.wait_until_connected(60)
        yield opened
        assert opened.alive


def losing(*verbs):
    return lambda direction, line: [] if line.startswith(verbs) else [(0, line)]


def test_triggers_of_one_frame_each_get_their_own_pulse(outcomes):
    with VirtualController() as controller, Link(controller.port, on_outcome=outcomes) as link:
        for index in range(5):
            link.submit(cue(index, pulse_ms=10))
        assert controller.wait_for_pulses(5, 60)
        assert [outcomes.of(index) for index in range(5)] == ["acknowledged"] * 5
    assert [(pulse.id, pulse.pin) for pulse in controller.pulses] == [(n, 8) for n in range(5)]
    for first, second in itertools.pairwise(controller.pulses):
        assert second.start_s - first.end_s >= 0.00999


def test_lost_acknowledgement_is_retried_without_a_second_pulse(link, cable, outcomes):
    cable.tamper = losing(b"ACK")
    link.submit(cue(1))
    wait_for(lambda: cable.written.count(b"FIRE") >= 3)
    cable.tamper = losing()
    assert outcomes.of(1) == "acknowledged"
    assert len(cable.board.pulses) == 1


def test_reset_between_pulse_and_acknowledgement_is_unknown(link, cable, outcomes):
    cable.tamper = losing(b"ACK")
    link.submit(cue(1))
    wait_for(lambda: cable.board.pulses)
    cable.reset_board()
    assert outcomes.of(1) == "unknown"
    cable.tamper = losing()
    link.submit(cue(2))
    assert outcomes.of(2) == "acknowledged"
    assert [pulse.id for pulse in cable.board.pulses] == [1, 2]


def test_no_retry_goes_out_past_the_deadline(link, cable, outcomes):
    cable.tamper = losing(b"FIRE")
    link.submit(cue(1, within_s=0.5))
    assert outcomes.of(1) == "expired"
    _, cancel, afterwards = cable.written.partition(b"CANCEL")
    assert cancel and b"FIRE" not in afterwards


def test_line_held_up_on_the_way_does_not_fire_late(link, cable, outcomes):
    cable.tamper = losing(b"FIRE", b"CANCEL")
    link.submit(cue(1, within_s=0.3))
    wait_for(lambda: b"CANCEL" in cable.written)
    with cable.lock:
        cable.board.run(60)
        cable.board.write(cable.written.partition(b"CANCEL")[0].rpartition(b"HELLO")[2])
    assert outcomes.of(1) == "expired"
    assert cable.board.pulses == []


def test_pulse_whose_acknowledgement_misses_the_deadline_is_still_known(link, cable, outcomes):
    cable.tamper = losing(b"ACK")
    link.submit(cue(1, within_s=1))
    wait_for(lambda: b"CANCEL" in cable.written)
    cable.tamper = losing()
    assert outcomes.of(1) == "acknowledged"


def test_silent_controller_gives_unknown_and_then_expired(link, cable, outcomes, monkeypatch):
    monkeypatch.setattr(native, "INQUIRY_S", 0.1)
    cable.tamper = lambda direction, line: []
    link.submit(cue(1, within_s=0.5))
    assert outcomes.of(1) == "unknown"
    wait_for(lambda: not link.state.connected)
    link.submit(cue(2, within_s=0.1))
    assert outcomes.of(2) == "expired"
    assert "stopped answering" in outcomes.details[2]


def test_busy_controller_delays_cues_until_their_deadlines(outcomes):
    with VirtualController() as controller, Link(controller.port, on_outcome=outcomes) as link:
        controller.set_busy(True)
        wait_for(lambda: link.state.busy)
        link.submit(cue(1))
        link.submit(cue(2, within_s=0.05))
        assert outcomes.of(2) == "expired"
        assert "busy" in outcomes.details[2]
        assert controller.pulses == []
        controller.set_busy(False)
        assert outcomes.of(1) == "acknowledged"


def test_withdrawn_cues_never_fire(link, cable, outcomes):
    cable.tamper = losing(b"FIRE")
    link.submit(cue(1))
    link.submit(cue(2))
    wait_for(lambda: b"FIRE" in cable.written)
    link.withdraw("disarmed")
    assert (outcomes.of(1), outcomes.of(2)) == ("expired", "expired")
    assert set(outcomes.details.values()) == {"disarmed"}
    cable.tamper = losing()
    link.submit(cue(3))
    assert outcomes.of(3) == "acknowledged"
    assert [pulse.id for pulse in cable.board.pulses] == [3]


def test_restarted_host_is_served_whatever_its_ids(outcomes):
    with VirtualController() as controller:
        for cue_id in (2**53 - 1, 7):
            with Link(controller.port, on_outcome=outcomes) as link:
                link.submit(cue(cue_id))
                assert outcomes.of(cue_id) == "acknowledged"
        controller.reset()
    assert len(controller.pulses) == 2


def test_cue_waits_for_a_port_that_comes_back(link, cable, outcomes):
    cable.unplug()
    wait_for(lambda: "does not exist" in (link.state.problem or ""))
    link.submit(cue(1))
    cable.reset_board()
    cable.plug()
    assert outcomes.of(1) == "acknowledged"


def test_cues_that_cannot_be_right_never_reach_the_wire(cable):
    seen = []
    with Link(cable.port, on_outcome=lambda *outcome: seen.append(outcome[:2])) as link:
        for each in (cue(1, pin=13), cue(2, pulse_ms=0), cue(3, within_s=-1), cue(4), cue(4)):
            link.submit(each)
        wait_for(lambda: len(seen) == 5)
    refused = [(1, "refused"), (2, "refused"), (4, "refused")]
    assert sorted(seen) == sorted([*refused, (3, "expired"), (4, "acknowledged")])
    assert [pulse.id for pulse in cable.board.pulses] == [4]


def test_queue_is_bounded_and_closing_settles_every_cue(tmp_path, outcomes):
    limit = link_module.MAX_WAITING_CUES
    with Link(str(tmp_path / "absent"), on_outcome=outcomes) as link:
        for index in range(limit + 1):
            link.submit(cue(index))
    link.submit(cue(limit + 1))
    assert outcomes.pop(limit) == "refused"
    assert list(outcomes.values()) == ["expired"] * (limit + 1)


def test_submit_returns_while_the_link_thread_is_stuck(cable):
    stuck, release = threading.Event(), threading.Event()
    with Link(cable.port, on_outcome=lambda *_: (stuck.set(), release.wait())) as link:
        link.submit(cue(1))
        assert stuck.wait(60)
        link.submit(cue(2))
        release.set()
        wait_for(lambda: len(cable.board.pulses) == 2)


def test_second_link_on_a_port_is_told_that_it_is_in_use(link, cable):
    with Link(cable.port, on_outcome=print) as second:
        assert "in use" in second.state.problem


def test_firmware_of_another_version_is_named(cable, outcomes):
    cable.tamper = lambda direction, line: [
        (0, encode("CELLCUE", 2) if direction == "up" else line)
    ]
    with Link(cable.port, on_outcome=outcomes) as link:
        wait_for(lambda: "protocol 2" in link.state.problem)


def test_greetings_leave_a_bootloader_the_silence_that_it_needs():
    times_s, now_s = [], 0.0
    dialect = native.NativeDialect(lambda data: times_s.append(now_s), print)
    dialect.opened(now_s)
    while now_s < 5:
        now_s = dialect.advance(now_s)
    assert times_s[0] == 0 and times_s[-1] - times_s[-2] >= 2


def test_expiry_wraps_with_the_controllers_clock():
    written = []
    dialect = native.NativeDialect(written.append, print)
    dialect.advance(now_s := time.monotonic())
    nonce = written[0].partition(b"*")[0].split()[-1].decode()
    dialect.receive(encode("CELLCUE", 1, nonce, 5, 2**32 - 100, "READY"), now_s)
    dialect.start(link_module.Cue(1, {}, None, 1.0, now_s + 1.0005), now_s)
    assert written[-1] == encode("FIRE", 5, 1, 8, 1000, 890)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"dialect": "morse"}, "choose from native, line"),
        ({"baud": 0}, "baud"),
        ({"template": "{seq}"}, "choose dialect line"),
    ],
)
def test_bad_settings_are_named(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        Link("unused", on_outcome=print, **options)


def test_bad_cable_causes_no_double_or_stray_pulse(board, tmp_path):
    count, step_ms = (300, 0.001) if isinstance(board, VirtualBoard) else (60, 1.0)
    outcomes, faults = run_over_bad_cable(board, tmp_path, count, step_ms, count // 5)
    assert not any(faults.values()), faults
    assert outcomes["acknowledged"] >= 0.6 * count
