import pytest

from cellcue.config import PipelineSettings
from cellcue.errors import CellcueError
from cellcue.io.toml import check, read_toml
from cellcue.rules.schema import Rule
from tests.rules.field import Field, cell
from tests.scenes import new_pipeline


def fire(histories, hold=lambda seq: None, gate=None, **rule):
    """Run one rule over cells with one letter of class a minute; `|` is a cut metaphase."""
    field, decisions = Field(Rule(name="r", **rule)), []
    for seq, letters in enumerate(zip(*histories, strict=True)):
        cells = [
            cell(track, letter=letter.replace("|", "m"), on_edge=letter == "|")
            for track, letter in enumerate(letters, 1)
        ]
        decisions += field.see(60.0 * seq, cells=cells, hold=hold(seq), gate=gate)
    return [(t.seq, t.track, t.held_back) if t.held_back else (t.seq, t.track) for t in decisions]


def test_entering_fires_once_a_cell():
    assert fire(["iimmimm", "mmmmmmm", "iiiiiii"], enter="Metaphase") == [(0, 2), (2, 1)]


def test_a_plate_from_beyond_the_edge_must_outlast_a_lone_sister():
    sister, plate, seen_before = "||" + 8 * "M" + 8 * "I", "||" + 16 * "M", "||I" + 15 * "M"
    assert fire([sister, plate, seen_before], enter="metaphase") == [(3, 3), (16, 2)]
    assert fire(["||A"], enter="anaphase") == [(2, 1)]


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


@pytest.mark.parametrize(
    "limit",
    [{"max_per_run": 1}, {"max_per_position": 1}, {"max_per_frame": 1}, {"cooldown_s": 900}],
)
def test_a_vetoed_trigger_uses_no_cap_and_starts_no_cooldown(limit):
    def gate(trigger):
        return "stale" if trigger.track == 1 else None

    assert fire(["M", "m"], gate=gate, enter="metaphase", **limit) == [(0, 1, "stale"), (0, 2)]


@pytest.mark.parametrize(
    ("rule", "seq"),
    [
        ({"enter": ["metaphase", "anaphase"]}, 2),
        ({"stay": "metaphase", "for_s": 60}, 3),
        ({"count": "metaphase", "at_least": 1}, 2),
    ],
)
def test_a_cut_nucleus_is_no_candidate_until_it_is_whole(rule, seq):
    assert fire(["||mm", "||||"], **rule) == [(seq, 1)]


def test_rules_survive_being_stored():
    rules = [
        {"name": "a", "enter": "metaphase", "after": "interphase", "pin": 9},
        {"name": "b", "measure": "mean_2", "below": 0},
    ]
    for settings in (PipelineSettings(rules=rules), PipelineSettings(rules=[]), PipelineSettings()):
        assert PipelineSettings(**settings.model_dump(mode="json")) == settings


def test_only_without_rules_does_the_bundles_own_event_fire():
    assert [rule.name for rule in PipelineSettings().rules_for(["budding"])] == ["budding"]
    assert PipelineSettings(rules=[]).rules_for(["budding"]) == ()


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
        ('measure = "maen_gfp"\nabove = 1', "Did you mean 'mean_gfp'"),
        ('measure = "mean_gfp"', "measure needs one of: above"),
        ('measure = "mean_gfp"\nfalls_by = 0.5', "falls_by: .* greater than 1"),
        ('measure = "mean_gfp"\nabove = 1\nenter = "metaphase"', "class as in_class"),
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


@pytest.mark.parametrize(
    ("condition", "meant"),
    [
        ({"enter": "metafase"}, "metaphase"),
        ({"event": "anaphase_onest"}, "anaphase_onset"),
        ({"measure": "mean_gemnin", "above": 1}, "mean_geminin"),
        ({"measure": "mean_2", "above": 1, "in_class": "metafase"}, "metaphase"),
    ],
)
def test_a_misspelt_name_stops_start_up(condition, meant):
    with pytest.raises(CellcueError, match=f"Did you mean '{meant}'"):
        new_pipeline(rules=[Rule(name="r", **condition)], channels=["H2B", "geminin"])
