"""What users stored with release 0.1.0 opens whole. `write_0_1_0.py` made the files."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile

from cellcue.bundle import load_bundle
from cellcue.core.frame import Frame
from cellcue.core.results import Trigger
from cellcue.features.costs import load_costs
from cellcue.journal import RecordedRun, read_journal, recorded_runs
from cellcue.pipeline import Pipeline
from cellcue.service.config import load_config
from cellcue.service.ledger import Ledger
from cellcue_trainer.labelling.export import labelled_cells
from cellcue_trainer.labelling.opening import open_pool
from cellcue_trainer.labelling.project import Project
from tests.replay.support import invoke, rows

STORED = Path(__file__).with_name("0.1.0")
TOLD = json.loads((STORED / "results.json").read_text())


@pytest.fixture
def stored(tmp_path):
    """A copy, since opening a file may upgrade it."""
    folder = shutil.copytree(STORED, tmp_path / "stored")
    ledger = gzip.decompress((folder / "state/ledger.gz").read_bytes())
    (folder / "state/ledger").write_bytes(ledger)
    return folder


@pytest.mark.parametrize("name", ["groups", "learned"])
def test_a_bundle_classifies_as_it_did_and_gets_the_shipped_parts(name):
    bundle, shipped = load_bundle(STORED / f"{name}.cue"), load_bundle()
    assert bundle.classes == ("apoptosis", "interphase", "metaphase")
    with np.load(STORED / "classified.npz") as then:
        for key, live in ((name, False), (f"{name}_live", True)):
            now = bundle.classify(then["vignettes"], live=live)
            np.testing.assert_allclose(now, then[key], atol=1e-4)
    assert not bundle.own.segmenter and not bundle.own.detectors
    assert "anaphase_onset" in bundle.events and bundle.detectors == shipped.detectors


def test_the_journal_has_every_trigger_with_its_pictures():
    entries = read_journal(STORED / "state")
    told = sorted(TOLD["triggers"] + TOLD["held_back"], key=lambda trigger: trigger["id"])
    for entry, trigger in zip(entries, told, strict=True):
        fields = entry.fields | {"reason": entry.detail}
        assert {key: fields[key] for key in trigger} == trigger
        assert entry.outcome == ("held_back" if "reason" in trigger else "published")
        assert entry.vignettes().shape == (2, 1, 64, 64) and entry.vignettes().std() > 0


def test_the_ledger_keeps_its_triggers_beside_new_ones(stored):
    keys = ("rule", "seq", "time_s", "x_px", "y_px", "x_um")
    expected = [tuple(map(trigger.get, keys)) for trigger in TOLD["triggers"]]
    last_id = max(trigger["id"] for trigger in TOLD["triggers"])
    for seq in (100, 101):
        with Ledger(stored / "state", dry_run=False) as ledger:
            inherited = ledger.hand_over(Frame("A1", 0, 0.0, None, "night"), ["onset", "arm"])
            for triggers in inherited:
                assert sorted(fired[:-1] for fired in triggers) == sorted(expected)
            new_id = ledger.new_id()
            assert new_id > last_id
            new = Trigger("onset", "A1", seq, 9e4, 1, 2.0, 3.0, 0.9, "test", 4.0, 5.0)
            ledger.note_fired(new_id, new, "night")
            expected.append(tuple(getattr(new, key) for key in keys))


def test_a_recorded_run_is_decided_anew_and_replay_says_so(stored, tmp_path):
    (folder,) = recorded_runs(stored / "state")
    run = RecordedRun(folder)
    assert (run.release, run.frame_count, run.lost_steps) == ("0.1.0", 8, 0)
    np.testing.assert_array_equal(run.frame("A1", 0).pixels, tifffile.imread(stored / "movie.tif"))
    bundle, settings = run.first_setup()
    assert bundle.sha256 == load_bundle(stored / "groups.cue").sha256
    assert settings.rules == load_config(stored / "cellcue.toml").rules

    said = " ".join(invoke(stored / "state", "--out", tmp_path / "out").split())
    assert "decided anew" in said and "cellcue 0.1.0 recorded it" in said
    assert {row["seq"] for row in rows(tmp_path / "out/cells.csv")} == set("01234567")
    assert int(rows(tmp_path / "out/triggers.csv")[0]["id"]) == 1


def test_a_label_project_keeps_its_labels_classes_and_images(stored):
    def contents(project):
        names = {known.id: known.name for known in project.classes()}
        return [(names[m.class_id], project.vignette(m.place).shape) for m in project.marks()]

    path, expected = (
        stored / "cells.labels",
        [(c, (1, 64, 64)) for c in ("interphase", "metaphase")],
    )
    with Project(path) as project:
        assert contents(project) == expected
    assert list(labelled_cells(path).labels) == ["interphase", "metaphase"]
    with open_pool(path, []) as (project, pool):
        assert contents(project) == expected
        assert all(pool.row_near(mark.place) is not None for mark in project.marks())


def test_costs_open():
    costs, written = (
        load_costs(STORED / "costs.json"),
        json.loads((STORED / "costs.json").read_text()),
    )
    assert costs.group_us == written["group_us"]
    assert costs.total_us(["Ring Profile"]) > costs.group_us["Ring Profile"] > 0


def test_a_configuration_with_its_calibration_still_places_a_pixel():
    config = load_config(STORED / "cellcue.toml")
    assert [rule.name for rule in Pipeline(load_bundle(config.bundle), config).rules] == [
        "onset",
        "arm",
    ]
    frame = Frame("A1", 0, 0.0, np.zeros((240, 240)), stage_um=(100.0, 200.0))
    place_um = config.calibration.to_stage_um(139.5, 109.5, frame)
    assert place_um == pytest.approx((110, 195), abs=0.2)
