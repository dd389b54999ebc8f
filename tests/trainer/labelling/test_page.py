"""The whole path, in Chromium."""

import csv
import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from cellcue.bundle import load_bundle
from cellcue_trainer.label_sources import load_cells
from cellcue_trainer.labelling.command import serve_session
from cellcue_trainer.labelling.project import Project
from cellcue_trainer.labelling.session import Session
from tests.trainer.labelling.specimen import CLASSES, simulated, true_class

PATIENCE_MS = 240_000


@pytest.fixture
def url(opened):
    with serve_session(Session(*opened, seed=0)) as served:
        yield served.url


def settle(page):
    """Waits for the page's reply, and returns the place of the cell that it shows."""
    page.wait_for_selector("body[aria-busy=false]", timeout=PATIENCE_MS)
    digest, x_px, y_px = page.get_attribute("#cell", "data-place").split(",")
    return digest, float(x_px), float(y_px)


def visit(page, url):
    page.goto(url)
    return settle(page)


def press(page, key):
    page.keyboard.press(key)
    return settle(page)


def add_class(page, name):
    page.keyboard.press("n")
    page.keyboard.type(name)
    press(page, "Enter")


def shows(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text, timeout=PATIENCE_MS)


def answer_truly(page, pool, count):
    place = settle(page)
    for _ in range(count):
        index = true_class(pool, place)
        place = press(page, "s" if index is None else str(index + 1))


def test_from_an_unlabelled_movie_to_a_bundle(page, url, opened, tmp_path):
    project, pool = opened
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    visit(page, url)
    shows(page, "#reason", "Name your classes")
    for name in CLASSES:
        add_class(page, name)
    assert page.locator("#channels img").count() == 2
    assert page.locator("#film img").count() >= 3
    outlined = page.get_attribute("#close-up", "src")
    press(page, "o")
    assert page.get_attribute("#close-up", "src") != outlined

    answer_truly(page, pool, 24)
    shows(page, "#progress", "not the accuracy on a typical cell")
    press(page, "p")
    answer_truly(page, pool, 4)
    shows(page, "#progress", "Spot check: right on")

    page.click("#classes li:nth-child(2) .more")
    assert true_class(pool, settle(page)) == 1
    shows(page, "#reason", "more metaphase")
    slip = settle(page)
    press(page, "1")
    assert press(page, "r") == slip
    shows(page, "#reason", "You labelled this interphase, but it looks more like metaphase")
    page.keyboard.press("2")
    page.wait_for_selector("body[aria-busy=false]")
    press(page, "x")
    shows(page, "#reason", "unlike any")

    with page.expect_download() as download:
        page.click("text=Export CSV")
    download.value.save_as(table := tmp_path / "Downloads" / "cells.csv")
    assert (load_cells([table]).vignettes == load_cells([project.path]).vignettes).all()
    rows = list(csv.DictReader(table.read_text().splitlines()))
    marks = [mark for mark in project.marks() if mark.class_id]
    assert [row["label"] for row in rows] == [CLASSES[true_class(pool, m.place)] for m in marks]

    page.check("#quick")
    page.click("#train")
    shows(page, "#training", re.compile("Saved as|stopped"))
    assert "Saved as" in page.inner_text("#training"), page.inner_text("#training")
    shows(page, "#training", re.compile(r"Accuracy: \d\.\d+ balanced"))
    assert (
        "Confusion matrix"
        in page.request.get(url + page.get_attribute("#training a", "href")).text()
    )
    assert load_bundle(project.path.with_suffix(".cue")).classes == tuple(sorted(CLASSES))
    assert all(address.startswith((url, "data:")) for address in asked)


def test_a_duplicated_tab_gets_its_own_cells_and_undo(page, url, opened):
    project, _ = opened
    project.add_class("a")
    mine = visit(page, url)
    # Like Duplicate Tab, this copies the session's storage.
    with page.expect_popup() as popup:
        page.evaluate("window.open(location.href) && null")
    other = popup.value
    theirs = settle(other)
    assert mine != theirs
    press(page, "1")
    press(other, "s")
    shows(page, "#tally", "1 labelled, 1 skipped")
    following = visit(page, url)
    assert press(page, "u") == mine
    assert [mark.place for mark in project.marks()] == [theirs]
    assert press(page, "1") == following
    press(other, "u")
    press(other, "u")
    shows(other, "#error", "nothing left to undo")


def test_classes_are_renamed_merged_and_split_and_stay_text(page, url, opened):
    project, _ = opened
    name = "<img src=x onerror=boom()>"
    visit(page, url)
    add_class(page, "a")
    add_class(page, "b")
    press(page, "1")
    press(page, "2")
    page.click("#classes li:first-child .edit")
    page.fill("#rename input", "B")
    press(page, "Enter")
    shows(page, "#editor .notice", "already called")
    page.fill("#rename input", name)
    press(page, "Enter")
    shows(page, "#classes li:first-child .name", name)
    page.click("#classes li:first-child .edit")
    page.click("text=Merge into it")
    shows(page, "#classes li:first-child .count", "2")
    shows(page, "#classes kbd", "2")
    page.click("#classes .edit")
    page.get_by_text(f"Split off {name} again").click()
    settle(page)
    assert [known.name for known in project.classes()] == [name, "b"]
    assert len({mark.class_id for mark in project.marks()}) == 2


def test_the_last_answers_fit_a_low_window_and_outlast_merges_a_reload_and_an_undo(
    page, url, opened
):
    project, _ = opened
    a, b, c = map(project.add_class, "abc")
    page.set_viewport_size({"width": 1280, "height": 720})
    visit(page, url)
    for key in "s1111111111":
        press(page, key)
    project.merge_class(a, b)
    project.merge_class(b, c)
    expect(page.locator("#recent span")).to_have_text(["c"] * 10, timeout=PATIENCE_MS)
    visit(page, url)
    press(page, "u")
    assert page.locator("#recent span").all_inner_texts() == ["c"] * 9 + ["skipped"]
    page.wait_for_function("[...document.images].every((image) => image.naturalWidth)")
    box = page.locator("#recent").bounding_box()
    assert box["y"] + box["height"] <= 720


def test_a_failed_training_shows_its_error(page, url):
    visit(page, url)
    page.click("#train")
    shows(page, "#training .bad", "has no labels yet")


def test_a_click_in_the_field_picks_that_nucleus(page, url, opened):
    _, pool = opened
    digest, *_ = visit(page, url)
    cells = simulated()[1][pool.whereabouts(digest)[1].seq]
    row = list(cells.phase).index("metaphase")
    scale = page.locator("#field img").bounding_box()["width"] / simulated()[0].shape[-1]
    page.click("#field img", position={"x": cells.x_px[row] * scale, "y": cells.y_px[row] * scale})
    assert settle(page)[1:] == pytest.approx((cells.x_px[row], cells.y_px[row]), abs=3)


def test_a_held_key_or_a_double_click_labels_one_cell(page, url, opened):
    project, _ = opened
    project.add_class("a")
    visit(page, url)
    for _ in range(3):
        page.keyboard.down("1")
        settle(page)
    page.keyboard.up("1")
    page.dblclick(".assign", delay=100)
    settle(page)
    press(page, "Space")
    press(page, "Enter")
    assert len(project.marks()) == 2
    page.focus(".assign")
    for _ in range(3):
        page.keyboard.down("Enter")
        settle(page)
    assert len(project.marks()) == 3


def test_labels_survive_a_kill_and_the_page_says_that_it_has_stopped(page, movie):
    command = [Path(sys.executable).with_name("cellcue-trainer"), "label", movie.name]
    command += ["--channel", "1", "--class", "a", "--no-browser"]
    with subprocess.Popen(command, cwd=movie.parent, stdout=subprocess.PIPE, text=True) as server:
        try:
            line = next(line for line in server.stdout if line.startswith("Label at"))
            places = [visit(page, line.split()[2]), press(page, "1"), press(page, "1")]
            page.click("#train")
            shows(page, "#training", "Running")
        finally:
            server.kill()
    shows(page, "#training", "has stopped")
    assert press(page, "1") == places[-1]
    shows(page, "#error", "has stopped")
    with Project(movie.with_name("cells.labels")) as project:
        assert [mark.place for mark in project.marks()] == places[:2]
