"""Pools with known classes, for tests that need no images."""

import numpy as np

from cellcue_trainer.labelling.active.space import fit_space


def blob_features(sizes, spread=0.6, seed=0):
    """Gaussian classes of these sizes, in 30 dimensions."""
    random = np.random.default_rng(seed)
    labels = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres = random.normal(size=(len(sizes), 30))
    return centres[labels] + spread * random.normal(size=(len(labels), 30)), labels


def blob_pool(sizes, **options):
    features, labels = blob_features(sizes, **options)
    return fit_space(features).embed(features), labels
