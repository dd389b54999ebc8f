import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from cellcue.vision.vignettes import normalise_vignettes
from cellcue_trainer.data import feature_cache
from cellcue_trainer.data.folds import balanced_accuracy, grouped_folds
from cellcue_trainer.fitting.elimination import shrinking_sets
from cellcue_trainer.fitting.heads import ClassModel
from cellcue_trainer.fitting.learned.augment import varied_batches, varied_copies
from cellcue_trainer.fitting.temperature import blend_weights
from cellcue_trainer.settings import Variation
from tests.trainer.shapes import shape_cells


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=1), st.integers(2, 5))
def test_folds_keep_groups_whole_and_none_is_empty(cells, fold_count):
    targets, groups = np.array(cells).T
    folds = grouped_folds(targets, groups, fold_count)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert set(folds) == set(range(min(fold_count, len(set(groups)))))


def test_folds_spread_a_rare_class():
    targets = np.array([0] * 90 + [1] * 3)
    assert sorted(grouped_folds(targets, np.arange(93))[90:]) == [0, 1, 2]


def test_balanced_accuracy_gives_each_class_one_vote():
    assert balanced_accuracy(np.array([0, 0, 0, 2]), np.zeros(4)) == pytest.approx(0.5)


def test_calibration_finds_the_temperature_and_ignores_noise():
    random = np.random.default_rng(0)
    truth = random.normal(0, 2, (4000, 3))
    targets = (random.random((4000, 1)) > special.softmax(truth, axis=1).cumsum(axis=1)).sum(axis=1)
    useful, useless = blend_weights([5 * truth, random.normal(size=truth.shape)], targets)
    assert useful == pytest.approx(1 / 5, rel=0.1) and useless < 0.05


def test_elimination_drops_the_useless_and_the_dear_twin_first():
    random = np.random.default_rng(0)
    targets = np.arange(600) % 2
    signal = 2 * targets + random.normal(size=600)
    twin = signal + random.normal(0, 0.05, 600)
    features = np.column_stack([signal, twin, random.normal(size=600)]).astype(np.float32)
    costs_us = {"cheap": 1, "dear": 50, "useless": 1}
    columns = {name: np.array([index]) for index, name in enumerate(costs_us)}
    classes = ClassModel.of(features, targets, 600)
    sets = shrinking_sets(classes, columns, lambda names: sum(map(costs_us.get, names)))
    assert [len(groups) for groups in sets] == [3, 2, 1] and sets[-1] == ("cheap",)


def test_batches_are_balanced_and_never_touch_held_out_cells():
    cells = shape_cells()
    vignettes = normalise_vignettes(cells.vignettes)
    vignettes[14:] = np.nan
    random = np.random.default_rng(0)
    batches = varied_batches(vignettes, cells.targets, np.arange(14), Variation(), random)
    views, targets = map(np.concatenate, zip(*(next(batches) for _ in range(10)), strict=True))
    assert np.isfinite(views).all() and targets.mean() == pytest.approx(0.5, abs=0.07)


def test_copies_are_turned_about_the_centre():
    vignettes = normalise_vignettes(shape_cells(20, classes=["metaphase"]).vignettes)
    copies = varied_copies(vignettes, Variation().times(0), np.random.default_rng(0))
    assert copies[:, 0, 30:34, 30:34].mean(axis=(1, 2)).min() > 0.9
    assert np.allclose(
        (copies > 0.5).sum(axis=(2, 3)), (vignettes > 0.5).sum(axis=(2, 3)), rtol=0.1
    )
    assert np.mean(np.abs(copies - vignettes).max(axis=(1, 2, 3)) > 0.5) > 0.6


def test_features_are_cached_by_pixels_and_a_damaged_file_is_replaced(tmp_path, monkeypatch):
    vignettes, groups = shape_cells(2).vignettes, ["Ring Profile", "Cell Brightness"]
    first = feature_cache.cached_features(vignettes, groups, tmp_path)
    extract, asked = feature_cache.extract, []
    monkeypatch.setattr(feature_cache, "extract", lambda v, g: asked.append(g) or extract(v, g))
    damaged = next(tmp_path.iterdir())
    damaged.write_bytes(damaged.read_bytes()[:100])
    for _ in range(2):
        again = feature_cache.cached_features(vignettes, groups, tmp_path)
        assert all(np.array_equal(first[name], again[name]) for name in groups)
    feature_cache.cached_features(vignettes[::-1], groups, tmp_path)
    assert [len(names) for names in asked] == [1, 2]
    monkeypatch.setattr(feature_cache, "MAX_CACHE_BYTES", 0)
    feature_cache.cached_features(vignettes[1:], groups, tmp_path)
    assert not list(tmp_path.iterdir())
