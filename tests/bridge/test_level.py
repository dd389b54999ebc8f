"""The dialects `mm-arduino` and `triggerscope`."""

import itertools

import pytest

from cellcue_bridge.dialects import DIALECTS
from cellcue_bridge.link import Link
from cellcue_bridge.port import Port
from cellcue_bridge.posix_port import PosixPort
from tests.bridge.boxes import MicroManagerArduino, Triggerscope
from tests.bridge.cable import Cable, Outcomes, cue, wait_for

BOXES = {"mm-arduino": MicroManagerArduino, "triggerscope": Triggerscope}


@pytest.fixture(params=BOXES)
def dialect(request):
    return request.param


@pytest.fixture
def cable(dialect, tmp_path):
    with Cable(BOXES[dialect](boot_s=0.2), tmp_path, lines=False) as plugged:
        yield plugged


@pytest.fixture
def outcomes():
    return Outcomes()


@pytest.fixture
def link(cable, dialect, outcomes):
    with Link(cable.port, dialect, on_outcome=outcomes) as opened:
        assert opened.wait_until_connected(60)
        yield opened
        assert opened.alive


def all_low(box):
    return all(pulse.end_s is not None for pulse in box.pulses)


def test_each_cue_is_a_pulse_of_its_own_after_the_reset(cable, dialect, outcomes):
    pins = [None, None, *DIALECTS[dialect].pins]
    with Link(cable.port, dialect, on_outcome=outcomes) as link:
        for index, pin in enumerate(pins):
            link.submit(cue(index, pin, pulse_ms=5))
        assert {outcomes.of(index) for index in range(len(pins))} == {"acknowledged"}
    wait_for(lambda: all_low(cable.board))
    assert [pulse.pin for pulse in cable.board.pulses] == [pin or pins[2] for pin in pins]
    for first, second in itertools.pairwise(cable.board.pulses):
        assert first.end_s < second.start_s


def test_outputs_are_forced_low_at_start_and_at_exit(cable, dialect, outcomes, monkeypatch):
    monkeypatch.setattr("cellcue_bridge.link.CLOSING_S", 0.1)
    cable.board.set_pins([9], 1)
    with Link(cable.port, dialect, on_outcome=outcomes) as link:
        assert link.wait_until_connected(60)
        assert all_low(cable.board)
        link.submit(cue(1, pulse_ms=500_000))
        assert outcomes.of(1) == "acknowledged"
        assert not all_low(cable.board)
    wait_for(lambda: all_low(cable.board))


@pytest.mark.parametrize("dialect", ["triggerscope"])
def test_triggerscope_gets_one_command_a_reply_and_both_groups_end_low(cable, dialect, outcomes):
    arrivals = []

    def slow_replies(direction, data):
        arrivals.append((direction, data))
        return [(0.02 if direction == "up" else 0, data)]

    cable.tamper = slow_replies
    with Link(cable.port, dialect, on_outcome=outcomes) as link:
        link.submit(cue(1, pin=12, pulse_ms=0.01))
        assert outcomes.of(1) == "acknowledged"
        cable.board.set_pins([16], 1)
    wait_for(lambda: all_low(cable.board))
    assert [pulse.pin for pulse in cable.board.pulses] == [12, 16]
    assert {data.count(b"\n") for direction, data in arrivals if direction == "down"} == {1}


def test_link_works_through_the_port_that_windows_uses(cable, dialect, outcomes, monkeypatch):
    monkeypatch.setattr("cellcue_bridge.link.new_port", Port)
    monkeypatch.setattr(Port, "_errors", PosixPort._errors)  # This pyserial raises termios's own.
    with Link(cable.port, dialect, on_outcome=outcomes) as link:
        link.submit(cue(1))
        assert outcomes.of(1) == "acknowledged"
        cable.unplug()
        wait_for(lambda: not link.state.port_open)
        cable.plug()
        link.submit(cue(2))
        assert outcomes.of(2) == "acknowledged"
    assert len(cable.board.pulses) == 2


def test_lost_reply_is_unknown_and_never_resent(link, cable, outcomes):
    cable.tamper = lambda direction, data: [(0, data)] if direction == "down" else []
    link.submit(cue(1))
    assert outcomes.of(1) == "unknown"
    cable.tamper = lambda direction, data: [(0, data)]
    wait_for(lambda: link.state.connected)
    assert len(cable.board.pulses) == 1 and all_low(cable.board)


def test_pin_left_high_by_unplugging_falls_on_return(link, cable):
    link.submit(cue(1, pulse_ms=500_000))
    wait_for(lambda: cable.board.pulses)
    cable.unplug()
    cable.plug()
    wait_for(lambda: all_low(cable.board))
    assert len(cable.board.pulses) == 1


@pytest.mark.parametrize("dialect", ["mm-arduino"])
def test_lost_pattern_byte_raises_no_other_pin(link, cable, outcomes):
    cable.tamper = lambda direction, data: [(0, data.replace(b"\x10", b""))]
    link.submit(cue(1, pin=12))
    outcomes.of(1)
    assert cable.board.pulses == []


@pytest.mark.parametrize("dialect", ["triggerscope"])
def test_error_reply_is_a_refusal(link, cable, outcomes):
    cable.board.rejecting = True
    link.submit(cue(1, pulse_ms=500_000))
    assert outcomes.of(1) == "refused"


def test_box_of_another_kind_is_never_triggered(cable, dialect, outcomes):
    [other] = BOXES.keys() - {dialect}
    with Link(cable.port, other, on_outcome=outcomes) as link:
        link.submit(cue(1, within_s=0.5))
        assert outcomes.of(1) == "expired"
    assert cable.board.pulses == []
