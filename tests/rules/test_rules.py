from collections import Counter

import numpy as np
import pytest

from cellcue.config import PipelineSettings
from cellcue.core.frame import Frame
from cellcue.core.results import Cells
from cellcue.errors import CellcueError
from cellcue.io.toml import check, read_toml
from cellcue.rules.firing import PositionRules
from cellcue.rules.schema import Rule
from cellcue.tracking.records import ONSET
from cellcue.tracking.tracker import Step
from tests.scenes import new_pipeline

CLASSES = ("interphase", "metaphase", "anaphase")


def fire(histories, hold=None, **rule):
    """Run one rule over cells with one letter of class a minute, in capitals if it is surer.

    Cell `k` has track `k + 1` and stands at x = 10 + 40 k.
    """
    rules, position, decisions = (Rule(name="r", **rule),), PositionRules(Counter()), []
    rows = np.arange(len(histories))
    for seq, letters in enumerate(zip(*histories, strict=True)):
        chances = np.zeros((len(rows), 3))
        for row, letter in enumerate(letters):
            sure = 0.95 if letter.isupper() else 0.7
            chances[row] = (1 - sure) / 2
            chances[row, "ima".index(letter.lower())] = sure
        cells = Cells(
            CLASSES,
            rows + 1,
            rows * 0,
            10.0 + 40 * rows,
            50.0 + 0 * rows,
            rows,
            rows,
            chances,
            rows < 0,
        )
        step = Step(cells, rows if seq else rows * 0 - 1, np.zeros(0, ONSET), 20.0, (0.0, 0.0))
        frame = Frame("A1", seq, 60.0 * seq, np.zeros((100, 200)))
        decisions += position.fire(rules, step, [], frame, None, hold and hold(seq))
    return [(t.seq, t.track, t.held_back) if t.held_back else (t.seq, t.track) for t in decisions]


def test_entering_fires_once_a_cell():
    assert fire(["iimmimm", "mmmmmmm", "iiiiiii"], enter="Metaphase") == [(0, 2), (2, 1)]


def test_transition_needs_the_class_just_before():
    assert fire(["immaa", "iiiaa", "mmiia"], enter="anaphase", after="metaphase") == [(3, 1)]


def test_staying_counts_unbroken_time_over_several_classes():
    histories = ["immamm", "mmimmm"]
    assert fire(histories, stay=["metaphase", "anaphase"], for_s=180) == [(4, 1)]


def test_count_fires_again_only_after_falling():
    assert fire(["mmmmim", "iMMMiM"], count="metaphase", at_least=2) == [(1, 2), (5, 2)]


def test_confidence_delays_a_class_rule():
    assert fire(["immM"], enter="metaphase", min_confidence=0.9) == [(3, 1)]


@pytest.mark.parametrize("cap", ["max_per_frame", "max_per_position", "max_per_run"])
def test_the_best_candidate_gets_the_only_place(cap):
    later = (2, 3) if cap == "max_per_frame" else (2, 3, cap)
    assert fire(["imm", "iMM", "iim"], enter="metaphase", **{cap: 1}) == [
        (1, 2),
        (1, 1, cap),
        later,
    ]


def test_cooldown():
    decisions = fire(["mmm", "imm", "iim"], enter="metaphase", cooldown_s=100)
    assert decisions == [(0, 1), (1, 2, "cooldown_s"), (2, 3)]


def test_edge_margin():
    assert fire(["m", "m"], enter="metaphase", edge_margin_px=20) == [
        (0, 1, "edge_margin_px"),
        (0, 2),
    ]


def test_a_held_trigger_never_fires_late_and_uses_no_cap():
    decisions = fire(
        ["mmm", "iim"], lambda seq: None if seq else "disarmed", enter="metaphase", max_per_run=1
    )
    assert decisions == [(0, 1, "disarmed"), (2, 2)]


def settings_from(tmp_path, text):
    path = tmp_path / "rules.toml"
    path.write_bytes(text.encode())
    return check(PipelineSettings, read_toml(path), path)


def test_toml_as_a_windows_editor_saves_it(tmp_path):
    text = '\ufeff[[Rules]]\r\nName = "arm"\r\n\r\nENTER = "metaphase"\r\nmin-confidence = 0.8\r\n'
    expected = Rule(name="arm", enter="metaphase", min_confidence=0.8)
    assert settings_from(tmp_path, text).rules == (expected,)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('enter = "metaphase"\ncooldwn_s = 3', "Did you mean 'cooldown_s'"),
        ('event = "anaphase_onest"', "Did you mean 'anaphase_onset'"),
        ("", "exactly one of"),
        ('stay = "metaphase"', "stay needs for_s"),
        ('count = "metaphase"\nat_least = 2\nafter = "x"', "after goes with enter"),
        ('enter = "a"\n[[rules]]\nname = "r"\nenter = "b"', "two rules are called 'r'"),
        ('enter = "a"\nmin_confidence = 0,8', "not valid TOML.*line 4"),
    ],
)
def test_mistakes_are_named(tmp_path, body, message):
    with pytest.raises(CellcueError, match=message):
        settings_from(tmp_path, f'[[rules]]\nname = "r"\n{body}')


def test_a_misspelt_class_stops_start_up():
    with pytest.raises(CellcueError, match="Did you mean 'metaphase'"):
        new_pipeline(rules=[Rule(name="arm", enter="metafase")])
