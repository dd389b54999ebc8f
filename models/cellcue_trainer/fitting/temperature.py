"""Turning the scores of one or two classifiers into probabilities that mean what they say."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize, special

from cellcue.errors import CellcueError, suggest
from cellcue_trainer.data.folds import balancing_weights
from cellcue_trainer.settings import TrainingSettings

_WEIGHT_RANGE = (2e-3, 50.0)
# In cells: how much evidence it takes to trust one classifier more than its own calibration says.
_EQUAL_SAY_STRENGTH = 30


def blend(weights: np.ndarray, scores: Sequence[np.ndarray]) -> np.ndarray:
    """The probabilities that these `(N, classes)` scores give together."""
    return special.softmax(np.tensordot(weights, np.array(scores), 1), axis=1)


def blend_weights(scores: Sequence[np.ndarray], targets: np.ndarray) -> np.ndarray:
    """The weight of each held-out `(N, classes)` score that makes their sum calibrated."""
    cell_weights = balancing_weights(targets)
    # As in Platt's method, N right answers do not prove that there can be no wrong one.
    doubt = 1 / (len(targets) + 2)
    class_count = scores[0].shape[1]
    wanted = cell_weights[:, None] * (
        (1 - doubt) * np.eye(class_count)[targets] + doubt / class_count
    )

    def fit(stack: np.ndarray, start: np.ndarray, pull: float) -> np.ndarray:
        def loss(logarithms: np.ndarray) -> tuple[float, np.ndarray]:
            weights = np.exp(logarithms)
            log_probabilities = special.log_softmax(np.tensordot(weights, stack, 1), axis=1)
            errors = cell_weights[:, None] * np.exp(log_probabilities) - wanted
            drift = logarithms - start - (logarithms - start).mean()
            value = pull * drift @ drift - (wanted * log_probabilities).sum()
            return value, weights * np.tensordot(stack, errors, 2) + 2 * pull * drift

        bounds = [np.log(_WEIGHT_RANGE)] * len(start)
        return optimize.minimize(loss, start, jac=True, bounds=bounds).x

    alone = np.concatenate(
        [fit(one[None], -np.log([one.std(axis=1).mean() + 1e-6]), 0) for one in scores]
    )
    if len(scores) == 1:
        return np.exp(alone)
    return np.exp(fit(np.array(scores), alone, _EQUAL_SAY_STRENGTH / len(targets)))


def field_shares(classes: Sequence[str], settings: TrainingSettings) -> tuple[float, ...]:
    """How common each class is taken to be in a live field."""
    wanted = settings.common_class or "interphase"
    common = [name for name in classes if name.casefold() == wanted.casefold()]
    if not common and settings.common_class:
        raise CellcueError(f"--common-class {wanted!r} is no class. {suggest(wanted, classes)}")
    if not common:
        return (1 / len(classes),) * len(classes)
    rare_share = (1 - settings.common_share) / (len(classes) - 1)
    return tuple(settings.common_share if name == common[0] else rare_share for name in classes)
