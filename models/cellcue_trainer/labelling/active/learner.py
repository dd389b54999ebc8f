"""The default learner: a linear discriminant that also learns from the unlabelled pool."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import softmax

from cellcue_trainer.labelling.active.space import even_sample

_POOL_SAMPLE_SIZE = 2000
_POOL_WORTH_LABELS = 400.0
_SELF_TRAINING_ROUNDS = 3
_LEAST_REST = 0.02
# The covariance is shrunk as if by this many cells, scattered evenly with this total variance.
_PRIOR_CELLS = 30.0
_PRIOR_VARIANCE = 0.6
# Gaussian odds in a hundred dimensions are far too sure of themselves.
_SELF_TRAINING_TEMPERATURE = 3.0
_TEMPERATURE = 12.0


class Classifier(Protocol):
    """A fitted model, as in scikit-learn."""

    @property
    def classes_(self) -> np.ndarray: ...

    def predict_proba(self, points: np.ndarray) -> np.ndarray: ...


# From the labelled points, their labels and the pool's points.
Learner = Callable[[np.ndarray, np.ndarray, np.ndarray], Classifier]


@dataclass(frozen=True, eq=False)
class Discriminant:
    """Takes all classes as equally likely, which is what balanced accuracy rewards."""

    classes_: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray

    def log_odds(self, points: np.ndarray) -> np.ndarray:
        return points @ self.weights + self.offsets

    def predict_proba(self, points: np.ndarray) -> np.ndarray:
        return softmax(self.log_odds(points) / _TEMPERATURE, axis=1)


def fit_discriminant(known: np.ndarray, labels: np.ndarray, pool: np.ndarray) -> Discriminant:
    """Gaussian classes with one covariance, refined by expectation-maximisation on the pool.

    Cells chosen for being doubtful lie at the edge of their class; the pool finds its middle.
    """
    classes, class_index = np.unique(labels, return_inverse=True)
    members = np.eye(len(classes), dtype=np.float32)[class_index]
    counts, sums, scatter = members.sum(axis=0), members.T @ known, known.T @ known
    model = _from_moments(classes, counts, sums, scatter)

    sample = even_sample(pool, _POOL_SAMPLE_SIZE)
    worth = min(1.0, _POOL_WORTH_LABELS / len(sample))
    scatter = scatter + worth * (sample.T @ sample)
    for _ in range(_SELF_TRAINING_ROUNDS):
        log_odds = model.log_odds(sample) / _SELF_TRAINING_TEMPERATURE
        # A class that fills the pool gets a head start, or rare ones would swallow its fringe.
        rest = 1 - softmax(log_odds, axis=1).mean(axis=0)
        shares = worth * softmax(log_odds - np.log(rest + _LEAST_REST), axis=1)
        model = _from_moments(
            classes, counts + shares.sum(axis=0), sums + shares.T @ sample, scatter
        )
    return model


def predict(model: Classifier, points: np.ndarray) -> np.ndarray:
    return model.classes_[model.predict_proba(points).argmax(axis=1)]


def _from_moments(
    classes: np.ndarray, counts: np.ndarray, sums: np.ndarray, scatter: np.ndarray
) -> Discriminant:
    centres = sums / counts[:, np.newaxis]
    dimensions = len(scatter)
    prior = np.eye(dimensions, dtype=np.float32) * (_PRIOR_CELLS * _PRIOR_VARIANCE / dimensions)
    covariance = (scatter - centres.T @ sums + prior) / (counts.sum() + _PRIOR_CELLS)
    weights = np.linalg.solve(covariance, centres.T)
    return Discriminant(classes, weights, -0.5 * np.einsum("kd,dk->k", centres, weights))
