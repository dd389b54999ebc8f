"""The table of confidence limits, against real replays at those limits."""

import json

import numpy as np
import pytest
import tifffile

from cellcue.demo.daemon_process import DaemonProcess
from cellcue.io.tables import write_table
from cellcue.sim import Specimen
from cellcue_trainer.assess.score.limits import triggers_by_limit
from cellcue_trainer.assess.score.replayed import read_replay
from cellcue_trainer.assess.score.strips import cut_strips
from tests.replay.support import rows
from tests.service.support import movie, play
from tests.trainer.assess.score.commands import replay_here, score_here


@pytest.fixture(scope="module")
def fast_movie(tmp_path_factory):
    """Frames 30 s apart, so that a division is sighted several times, ever more clearly."""
    specimen = Specimen(3, (200, 200), 12, interval_s=30, dividing_share=0.8, dividing_within_s=900)
    path = tmp_path_factory.mktemp("limits") / "fast.tif"
    stack = np.stack([frame.pixels for frame in specimen.frames(45)])
    tifffile.imwrite(path, stack, imagej=True, metadata={"axes": "TYX", "finterval": 30})
    return path


def replayed_with(movie, out, rule):
    (config := out.with_suffix(".toml")).write_text(f'[[rules]]\nname = "mine"\n{rule}\n')
    replay_here(movie, "--out", out, "--config", config)
    return read_replay(out, None, ())


def places(triggers):
    return [(trigger.seq, trigger.x_px, trigger.y_px) for trigger in triggers]


@pytest.mark.parametrize(
    "rule",
    ['event = "anaphase_onset"', 'event = "anaphase_onset"\ncooldown_s = 200\nmax_per_run = 3'],
)
def test_each_row_is_what_a_replay_at_that_limit_fires(fast_movie, tmp_path, rule):
    first = replayed_with(fast_movie, tmp_path / "first", rule)
    predicted = triggers_by_limit(first)
    assert places(predicted[0.5]) == places(first.positions["fast"].triggers) != []
    assert len({tuple(places(triggers)) for triggers in predicted.values()}) > 1
    write_table(truth := tmp_path / "truth.csv", ("seq", "x", "y"), places(predicted[0.5]))
    score_here(first.folder, truth)
    table = {
        float(row["min_confidence"]): row for row in rows(first.folder / "score/confidence.csv")
    }
    assert [limit for limit, row in table.items() if row["in_use"] == "1"] == [0.5]

    for number, limit in enumerate((min(predicted), 0.99)):
        real = replayed_with(
            fast_movie, tmp_path / str(number), f"{rule}\nmin_confidence = {limit}"
        )
        assert places(predicted[limit]) == places(real.positions["fast"].triggers)
        score_here(real.folder, truth)
        figures = json.loads((real.folder / "score/score.json").read_text())
        for name in ("triggers", "hits", "misses", "false_alarms", "triggers_at_edge"):
            assert int(table[limit][name]) == figures[name]


@pytest.mark.parametrize(
    ("rule", "has_table"), [('event = "mitotic_entry"', True), ('enter = "metaphase"', False)]
)
def test_any_rule_is_scored_but_only_an_events_other_limits_are_told(
    fast_movie, tmp_path, rule, has_table
):
    replayed = replayed_with(fast_movie, tmp_path / "out", rule)
    fired = places(replayed.positions["fast"].triggers)
    write_table(tmp_path / "truth.csv", ("seq", "x", "y"), fired)
    score_here(replayed.folder, tmp_path / "truth.csv")
    table = rows(replayed.folder / "score/confidence.csv")
    assert [row["hits"] for row in table if row["in_use"] == "1"] == [str(len(fired))]
    assert (len(table) > 1) == has_table


def test_strips_come_from_the_right_start_of_a_recorded_run(tmp_path):
    daemon = DaemonProcess("--record", "--diameter", 22, state_dir=tmp_path / "state")
    with daemon, daemon.client() as client:
        play(client, movie("A1", run="day") + movie("A1", seed=2, run="night"))
    replay_here(tmp_path / "state", "--out", tmp_path / "out")
    replayed = read_replay(tmp_path / "out", None, ())
    triggers = replayed.positions["A1 (start 2)"].triggers
    strips, notes = cut_strips(replayed, triggers)
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert triggers and not notes
    assert all(strips[trigger].uri in report for trigger in triggers)
