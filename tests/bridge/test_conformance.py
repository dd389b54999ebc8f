"""What any controller of the `native` dialect must do. Each test runs on both of ours."""

import itertools
import random

import pytest

from cellcue_bridge.protocol import OUTPUT_PINS, LineReader, encode
from tests.bridge.boards import width_ms

BIG_ID = 2**53 - 2
EXCHANGE_S = 0.02


class Host:
    def __init__(self, board):
        self.board, self._reader = board, LineReader()
        self.boot = self.wait(EXCHANGE_S)
        self.hello(77)

    def wait(self, duration_s):
        return self._reader.feed(self.board.run(duration_s))

    def send(self, data):
        self.board.write(data)
        return self.wait(EXCHANGE_S + len(data) * 1e-4)

    def say(self, *words):
        return self.send(encode(*words))

    def hello(self, nonce):
        [[_, _, _, self.session, self.clock_ms, _]] = self.say("HELLO", 1, nonce)

    def firing(self, cue_id, pin=8, width_us=2000, within_ms=60_000):
        return encode("FIRE", self.session, cue_id, pin, width_us, self.clock_ms + within_ms)

    def fire(self, *arguments, **options):
        return self.send(self.firing(*arguments, **options))


@pytest.fixture
def host(board):
    return Host(board)


def test_announces_itself_at_boot_with_outputs_low(host, board):
    [[name, version, nonce, session, _, state]] = host.boot
    assert (name, version, nonce, session, state) == ("CELLCUE", 1, 0, 0, "READY")
    assert host.session != 0
    assert board.pulses == []


def test_each_pin_gives_a_pulse_of_the_width_asked_for(host, board):
    for pin in OUTPUT_PINS:
        assert host.fire(pin, pin, 1000 * (pin - 2)) == [["ACK", pin]]
    assert [pulse.pin for pulse in board.pulses] == list(OUTPUT_PINS)
    for pulse in board.pulses:
        assert width_ms(pulse) == pytest.approx(pulse.pin - 2, abs=0.2)


def test_traffic_does_not_stretch_a_pulse(host, board):
    host.send(host.firing(BIG_ID, width_us=25_000) + 12 * encode("PING", host.session))
    assert [width_ms(pulse) for pulse in board.pulses] == [pytest.approx(25, abs=0.2)]


def test_one_pulse_for_one_id_however_often_it_is_sent(host, board):
    for _ in range(4):
        assert host.fire(BIG_ID) == [["ACK", BIG_ID]]
    assert host.fire(BIG_ID + 1) == [["ACK", BIG_ID + 1]]
    assert host.fire(BIG_ID) == [["NAK", BIG_ID, "OLD"]]
    assert len(board.pulses) == 2


def test_repeated_hello_keeps_the_session_and_its_memory(host, board):
    session = host.session
    host.fire(0)
    host.hello(77)
    assert host.session == session
    assert host.fire(0) == [["ACK", 0]]
    assert len(board.pulses) == 1


def test_new_host_starts_afresh_and_the_old_one_is_not_obeyed(host, board):
    old_line = host.firing(50)
    host.send(old_line)
    host.hello(78)
    assert host.send(old_line)[0][0] == "CELLCUE"
    assert host.fire(3) == [["ACK", 3]]
    assert len(board.pulses) == 2


def test_copies_that_outlive_a_reset_fire_nothing(host, board):
    line = host.firing(5)
    host.send(line)
    board.reset()
    host.wait(EXCHANGE_S)
    assert host.send(line)[0][2:4] == [0, 0]
    host.say("FIRE", 0, 5, 8, 2000, 60_000)
    host.say("HELLO", 1, 77)
    host.send(line)
    assert len(board.pulses) == 1


def test_line_held_up_past_its_deadline_fires_nothing(host, board):
    host.wait(0.05)
    assert host.fire(1, within_ms=40) == [["NAK", 1, "LATE"]]
    assert board.pulses == []


def test_repeat_past_the_deadline_still_tells_the_truth(host):
    host.fire(1, within_ms=60)
    host.wait(0.06)
    assert host.fire(1, within_ms=60) == [["ACK", 1]]


def test_cancel_reports_a_pulse_or_rules_it_out(host, board):
    host.fire(1)
    assert host.say("CANCEL", host.session, 1) == [["ACK", 1]]
    assert host.say("CANCEL", host.session, 2) == [["NAK", 2, "LATE"]]
    assert host.fire(2) == [["NAK", 2, "LATE"]]
    assert len(board.pulses) == 1


def test_pulses_on_one_pin_stay_apart_while_other_pins_go_on(host, board):
    host.fire(1, width_us=80_000)
    assert host.fire(2, pin=9) == [["ACK", 2]]
    replies = [host.fire(3)[0][0] for _ in range(8)]
    assert [verb for verb, _ in itertools.groupby(replies)] == ["WAIT", "ACK"]
    first, other, second = board.pulses
    assert other.end_s < first.end_s
    assert second.start_s - first.end_s >= 0.08


def test_busy_input_is_reported_and_holds_pulses_back(host, board):
    board.set_busy(True)
    assert host.wait(EXCHANGE_S)[0][-1] == "BUSY"
    assert host.fire(1) == [["WAIT", 1]]
    assert board.pulses == []
    board.set_busy(False)
    assert host.wait(EXCHANGE_S)[0][-1] == "READY"
    assert host.fire(1) == [["ACK", 1]]


def test_impossible_pulses_are_refused(host, board):
    for pin in (0, 2, 13, 256 + 8, 2**32 + 8):
        assert host.fire(1, pin=pin) == [["NAK", 1, "PIN"]]
    for width_us in (0, 600_000_001, 2**32 + 1000):
        assert host.fire(1, width_us=width_us) == [["NAK", 1, "WIDTH"]]
    assert board.pulses == []


def test_other_protocol_version_gets_ours_and_no_session(host):
    assert host.say("HELLO", 2, 99)[0][:3] == ["CELLCUE", 1, 77]


def test_outputs_fall_two_seconds_after_the_last_heartbeat(host, board):
    host.fire(1, width_us=60_000_000)
    host.wait(0.3)
    heard_s = board.now_s
    host.say("PING", host.session)
    host.wait(0.3)
    host.send(b"AT\r" + encode("PING", host.session + 1))
    host.wait(1.7)
    assert board.pulses[0].end_s - heard_s == pytest.approx(2.0, abs=0.01)


def test_noise_modem_probes_and_damaged_lines_fire_nothing(host, board):
    chance = random.Random(1)
    line = host.firing(1)
    probes = b"AT\r~\x00x\xf0~AT+GCAP\r+++ATZ\r\n" + line.partition(b"*")[0] + b"\n"
    assert host.send(probes + chance.randbytes(1000) + b"9" * 300 + b"\n") == []
    for at in range(len(line) - 1):
        flipped = bytes([line[at] ^ 1 << chance.randrange(8)])
        board.write(line[:at] + flipped + line[at + 1 :] + line[:at] + line[at + 1 :])
    assert host.wait(2 * len(line) ** 2 * 1e-4) == []
    assert board.pulses == []
    assert host.send(line.replace(b"\n", b"\r\n")) == [["ACK", 1]]
