"""The score of a real replay whose triggers are replaced by ones with a known score."""

import csv
import json
import shutil

import numpy as np
import pytest
import tifffile

from cellcue.errors import CellcueError
from cellcue.scoring.events import Event
from cellcue.sim import Specimen
from cellcue_trainer.assess.score.replayed import read_replay
from cellcue_trainer.assess.score.strips import cut_strips
from cellcue_trainer.assess.score.truth import read_truth
from tests.support import run
from tests.trainer.assess.score.commands import replay_here, score_here

TRIGGERS = """id,rule,position,seq,x_px,y_px,confidence,evidence
1,anaphase_onset,01,2,62,60,0.9,parting
2,anaphase_onset,01,5,120,100,0.7,parting
3,anaphase_onset,01,3,150,40,0.6,<b>sisters</b>
4,another_rule,01,3,90,90,0.9,entered
5,anaphase_onset,02,1,90,90,0.9,parting
6,anaphase_onset,02,4,10,90,0.9,parting
"""
EVENTS = "position,seq,x_px,y_px\n01,2,60,60\n01,4,120,100\n01,1,50,120\n02,1,90,90\n"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Two positions of 7 frames, 10 minutes apart, with 5 nuclei each."""
    folder = tmp_path_factory.mktemp("replay")
    movies = [folder / "01.tif", folder / "02.tif"]
    for seed, movie in enumerate(movies):
        specimen = Specimen(seed, (160, 200), 5, interval_s=600, phase_mix={"interphase": 1})
        stack = np.stack([frame.pixels for frame in specimen.frames(7)])
        tifffile.imwrite(movie, stack, imagej=True, metadata={"axes": "TYX", "finterval": 600})
    replay_here(*movies, "--out", folder / "out")
    (folder / "out" / "triggers.csv").write_text(TRIGGERS)
    return folder / "out"


@pytest.fixture
def replay(original, tmp_path):
    return shutil.copytree(original, tmp_path / "out")


def truth_of(replay, text, positions=("01",), first_frame=None):
    (replay / "events.csv").write_text(text)
    return read_truth(replay / "events.csv", read_replay(replay, None, positions), first_frame)


def test_figures_tables_and_page(replay, page):
    (replay / "events.csv").write_text(EVENTS)
    done = run("cellcue-trainer", "score", replay, replay / "events.csv")
    assert done.returncode == 0, done.stderr
    assert "0.750" in done.stdout

    figures = json.loads((replay / "score/score.json").read_text())
    assert [figures[key] for key in ("hits", "misses", "false_alarms")] == [3, 1, 1]
    assert figures["cell_hours"] == pytest.approx(10, rel=0.1)
    assert figures["false_per_cell_hour"] == pytest.approx(1 / figures["cell_hours"])
    with (replay / "score/matches.csv").open() as file:
        outcomes = [
            (row["outcome"], row["trigger_id"], row["delay_s"]) for row in csv.DictReader(file)
        ]
    assert outcomes == [
        *(("hit", "1", "0.0"), ("hit", "2", "600.0"), ("hit", "5", "0.0")),
        *(("miss", "", ""), ("false_alarm", "3", ""), ("trigger_at_edge", "6", "")),
    ]
    assert (figures["triggers"], figures["triggers_at_edge"]) == (5, 1)
    assert "1 trigger and 0 events" in done.stdout

    page.goto((replay / "score/score.html").as_uri())
    for section in ("#misses", "#false-alarms", "#triggers-left-out-at-the-edge"):
        assert page.locator(f"{section} img").evaluate("img => img.naturalWidth") > 400
    assert "<b>sisters</b>" in page.locator("#false-alarms figcaption").inner_text()
    assert page.is_hidden("#stale")


def test_a_score_says_when_its_replay_has_been_replaced(original, page, tmp_path):
    out, movie = tmp_path / "out", original.with_name("01.tif")
    (tmp_path / "events.csv").write_text("seq,x,y\n2,60,60\n")
    replay_here(movie, "--out", out)
    score_here(out, tmp_path / "events.csv")
    assert "score.html was made from another" in replay_here(
        movie, "--out", out, "--overwrite", "--diameter", 30
    )
    page.goto((out / "score/score.html").as_uri())
    assert page.is_visible("#stale")


def test_no_strip_is_cut_from_a_movie_that_has_been_replaced(replay):
    record = json.loads((replay / "replay.json").read_text())
    record["positions"]["01"]["recording"] = record["positions"]["02"]["recording"]
    record["positions"]["01"]["position"] = "02"
    (replay / "replay.json").write_text(json.dumps(record))
    strips, [note] = cut_strips(read_replay(replay, None, ()), [Event("01", 2, 60, 60)])
    assert not strips and "has changed since it was replayed" in note


def test_challenge_truth_and_a_recording_that_has_moved(replay, tmp_path):
    record = json.loads((replay / "replay.json").read_text())
    record["positions"]["01"]["recording"] = str(tmp_path / "gone.tif")
    (replay / "replay.json").write_text(json.dumps(record))
    truth = tmp_path / "01_GT"
    truth.mkdir()
    (truth / "man_track.txt").write_text("1 0 1 0\n2 2 4 1\n3 2 4 1\n")
    markers = np.zeros((160, 200), np.uint16)
    markers[60, [50, 70]] = 2, 3
    tifffile.imwrite(truth / "man_track002.tif", markers)

    with pytest.raises(CellcueError, match="--position"):
        score_here(replay, truth)
    printed = score_here(replay, truth, "--position", "01", "--out", tmp_path)
    figures = json.loads((tmp_path / "score.json").read_text())
    assert [figures[key] for key in ("hits", "misses", "false_alarms")] == [1, 0, 1]
    assert "only the frames that both have" in printed
    assert "pictures are missing" in printed


@pytest.mark.parametrize(
    ("text", "first_frame"),
    [
        ("Divisions;;;\n\nPosition;Seq;X (px);Y (px)\n1;2;60,5;70\n2;3;9;9\n", None),
        (" ,Area,X,Y,Slice\n1,0,60.5,70,3\n", 1),
        ("frame,x,y\n2,60.5,70\n", 0),
        ("time_s,x_px,y_px\n610,60.5,70\n", None),
    ],
)
def test_tables_as_people_save_them(replay, text, first_frame):
    assert truth_of(replay, text, first_frame=first_frame).events == [Event("01", 2, 60.5, 70)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frame,x,y\n2,60,70\n", "--first-frame"),
        ("x,y\n60,70\n", "needs a column seq"),
        ("seq,x,y\n7,60,70\n", "line 2: seq is 7, but the replay runs from 0 to 6"),
        ("seq,x,y\n2,60,170\n", "line 2: .* outside the frame of 200 x 160 px"),
        ("seq,x,y\n2,60,70\n2,60,70\n", "line 3 repeats line 2"),
        ("position,seq,x,y\nB7,2,60,70\n", "line 2: the replay has no position 'B7'"),
    ],
)
def test_tables_that_cannot_be_scored(replay, text, message):
    with pytest.raises(CellcueError, match=message):
        truth_of(replay, text)


def test_a_position_without_events_is_pointed_out(replay):
    [note] = truth_of(replay, "position,seq,x,y\n01,2,60,70\n", positions=()).notes
    assert "no event in 02" in note


def test_a_misspelt_rule(replay):
    with pytest.raises(CellcueError, match="Did you mean 'anaphase_onset'"):
        read_replay(replay, "anafase_onset", ())


def test_the_truth_is_never_overwritten(replay):
    (replay / "matches.csv").write_text(EVENTS)
    with pytest.raises(CellcueError, match="another --out"):
        score_here(replay, replay / "matches.csv", "--out", replay)
    assert (replay / "matches.csv").read_text() == EVENTS
