"""Training towards probabilities, in place of single classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cellcue_trainer.fitting.learned.network import optax

_SMOOTHING = 0.1


def smoothed_labels(field_shares: Sequence[float]) -> np.ndarray:
    """`(classes, classes)`: the probabilities that a cell of each class is trained to get.

    A live field multiplies them by its shares. Doubt that was spread evenly would then make even
    a plain prometaphase half interphase, so each class gets doubt in inverse to its share.
    """
    doubt = 1 / np.array(field_shares)
    labels = (1 - _SMOOTHING) * np.eye(len(doubt)) + _SMOOTHING * doubt / doubt.sum()
    return labels.astype(np.float32)


def soft_loss(scores: Any, probabilities: Any) -> Any:
    return optax.softmax_cross_entropy(scores[:, 0, 0], probabilities).mean()
