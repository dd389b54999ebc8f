import numpy as np

from cellcue_trainer.labelling.active.progress import (
    checkpoint,
    checkpoint_counts,
    doubted,
    has_settled,
)
from tests.trainer.labelling.active.blobs import blob_pool


def curve_of(pool, labels, count):
    return [checkpoint(pool[:n], labels[:n], np.arange(n), pool) for n in checkpoint_counts(count)]


def test_the_sign_shows_once_labels_change_nothing():
    curve = curve_of(*blob_pool([200, 200, 200]), 80)
    assert curve[-1].accuracy == 1
    assert has_settled(curve)
    assert not has_settled(curve[:4])


def test_random_answers_neither_score_nor_settle():
    pool, _ = blob_pool([600])
    curve = curve_of(pool, np.random.default_rng(0).integers(3, size=600), 120)
    assert curve[-1].accuracy < 0.5
    assert not has_settled(curve)


def test_a_new_class_takes_the_sign_away():
    pool, labels = blob_pool([200, 200, 40])
    order = np.concatenate([np.flatnonzero(labels < 2)[:79], np.flatnonzero(labels == 2)[:1]])
    curve = [
        checkpoint(pool[order[:n]], labels[order[:n]], np.arange(n), pool)
        for n in checkpoint_counts(80)
    ]
    assert curve[-1].agreement < 0.7
    assert not has_settled(curve)


def test_a_slip_is_doubted_but_the_only_cell_of_a_class_is_not():
    pool, labels = blob_pool([200, 200, 20])
    rows = np.concatenate([np.flatnonzero(labels < 2)[:39], np.flatnonzero(labels == 2)[:1]])
    given = labels[rows]
    given[7] = 1 - given[7]
    assert doubted(pool[rows], given, np.zeros(40), pool) == [(7, labels[rows[7]])]


def test_the_curve_stays_short_however_many_labels():
    assert 15 <= len(checkpoint_counts(50_000)) <= 30
