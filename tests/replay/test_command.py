"""`cellcue replay` on one recording, and the Python API beside it."""

import shutil

import cv2
import numpy as np
import pytest
import tifffile

from cellcue.core.results import TRIGGER_COLUMNS
from cellcue.errors import CellcueError
from cellcue.replay import replay
from cellcue.replay.provenance import read_record
from tests.replay.support import INTERVAL_S, contents, invoke, rows, save_movie
from tests.support import run

NAME = "=Zellen é <b>"


@pytest.fixture(scope="module")
def replayed(tmp_path_factory, movie):
    """The real command's output, written into a folder that exists and is empty."""
    path = save_movie(tmp_path_factory.mktemp("in") / f"{NAME}.tif", movie)
    out = tmp_path_factory.mktemp("out")
    done = run("cellcue", "replay", path, "--out", out, "--masks", "--video")
    assert done.returncode == 0, done.stderr
    return out, done


def test_it_says_what_it_understood_and_found(replayed):
    _, done = replayed
    assert "axes T 16, Y 200, X 240; a frame every 2 min" in done.stdout
    assert "px (estimated)" in done.stdout and "16/16" in done.stderr


def test_the_api_yields_the_same_results_from_an_array(replayed, movie):
    out, _ = replayed
    results = list(replay(movie, interval_s=INTERVAL_S))
    triggers = [trigger for result in results for trigger in result.triggers]
    written = rows(out / "triggers.csv")
    assert len(written) >= 3 and tuple(written[0]) == TRIGGER_COLUMNS
    assert [(int(row["id"]), int(row["seq"]), float(row["x_px"])) for row in written] == [
        (number, trigger.seq, trigger.x_px) for number, trigger in enumerate(triggers, 1)
    ]
    cells = rows(out / "cells.csv")
    assert {row["position"] for row in cells} == {f"'{NAME}"}
    for column in ("seq", "track", "parent", "x_px", "label", "confidence"):
        expected = [str(value) for result in results for value in result.cell_columns()[column]]
        assert [row[column] for row in cells] == expected


def test_the_api_refuses_bad_input_at_once_and_warns_of_lost_frames(tmp_path, movie):
    with pytest.raises(CellcueError, match="interval"):
        replay(movie)
    with pytest.raises(CellcueError, match="diameter"):
        replay(movie, interval_s=1, diameter=-1)
    for t in (0, 1, 3):
        tifffile.imwrite(tmp_path / f"t{t}.tif", movie[t])
    with pytest.warns(UserWarning, match="Frame 2 is missing"):
        assert [result.seq for result in replay(tmp_path, interval_s=60)] == [0, 1, 3]


def test_the_frames_of_a_movie_are_not_taken_for_a_screen(tmp_path, movie):
    for t in range(3):
        tifffile.imwrite(tmp_path / f"t{t}.tif", movie[t])
    with pytest.raises(CellcueError, match="give their folder"):
        invoke(*tmp_path.iterdir(), "--out", tmp_path / "out")


def test_masks_hold_every_cell_under_its_label(replayed):
    out, _ = replayed
    (folder,) = (out / "masks").iterdir()
    cells = [row for row in rows(out / "cells.csv") if row["seq"] == "15"]
    masks = tifffile.imread(folder / "mask015.tif")
    assert set(np.unique(masks)) == {0} | {int(row["mask_label"]) for row in cells}
    for row in cells:
        y, x = np.argwhere(masks == int(row["mask_label"])).mean(axis=0)
        assert np.hypot(x - float(row["x_px"]), y - float(row["y_px"])) < 5


def test_the_video_has_every_frame_in_colour(replayed):
    video = cv2.VideoCapture(str(next((replayed[0] / "video").iterdir())))
    assert video.get(cv2.CAP_PROP_FRAME_COUNT) == 16
    assert np.ptp(video.read()[1][:600], axis=2).max() > 50


def test_the_report_stands_alone_and_shows_each_trigger(replayed, page, tmp_path):
    out, _ = replayed
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(shutil.copy(out / "report.html", tmp_path / "alone.html").as_uri())
    assert len([url for url in requests if not url.startswith("data:")]) == 1
    assert page.inner_text("h1") == f"Replay of {NAME}"
    captions = page.locator(".strips figcaption b").all_text_contents()
    assert captions == [f"Trigger {row['id']}" for row in rows(out / "triggers.csv")]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.locator(".timelines rect").count() == len(
        {r["track"] for r in rows(out / "cells.csv")}
    )
    assert {"Class counts over time", "Phase durations"} < set(page.locator("h2").all_inner_texts())


def test_the_record_leads_back_to_the_recording(replayed, tmp_path):
    origin = read_record(replayed[0]).positions[NAME]
    assert origin.recording.is_file() and origin.shape == (200, 240)
    (tmp_path / "replay.json").write_text('{"version": 2}')
    with pytest.raises(CellcueError, match="newer cellcue"):
        read_record(tmp_path)


def test_earlier_results_are_replaced_only_when_asked_and_only_by_new_ones(tmp_path, movie):
    path, out = save_movie(tmp_path / "a.tif", movie[:3]), tmp_path / "out"
    invoke(path, "--out", out, "--masks")
    (out / "notes.txt").write_text("mine")
    before = contents(out)
    with pytest.raises(CellcueError, match="--overwrite"):
        invoke(path, "--out", out, "--masks")
    with pytest.raises(CellcueError, match="no such file"):
        invoke(tmp_path / "typo.tif", "--out", out, "--overwrite")
    with pytest.raises(CellcueError, match="among the results"):
        invoke(out / "masks/a", "--out", out, "--interval", 1, "--overwrite")
    assert contents(out) == before
    invoke(path, "--out", out, "--overwrite")
    assert (out / "notes.txt").exists() and not (out / "masks").exists()


def test_the_users_files_and_corrected_masks_outlive_any_replay(tmp_path, movie):
    path, out = save_movie(tmp_path / "a.tif", movie[:3]), tmp_path / "out"
    invoke(path, "--out", out, "--masks", "--video")
    names = ("masks/a/mask001.tif", "masks/a/mask001_fixed.tif", "masks/b/res_track.txt")
    mine = dict.fromkeys((*names, "video/talk.mp4", "positions/a.html", ".unfinished/x"), b"mine")
    for name, content in mine.items():
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_bytes(content)
    before = contents(out)
    with pytest.raises(CellcueError, match=r"changed since.*mask001\.tif"):
        invoke(path, "--out", out, "--masks", "--overwrite")
    assert contents(out) == before
    assert "Kept what was changed" in invoke(path, "--out", out, "--overwrite")
    assert {name: text for name, text in contents(out).items() if "/" in name} == mine


@pytest.mark.parametrize("name", ["video/a.mp4", "masks/a/mask002.tif", "cells.csv", "video"])
@pytest.mark.parametrize("more", [[], ["--overwrite"]])
def test_a_file_that_no_replay_wrote_is_never_replaced(tmp_path, movie, name, more):
    path, out = save_movie(tmp_path / "a.tif", movie[:3]), tmp_path / "out"
    (out / name).parent.mkdir(parents=True)
    (out / name).write_bytes(b"mine")
    with pytest.raises(CellcueError, match="not its own"):
        invoke(path, "--out", out, "--masks", "--video", *more)
    assert contents(out) == {name: b"mine"}


def test_the_daemons_configuration_caps_triggers_across_positions(tmp_path, movie):
    metadata = {"axes": "PTYX"}
    tifffile.imwrite(tmp_path / "two.tif", np.stack([movie, movie]), metadata=metadata)
    rule = '[[rules]]\nname = "first"\nevent = "anaphase_onset"\nmax_per_run = 2\n'
    (tmp_path / "c.toml").write_text(f'serial = "COM3"\ndiameter = 22\n{rule}')
    options = ("--interval", INTERVAL_S, "--config", tmp_path / "c.toml")
    printed = invoke(tmp_path / "two.tif", "--out", tmp_path, *options)
    assert "diameter 22.0 px\n" in printed
    assert [row["rule"] for row in rows(tmp_path / "triggers.csv")] == ["first", "first"]
    assert "max_per_run" in {row["reason"] for row in rows(tmp_path / "held_back.csv")}


def test_bleaching_and_drift_are_warned_of(replayed, tmp_path, movie):
    first = movie[0] - np.median(movie[0])
    spoilt = [np.roll(first, 6 * t, axis=1) * 0.93**t + 500 for t in range(12)]
    invoke(save_movie(tmp_path / "a.tif", np.array(spoilt, np.uint16)), "--out", tmp_path)
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Bleaching: " in report and "Drift: " in report
    assert rows(replayed[0] / "positions.csv")[0]["warnings"] == ""


@pytest.mark.parametrize("frame_count", [1, 3])
def test_an_empty_field_still_gets_its_tables_and_report(tmp_path, frame_count):
    path = save_movie(tmp_path / "a.tif", np.zeros((frame_count, 64, 64), np.uint8))
    invoke(path, "--out", tmp_path, "--masks", "--video")
    assert rows(tmp_path / "cells.csv") == rows(tmp_path / "triggers.csv") == []
    assert "No nucleus was found" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_movie_of_which_no_frame_can_be_analysed_is_an_error(tmp_path):
    path = save_movie(tmp_path / "a.tif", np.full((3, 64, 64), np.nan, np.float32))
    with pytest.raises(CellcueError, match=r"a\.tif.*NaN"):
        invoke(path, "--out", tmp_path / "out")
    assert contents(tmp_path / "out") == {}
