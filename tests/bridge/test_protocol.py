import string

from hypothesis import given
from hypothesis import strategies as st

from cellcue_bridge.protocol import LineReader, encode
from tests.bridge.fuzzing import fuzz

words = st.integers(0, 2**32) | st.text(string.ascii_uppercase, min_size=1, max_size=7)
messages = st.lists(words, min_size=1, max_size=6)


def test_checksum_is_the_usual_crc32():
    assert encode(123456789) == b"123456789*CBF43926\n"


@given(st.lists(st.tuples(st.binary(max_size=200), messages)), st.integers(1, 100))
def test_messages_survive_any_noise_between_them_and_any_chunking(parts, chunk):
    stream = b"".join(noise + b"\n" + encode(*message) for noise, message in parts)
    reader = LineReader()
    read = [m for at in range(0, len(stream), chunk) for m in reader.feed(stream[at : at + chunk])]
    assert read == [message for _, message in parts]


@given(messages, st.integers(0, 1000), st.integers(1, 255))
def test_any_changed_byte_is_noticed(message, at, change):
    line = bytearray(encode(*message))
    line[at % (len(line) - 1)] ^= change
    assert LineReader().feed(bytes(line)) == []


def test_endless_line_is_forgotten_with_its_tail():
    reader = LineReader()
    assert reader.feed(b"A" * 100_000) == []
    assert reader.feed(encode("ACK", 1) + encode("ACK", 2)) == [["ACK", 2]]


def test_fuzzed_input_causes_no_pulse_and_no_second_outcome():
    assert fuzz(5000) == 0
