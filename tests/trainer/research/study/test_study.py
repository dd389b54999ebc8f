import csv

import numpy as np
import pytest
import tifffile

from cellcue.errors import CellcueError
from cellcue_trainer.research.study.command import load_set, run_trials, write_results
from cellcue_trainer.research.study.labelling_run import CurvePoint, LabelledSet, run_trial
from cellcue_trainer.research.study.learners import LEARNERS
from cellcue_trainer.research.study.protocol import LabellingRun, Protocol
from cellcue_trainer.research.study.split import hold_out
from cellcue_trainer.research.study.summary import summarise
from tests.support import run
from tests.trainer.labelling.active.blobs import blob_features
from tests.trainer.labelling.specimen import simulated_vignettes


@pytest.fixture(scope="module")
def blobs():
    features, labels = blob_features([90, 60, 30])
    return LabelledSet(features, labels, np.arange(180) // 6)


def test_a_third_is_held_out_in_whole_groups_and_anew_for_each_seed(blobs):
    splits = [hold_out(blobs.labels, blobs.groups, seed) for seed in range(5)]
    assert len({split.tobytes() for split in splits}) == 5
    for is_held in splits:
        assert not set(blobs.groups[is_held]) & set(blobs.groups[~is_held])
        assert np.allclose(np.bincount(blobs.labels[is_held]) / [90, 60, 30], 1 / 3, atol=0.05)


def test_one_group_cannot_be_split(blobs):
    with pytest.raises(CellcueError, match="one group"):
        hold_out(blobs.labels, np.zeros(180), 0)


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_learns_even_from_one_first_label(blobs, learner):
    protocol = Protocol(max_labels=40, first_labels=1, score_every=20)
    curve = run_trial(blobs, protocol, LabellingRun("margin", learner, 13, 0))
    assert [point.labels for point in curve] == [1, 20, 40]
    assert curve[0].balanced_accuracy == pytest.approx(1 / 3, abs=1e-3)
    assert curve[-1].balanced_accuracy > 0.9
    assert curve[-1].expert_s == pytest.approx(200 + curve[-1].compute_s)


def test_labels_that_mean_nothing_score_chance(blobs):
    noise = LabelledSet(blobs.features, np.random.default_rng(1).permutation(180) % 2, blobs.groups)
    curves = run_trials(noise, Protocol(strategies=["default"], score_every=100))
    assert np.mean([curve[-1].balanced_accuracy for curve in curves]) < 0.6


def test_the_papers_protocol_has_42_cells():
    protocol = Protocol.of_the_paper()
    assert len({trial[:2] for trial in protocol.trials()}) == 42
    assert (protocol.first_labels, protocol.max_labels, protocol.repeats) == (10, 310, 5)


def test_waiting_costs_area_per_second_but_not_per_query():
    points = [
        CurvePoint(name, "default", 0, labels, height, height, 3, 2, labels * cost_s, 0)
        for name, cost_s in (("default", 5), ("margin", 10))
        for labels, height in ((10, 0.5), (30, 0.9))
    ]
    quick, slow = summarise(points, Protocol(accuracies=(0.8, 0.95))).to_dict("records")
    assert quick["area_per_query"] == slow["area_per_query"] == quick["area_per_second"] == 0.7
    # Flat at 0.5 until 100 s, then rising to 0.6 at 150 s.
    assert slow["area_per_second"] == 0.525
    assert (slow["labels_to_0.8"], slow["seconds_to_0.8"]) == (30, 300)
    assert np.isnan(slow["labels_to_0.95"])


def test_a_sweep_is_plotted_and_reported(blobs, tmp_path, page):
    protocol = Protocol(["default", "margin"], per_cycle=(3, 10), max_labels=30, repeats=2)
    points = [point for curve in run_trials(blobs, protocol) for point in curve]
    write_results(points, protocol, tmp_path, "<b>set</b>")
    page.goto((tmp_path / "report.html").as_uri())
    assert page.inner_text("h1") == "Labelling study of <b>set</b>"
    assert page.evaluate("[...document.images].map((i) => i.naturalWidth > 0)") == [True, True]


def test_the_command_compares_default_and_passive_on_a_small_set(tmp_path):
    for number, (vignette, phase) in enumerate(simulated_vignettes(60)):
        (tmp_path / "cells" / phase).mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(tmp_path / "cells" / phase / f"{number}.tif", vignette)
    done = run("cellcue-trainer", "study", tmp_path / "cells", "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    with (tmp_path / "out/curves.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0])[:5] == ["strategy", "learner", "repeat", "labels", "balanced_accuracy"]
    assert {(row["strategy"], row["repeat"]) for row in rows} == {
        (strategy, str(repeat)) for strategy in ("default", "passive") for repeat in range(5)
    }
    assert (rows[-1]["labels"], float(rows[-1]["balanced_accuracy"]) > 0.7) == ("40", True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategies": ["margn"]}, "Did you mean 'margin'"),
        ({"per_cycle": [3, 0]}, "--per-cycle is 0"),
        ({"accuracies": [80]}, "such as 0.8"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(CellcueError, match=message):
        Protocol(**options)


def test_default_is_far_ahead_of_random_labelling_on_mitocheck(data):
    protocol = Protocol(max_labels=50, score_every=50, repeats=3)
    curves = run_trials(load_set(data / "vignettes/mitocheck"), protocol)
    summary = summarise([point for curve in curves for point in curve], protocol)
    default, passive = summary["final_accuracy"]
    assert default > max(0.78, passive + 0.04)


def test_the_order_and_names_of_the_files_make_no_difference(tmp_path):
    random, rows = np.random.default_rng(0), []
    for number, label in enumerate("abababab"):
        (tmp_path / "cells" / label).mkdir(parents=True, exist_ok=True)
        rows.insert(0, f"cells/{label}/{number}.tif,{label}")
        tifffile.imwrite(tmp_path / rows[0][:-2], random.integers(0, 255, (64, 64), np.uint8))
    (tmp_path / "table.csv").write_text("\n".join(["path,label", *rows]))
    folder, table = load_set(tmp_path / "cells"), load_set(tmp_path / "table.csv")
    for column in ("features", "labels", "groups"):
        assert np.array_equal(getattr(folder, column), getattr(table, column))
