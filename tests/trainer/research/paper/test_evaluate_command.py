import csv
import dataclasses
import shutil

import numpy as np
import pytest

from cellcue.errors import CellcueError
from cellcue.features.costs import load_costs
from cellcue_trainer.fitting.prices import REFERENCE_COSTS
from cellcue_trainer.fitting.ranking.pruning import mean_auc
from cellcue_trainer.fitting.ranking.settings import QUICK, Method
from cellcue_trainer.research.paper.evaluation import evaluate
from cellcue_trainer.research.paper.report import results_folder, write_report
from tests.support import run
from tests.trainer.shapes import shape_cells, write_folder

COSTS = load_costs(REFERENCE_COSTS)
TINY = dataclasses.replace(QUICK, methods=(Method.FOREST,), trees=10, drop_share=0.5)


def rows_of(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_command_writes_its_tables_and_a_page(tmp_path, page):
    labels, out = write_folder(tmp_path / "cells"), tmp_path / "out"
    shutil.move(labels / "speck", labels / "<b>speck")
    methods = ["fisher-all", "fisher", "forest", "forest-12"]
    options = [f"--method={method}" for method in methods]
    options += ["--quick", "--bootstraps=2", "--per-class=9", "--trees=10", "--drop=0.5"]
    done = run("cellcue-trainer", "evaluate", labels, "--out", out, *options)
    assert done.returncode == 0, done.stderr
    assert "2 bootstrap(s) of 9 cells a class" in done.stdout

    results, groups = rows_of(out / "methods.csv"), rows_of(out / "groups.csv")
    assert [row["method"] for row in results] == 2 * methods
    forests = [row for row in results if row["method"] == "forest"]
    assert all(float(row["nested_accuracy"]) > 0.7 for row in forests)
    assert sum(int(row["forest"]) for row in groups) == sum(int(row["size"]) for row in forests)
    assert {row["forest"] for row in groups if row["censored"] == "1"} == {"0"}
    assert {row["method"] for row in rows_of(out / "pruning.csv")} == set(methods)

    page.goto((out / "evaluation.html").as_uri())
    assert page.locator("#groups tr").count() == 1 + 38
    assert page.locator("#pruning svg").count() == 2
    assert "<b>speck" in page.locator("#classes details[open]").inner_text()


def test_pseudo_features_classify_with_and_without_the_best_hundred(tmp_path):
    cells = shape_cells(9)
    small = dataclasses.replace(cells, vignettes=cells.vignettes[..., 16:48, 16:48])
    protocol = dataclasses.replace(
        TINY, methods=(Method.CNN, Method.CNN_DROP), cnn_steps=10, trees=6
    )
    evaluation = evaluate(small, protocol, COSTS)
    (bootstrap,) = evaluation.bootstraps
    whole, dropped = bootstrap.outcomes.values()
    assert [step.size for step in whole.curve] == [1024, 256, 128, 64, 32, 16]
    assert dropped.curve[0].size == 924
    for outcome in (whole, dropped):
        assert mean_auc(bootstrap.targets, outcome.nested) > 0.9
    assert write_report(results_folder(tmp_path), evaluation)[3].startswith("cnn-drop")


def test_a_seed_fixes_the_result():
    first, again, other = (
        evaluate(shape_cells(), dataclasses.replace(TINY, seed=seed), COSTS).bootstraps[0]
        for seed in (1, 1, 2)
    )
    assert first.importance == again.importance != other.importance
    np.testing.assert_array_equal(*(each.outcomes[Method.FOREST].nested for each in (first, again)))


def test_blank_cells_score_at_chance():
    cells = shape_cells(9)
    blank = dataclasses.replace(
        cells, vignettes=np.arange(27.0)[:, None, None, None] + np.zeros((32, 32))
    )
    protocol = dataclasses.replace(TINY, methods=(Method.FISHER, Method.FOREST))
    (bootstrap,) = evaluate(blank, protocol, COSTS).bootstraps
    for outcome in bootstrap.outcomes.values():
        assert mean_auc(bootstrap.targets, outcome.nested) == pytest.approx(0.5, abs=0.2)


@pytest.mark.parametrize(
    ("cells", "changes", "message"),
    [
        (shape_cells(classes=["speck"]), {}, "label a second class"),
        (shape_cells(7), {}, "'metaphase' has 7 cell"),
        (
            dataclasses.replace(shape_cells(), groups=["a", "b"] * 18),
            {},
            r"12 cell\(s\) in 2 group",
        ),
        (shape_cells(), {"slow_us": 0}, "raise --slow-us"),
    ],
    ids=["one class", "few cells", "few groups", "all censored"],
)
def test_what_cannot_be_evaluated_is_refused(cells, changes, message):
    with pytest.raises(CellcueError, match=message):
        evaluate(cells, dataclasses.replace(TINY, **changes), COSTS)


def test_the_report_never_replaces_the_labels(tmp_path):
    labels = tmp_path / "groups.csv"
    labels.touch()
    with pytest.raises(CellcueError, match="would replace"):
        results_folder(tmp_path, [labels])
    with pytest.raises(CellcueError, match="is a file"):
        results_folder(labels, [])
