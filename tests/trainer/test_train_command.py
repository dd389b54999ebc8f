import os
import shutil

import pytest

from cellcue.bundle import load_bundle
from cellcue.io.tables import read_table
from tests.support import run
from tests.trainer.shapes import write_folder

ODD_CLASS = "<i>speck & co"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with `cells`, one of them mislabelled, and the bundle trained on them."""
    folder = tmp_path_factory.mktemp("trained")
    cells = write_folder(folder / "cells", sides=(80, 90))
    shutil.move(cells / "metaphase/0.tif", cells / "interphase/wrong.tif")
    (cells / "speck").rename(cells / ODD_CLASS)
    options = ("--out", folder / "shapes.cue", "--steps", 30, "--budget-ms", 6, "--cells", 200)
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    done = run("cellcue-trainer", "train", cells, *options, "--no-cascade", env=environment)
    assert done.returncode == 0, done.stderr
    return folder


def test_a_trained_bundle_fits_its_budget_and_classifies_its_kind_of_crop(trained):
    assert load_bundle(trained / "shapes.cue").classifier.entry.card.cost_us <= 30
    assert list((trained / "cache/cellcue/features").iterdir())
    options = ("--bundle", trained / "shapes.cue", "--out", trained / "classes.csv")
    assert run("cellcue", "classify", trained / "cells", *options).returncode == 0
    rows = read_table(trained / "classes.csv", ["path", "label"])
    assert sum(row["path"].startswith(row["label"]) for row in rows) >= 35


def test_the_report_shows_the_wrong_label_first(trained, page):
    page.goto((trained / "shapes.report.html").as_uri())
    assert "stored timing on a desktop" in page.inner_text("main")
    assert "wrong.tif" in page.locator("figure").first.inner_text()
    assert page.locator("figure img").first.evaluate("image => image.naturalWidth") == 128
    assert ODD_CLASS in page.locator(".confusion").inner_text()
    assert page.locator("svg.chart").count() == 2


def test_a_file_that_is_not_a_bundle_is_never_overwritten(tmp_path):
    (tmp_path / "labels.csv").write_text("path,label\n")
    done = run("cellcue-trainer", "train", tmp_path, "--out", tmp_path / "labels.csv")
    assert "not what this command writes" in done.stderr
    assert (tmp_path / "labels.csv").read_text() == "path,label\n"
