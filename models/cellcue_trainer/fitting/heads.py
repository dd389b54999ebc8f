"""Classifiers of features: how each is fitted, and how it is written into an ONNX graph."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from cellcue.compute.pool import available_cores
from cellcue.errors import import_extra
from cellcue_trainer.data.folds import balancing_weights
from cellcue_trainer.fitting.onnx_graph import OPSETS, GraphWriter

FOREST_TREES = 300
# A live cell can lie far outside the labelled ones; one feature must not then decide alone.
_MAX_DEVIATIONS = 4.0
_SPREAD_FLOOR_SHARE = 0.02
# The number of cells at which a covariance is worth nothing beside its diagonal.
_UNINFORMATIVE_CELLS = 4
_MLP_UPDATES, _MLP_BATCH_SIZE = 800, 128
_LEAST_VOTE = 0.01
_MAX_CELLS_A_TREE = 2000


class Head(Protocol):
    """Maps float32 `(N, F)` features to `(N, classes)` scores: log probabilities, up to a scale."""

    def scores(self, features: np.ndarray) -> np.ndarray: ...

    def add_to(self, graph: GraphWriter, features: str) -> str: ...


class Scaling(NamedTuple):
    centre: np.ndarray
    gain: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray) -> "Scaling":
        centre, spread = features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float)
        # A feature that varies by no more than its rounding is left out.
        varies = spread > 1e-5 * np.abs(centre) + 1e-12
        gain = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
        return cls(centre.astype(np.float32), gain.astype(np.float32))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return np.clip((features - self.centre) * self.gain, -_MAX_DEVIATIONS, _MAX_DEVIATIONS)


@dataclass(frozen=True, eq=False)
class DenseHead:
    """Layers of (weights, biases), with ReLU between them."""

    layers: list[tuple[np.ndarray, np.ndarray]]
    scaling: Scaling | None = None

    def scores(self, features: np.ndarray) -> np.ndarray:
        values = self.scaling(features) if self.scaling else features
        for index, (weights, biases) in enumerate(self.layers):
            values = (np.maximum(values, 0) if index else values) @ weights + biases
        return values

    def add_to(self, graph: GraphWriter, features: str) -> str:
        values = features
        if self.scaling:
            values = graph.add("Sub", values, self.scaling.centre)
            values = graph.add("Mul", values, self.scaling.gain)
            values = graph.add(
                "Clip", values, np.array(-_MAX_DEVIATIONS), np.array(_MAX_DEVIATIONS)
            )
        for index, layer in enumerate(self.layers):
            values = graph.add("Gemm", graph.add("Relu", values) if index else values, *layer)
        return values


@dataclass(frozen=True, eq=False)
class ForestHead:
    """It takes features unscaled: a scaler's rounding could send a cell down another branch."""

    forest: Any

    def scores(self, features: np.ndarray) -> np.ndarray:
        return np.log(self.forest.predict_proba(features) + _LEAST_VOTE)

    def add_to(self, graph: GraphWriter, features: str) -> str:
        example = np.zeros((1, self.forest.n_features_in_), np.float32)
        model = import_extra("skl2onnx", "trainer").to_onnx(
            self.forest, example, options={"zipmap": False}, target_opset=OPSETS, name="forest"
        )
        votes = graph.add_model(model, features, "probabilities")
        return graph.add("Log", graph.add("Add", votes, np.array(_LEAST_VOTE)))


class ClassModel(NamedTuple):
    """Gaussian classes of scaled features: `(classes, F)` means and one `(F, F)` covariance."""

    scaling: Scaling
    means: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray, targets: np.ndarray, cell_count: int) -> "ClassModel":
        """The fewer the cells, copies aside, the more the covariance shrinks to its diagonal."""
        scaling = Scaling.of(features)
        scaled = scaling(features)
        means = np.array([scaled[targets == k].mean(axis=0) for k in range(targets.max() + 1)])
        root_weights = np.sqrt(balancing_weights(targets), dtype=np.float32)
        residuals = (scaled - means[targets]) * root_weights[:, None]
        covariance = (residuals.T @ residuals).astype(float)
        shrinkage = min(1.0, (_UNINFORMATIVE_CELLS / cell_count) ** (1 / 3))
        diagonal = np.diag(covariance.diagonal() + _SPREAD_FLOOR_SHARE)
        return cls(scaling, means, (1 - shrinkage) * covariance + shrinkage * diagonal)

    def discriminant(self, columns: np.ndarray) -> DenseHead:
        """The best linear classifier of these classes from `columns` alone."""
        means = self.means[:, columns] - self.means[:, columns].mean(axis=0)
        weights = np.linalg.solve(self.covariance[np.ix_(columns, columns)], means.T)
        biases = -np.einsum("fk,kf->k", weights, self.means[:, columns] - means / 2)
        scaling = Scaling(self.scaling.centre[columns], self.scaling.gain[columns])
        return DenseHead([(weights, biases)], scaling)


def fit_mlp(
    features: np.ndarray, targets: np.ndarray, hidden_layers: tuple[int, ...], seed: int
) -> DenseHead:
    """With no hidden layer, this is logistic regression."""
    batch_size = min(_MLP_BATCH_SIZE, len(targets))
    epochs = max(3, _MLP_UPDATES * batch_size // len(targets))
    mlp = import_extra("sklearn.neural_network", "trainer").MLPClassifier(
        hidden_layers, alpha=1.0, batch_size=batch_size, max_iter=epochs, random_state=seed
    )
    scaling = Scaling.of(features)
    with warnings.catch_warnings(action="ignore"):  # Stopping before convergence is intended.
        mlp.fit(scaling(features), targets, balancing_weights(targets) * len(targets))
    layers = list(zip(mlp.coefs_, mlp.intercepts_, strict=True))
    if mlp.n_outputs_ == 1:  # Two classes have one output between them.
        layers[-1] = (layers[-1][0] * [-0.5, 0.5], layers[-1][1] * [-0.5, 0.5])
    return DenseHead(layers, scaling)


def fit_forest(features: np.ndarray, targets: np.ndarray, trees: int, seed: int) -> ForestHead:
    forest = import_extra("sklearn.ensemble", "trainer").RandomForestClassifier(
        trees,
        class_weight="balanced",
        max_samples=min(len(targets), _MAX_CELLS_A_TREE),
        random_state=seed,
        n_jobs=available_cores(),
    )
    # One thread then adds up the votes, so their sum does not depend on timing.
    return ForestHead(forest.fit(features, targets).set_params(n_jobs=1))
