"""What training asks of any event detector: whether the event happened, and where."""

from typing import Any

from cellcue_trainer.fitting.learned.network import jax, optax

_GEOMETRY_WEIGHT = 1.0
_GEOMETRY_TOLERANCE = 0.1


def event_loss(scores: Any, answers: Any) -> Any:
    """For scores `(..., events + geometry)` and a pair of arrays with those two last axes.

    The first says whether each event happened. NaN in either array is not judged.
    """
    numpy = jax.numpy
    happened, geometry = (part.reshape(-1, part.shape[-1]) for part in answers)
    logits, guesses = numpy.split(scores.reshape(len(happened), -1), [happened.shape[1]], axis=1)
    mistakes = optax.sigmoid_binary_cross_entropy(logits, numpy.nan_to_num(happened))
    errors = optax.huber_loss(guesses, numpy.nan_to_num(geometry), delta=_GEOMETRY_TOLERANCE)
    mistakes = numpy.where(numpy.isnan(happened), 0, mistakes)
    errors = numpy.where(numpy.isnan(geometry), 0, errors / _GEOMETRY_TOLERANCE)
    return (mistakes.sum() + _GEOMETRY_WEIGHT * errors.sum()) / len(happened)
