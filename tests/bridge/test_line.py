import os
import select
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellcue_bridge.dialects.line import Template
from cellcue_bridge.link import Link
from tests.bridge.cable import Outcomes, cue

FIELDS = {"rule": "anaphase_onset", "position": "A1", "seq": 7, "x_px": 10.5, "y_px": 1033.25}


@pytest.fixture
def terminal():
    wire, port = os.openpty()
    yield wire, os.ttyname(port)
    os.close(wire)
    os.close(port)


def read(wire):
    assert select.select([wire], [], [], 60)[0]
    return os.read(wire, 4096)


def test_default_line_is_written_at_once_and_only_once(terminal):
    wire, port = terminal
    outcomes = Outcomes()
    with Link(port, "line", on_outcome=outcomes) as link:
        assert link.state.connected
        link.submit(cue(1, **FIELDS))
        assert read(wire) == b"anaphase_onset A1 7 10.5 1033.25\n"
    assert outcomes == {1: "sent"}
    assert not select.select([wire], [], [], 0)[0]


def test_nothing_is_written_while_a_board_resets(terminal):
    wire, port = terminal
    outcomes = Outcomes()
    with Link(port, "line", reset_wait_s=600, on_outcome=outcomes) as link:
        link.submit(cue(1, within_s=0.05, **FIELDS))
        assert outcomes.of(1) == "expired"
    assert not select.select([wire], [], [], 0)[0]


def test_microns_are_never_made_up(terminal):
    wire, port = terminal
    outcomes = Outcomes()
    with Link(port, "line", template="G {x_um:.1f},{id}\r", on_outcome=outcomes) as link:
        link.submit(cue(1, **FIELDS))
        link.submit(cue(2, x_um=-3.14))
        assert read(wire) == b"G -3.1,2\r"
    assert outcomes == {1: "refused", 2: "sent"}


def test_receiver_that_stops_reading_blocks_nothing(terminal):
    outcomes = Outcomes()
    with Link(terminal[1], "line", on_outcome=outcomes) as link:
        for index in range(2000):
            link.submit(cue(index, within_s=1, **FIELDS | {"position": "p" * 200}))
        ends = {outcomes.of(index) for index in range(2000)}
    assert "sent" in ends and ends != {"sent"}


@given(
    rule=st.text(min_size=1), position=st.text(min_size=1), separator=st.sampled_from(" ,;-_.\t")
)
def test_names_cannot_break_a_line_or_its_fields(rule, position, separator):
    template = Template(separator.join(("{rule}", "{position}", "{seq}")))
    line = template.fill({"rule": rule, "position": position, "seq": 3}).decode("ascii")
    assert line.endswith("\n") and line[:-1].replace("\t", "").isprintable()
    assert [unquote(field) for field in line[:-1].split(separator)] == [rule, position, "3"]


@pytest.mark.parametrize("text", ["T{seq}\r\n", r"T{seq}\r\n"])
def test_line_ends_may_be_typed_with_backslashes(text):
    assert Template(text).fill(FIELDS) == b"T7\r\n"


@pytest.mark.parametrize(
    "text", ["{x}", "{}", "{rule.__class__}", "{rule[0]}", "{rule!r}", "{seq", "{rule:.2f}"]
)
def test_malformed_template_is_refused_before_any_trigger(text):
    with pytest.raises(ValueError, match="template"):
        Template(text)
