import csv
import json

import numpy as np
import tifffile

from cellcue.bundle import load_bundle
from cellcue.bundle.self_check import synthetic_vignettes
from tests.support import run


def test_classify_writes_one_row_a_file_in_input_order(tmp_path):
    vignettes, bundle = synthetic_vignettes(1, 64), load_bundle()
    names = ["c.tif", "=a.tif", "d.tif", "b.tif"]
    for name, vignette in zip(names, vignettes, strict=True):
        tifffile.imwrite(tmp_path / name, vignette[0])
    (tmp_path / "cells.csv").write_text("\n".join(["path", *names]))
    done = run("cellcue", "classify", tmp_path / "cells.csv", "--out", tmp_path / "out.csv")
    assert done.returncode == 0, done.stderr
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    paths, labels, confidences = zip(*rows, strict=True)
    expected = bundle.classify(vignettes)
    assert header == ["path", "label", "confidence"]
    assert paths == ("c.tif", "'=a.tif", "d.tif", "b.tif")
    assert list(labels) == [bundle.classes[index] for index in expected.argmax(axis=1)]
    assert np.allclose(np.array(confidences, float), expected.max(axis=1), atol=1e-4)


def test_classify_loses_nothing_to_bad_input(tmp_path):
    table, out = tmp_path / "labels.csv", tmp_path / "out.csv"
    table.write_text("path\na.tif\nb.tif\n")
    out.write_text("path,label,confidence")
    done = run("cellcue", "classify", table, "--out", out)
    assert done.returncode and "line 2" in done.stderr and "line 3" in done.stderr
    assert out.read_text() == "path,label,confidence"
    assert "one of the inputs" in run("cellcue", "classify", table, "--out", table).stderr


def test_inspect_prints_the_card_or_the_manifest():
    card = run("cellcue", "inspect").stdout
    assert all(
        word in card for word in ("hela-h2b", "mitocheck", "balanced", "anaphase", "licence")
    )
    assert json.loads(run("cellcue", "inspect", "hela-h2b", "--json").stdout)["crop_px"] == 64
