"""The paper's network with one hidden layer, which takes its groups from the forest's ranking."""

import warnings

import numpy as np

from cellcue.errors import import_extra
from cellcue_trainer.fitting.ranking.pruning import standardised_scores

neural_network = import_extra("sklearn.neural_network", "trainer")
exceptions = import_extra("sklearn.exceptions", "trainer")

HIDDEN_UNITS = 64
LEARNING_RATE = 0.01
MOMENTUM = 0.1
L2_PENALTY = 0.1
EPOCHS = 100
_BATCH_SIZE = 32


def perceptron(
    features: np.ndarray, targets: np.ndarray, test_features: np.ndarray, class_count: int
) -> np.ndarray:
    """Gradient descent from the same weights each time, as in the paper.

    The paper's squared error and early stopping are left out: with scikit-learn's descent and
    20 cells a class, they stop the network long before it has learnt.
    """
    model = neural_network.MLPClassifier(
        hidden_layer_sizes=HIDDEN_UNITS,
        activation="tanh",
        solver="sgd",
        alpha=L2_PENALTY,
        batch_size=min(_BATCH_SIZE, len(targets)),
        learning_rate="adaptive",
        learning_rate_init=LEARNING_RATE,
        momentum=MOMENTUM,
        max_iter=EPOCHS,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=exceptions.ConvergenceWarning):
        return standardised_scores(model, features, targets, test_features, class_count)
