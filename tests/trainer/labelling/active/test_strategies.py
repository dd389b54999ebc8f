import dataclasses
import functools
from types import SimpleNamespace

import numpy as np
import pytest

from cellcue_trainer.data.folds import balanced_accuracy
from cellcue_trainer.labelling.active.learner import fit_discriminant, predict
from cellcue_trainer.labelling.active.loop import label_actively, label_points, situation_after
from cellcue_trainer.labelling.active.search import more_like, unlike_known
from cellcue_trainer.labelling.active.strategies import STRATEGIES, default
from tests.trainer.labelling.active.blobs import blob_features, blob_pool

EVERY_WAY = {**STRATEGIES, "like": functools.partial(more_like, 1), "unlike": unlike_known}


def after(pool, labels, rows):
    return situation_after(pool, rows, labels[rows], np.random.default_rng(0))


@pytest.mark.parametrize("name", EVERY_WAY)
def test_every_strategy_asks_about_each_cell_once(name):
    pool, labels = blob_pool([25, 10, 5])
    asked = label_points(pool, labels.__getitem__, 100, strategy=EVERY_WAY[name], per_cycle=7)
    assert sorted(asked) == list(range(40))


@pytest.mark.parametrize("classes", [1, 2])
def test_identical_cells_are_no_obstacle(classes):
    assert sorted(label_actively(np.ones((30, 5)), lambda row: row % classes)) == list(range(30))


def test_the_first_batch_is_varied_with_no_labels():
    pool, labels = blob_pool([900, 60, 60, 60, 60])
    assert set(labels[default(after(pool, labels, []), 10)]) == set(range(5))


def test_a_class_of_one_cell_in_two_hundred_is_met_early():
    features, labels = blob_features([5800, 170, 30])
    assert set(labels[label_actively(features, labels.__getitem__, 20)]) == {0, 1, 2}


def test_cells_like_a_skipped_one_are_not_pressed_on_the_user():
    pool, labels = blob_pool([100, 100, 100])
    situation = dataclasses.replace(after(pool, labels, []), passed=pool[labels == 2][:3])
    assert 2 not in labels[default(situation, 2)]


@pytest.mark.parametrize(("name", "row"), [("least-confident", 2), ("margin", 3), ("entropy", 4)])
def test_uncertainty_is_as_the_paper_defines_it(name, row):
    table = np.array(
        [
            *([[1.0, 0, 0, 0]] * 2),
            [0.36, 0.32, 0.32, 0],
            [0.5, 0.5, 0, 0],
            [0.4, 0.2, 0.2, 0.2],
        ]
    )
    model = SimpleNamespace(predict_proba=lambda points: table[points[:, 0]])
    pool = np.arange(5)[:, np.newaxis]
    situation = situation_after(pool, [0, 1], [0, 1], np.random.default_rng(0), lambda *_: model)
    assert STRATEGIES[name](situation, 1).tolist() == [row]


def test_a_committee_is_bagged_on_three_quarters_of_the_labels():
    pool, labels = blob_pool([50, 50])
    bags = []

    def learner(known, *rest):
        bags.append(known)
        return fit_discriminant(known, *rest)

    situation = dataclasses.replace(after(pool, labels, np.arange(40)), learner=learner)
    STRATEGIES["vote-entropy-5"](situation, 3)
    assert [len(bag) for bag in bags] == [30] * 5
    assert all(len(np.unique(bag, axis=0)) < 30 for bag in bags)


def test_more_like_finds_a_rare_class_from_one_example():
    pool, labels = blob_pool([2000, 30, 300])
    situation = after(pool, labels, np.flatnonzero(labels == 1)[:1])
    assert (labels[more_like(1, situation, 20)] == 1).all()


def test_unlike_known_finds_the_class_that_has_no_label():
    pool, labels = blob_pool([1000, 1000, 30])
    situation = after(pool, labels, np.flatnonzero(labels < 2)[:20])
    assert labels[unlike_known(situation, 1)] == 2


def test_the_pool_makes_two_labels_a_class_go_further():
    pool, labels = blob_pool([300] * 4, spread=1.5)
    rows = np.concatenate([np.flatnonzero(labels == label)[:2] for label in range(4)])
    alone, helped = (
        balanced_accuracy(labels, predict(fit_discriminant(pool[rows], labels[rows], rest), pool))
        for rest in (pool[rows], pool)
    )
    assert helped > alone + 0.05


def test_rare_classes_get_many_labels_in_a_field_of_one_class():
    pool, labels = blob_pool([5880, 60, 60], spread=1.0)
    asked = label_points(pool, labels.__getitem__, 90)
    assert np.bincount(labels[asked]).min() >= 8
    model = fit_discriminant(pool[asked], labels[asked], pool)
    assert np.mean(predict(model, pool) == labels) > 0.98
