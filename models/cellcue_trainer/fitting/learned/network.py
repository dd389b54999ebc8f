"""The small convolutional networks of the classifier, segmenter and detectors, in JAX."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from cellcue.errors import import_extra

jax = import_extra("jax", "trainer")
optax = import_extra("optax", "trainer")

BATCH_SIZE = 64
NORM_EPSILON = 1e-5
_MATRIX_RATE, _VECTOR_RATE = 0.05, 0.01
_WEIGHT_DECAY = 0.1
_WARM_UP_STEPS = 10
_LABEL_SMOOTHING = 0.1
_STATISTICS_MOMENTUM = 0.9


class Layer(NamedTuple):
    """A convolution, batch normalisation and ReLU.

    With `joins`, the output is added to that of the earlier layer of this index, after it has
    been enlarged to that layer's stride.
    """

    kernel_px: int
    stride_px: int
    padding_px: int
    width: int
    joins: int | None = None


def strides_px(layers: tuple[Layer, ...]) -> list[tuple[int, int]]:
    """The spacing of each layer's output in input pixels, before and after it joins another."""
    strides: list[tuple[int, int]] = []
    for layer in layers:
        own = layer.stride_px * (strides[-1][1] if strides else 1)
        strides.append((own, own if layer.joins is None else strides[layer.joins][1]))
    return strides


# For the upright view: 32 px -> 16 -> 8 -> 8 -> 4 -> 1, in 1.3 million multiplications.
LAYERS = (
    Layer(4, 2, 1, 16),
    Layer(3, 2, 1, 32),
    Layer(3, 1, 1, 32),
    Layer(3, 2, 1, 64),
    Layer(4, 1, 0, 64),
)


class Weights(NamedTuple):
    """Each kernel is `(kernel_px * kernel_px * inputs, width)`; `head` is `(features, outputs)`."""

    kernels: tuple[Any, ...]
    shifts: tuple[Any, ...]
    head: Any
    head_bias: Any


class Network(NamedTuple):
    """`statistics` holds each layer's `(2, width)` mean and variance before normalisation."""

    layers: tuple[Layer, ...]
    weights: Weights
    statistics: tuple[Any, ...]

    def features(self, images: np.ndarray) -> np.ndarray:
        """The `(N, width of the last layer)` pseudo-features of `(N, C, S, S)` images."""
        # Whole batches only, so that one compilation serves any number of images.
        rows = np.arange(-(-len(images) // BATCH_SIZE) * BATCH_SIZE) % len(images)
        parts = [
            _features(self.layers, self.weights, self.statistics, images[batch])
            for batch in rows.reshape(-1, BATCH_SIZE)
        ]
        return np.concatenate(parts)[: len(images)]

    def scores(self, images: np.ndarray) -> np.ndarray:
        return self.features(images) @ self.weights.head + self.weights.head_bias


def new_network(
    channel_count: int,
    output_count: int,
    random: np.random.Generator,
    layers: tuple[Layer, ...] = LAYERS,
) -> Network:
    inputs = [channel_count, *(layer.width for layer in layers)]
    shapes = [(layer.kernel_px**2 * inputs[i], layer.width) for i, layer in enumerate(layers)]
    weights = Weights(
        tuple(random.normal(0, shape[0] ** -0.5, shape).astype(np.float32) for shape in shapes),
        tuple(np.zeros(layer.width, np.float32) for layer in layers),
        np.zeros((inputs[-1], output_count), np.float32),
        np.zeros(output_count, np.float32),
    )
    return Network(layers, weights, tuple(np.ones((2, width), np.float32) for width in inputs[1:]))


def class_loss(scores: Any, targets: Any) -> Any:
    """For `(B,)` class indices."""
    wanted = optax.smooth_labels(jax.nn.one_hot(targets, scores.shape[-1]), _LABEL_SMOOTHING)
    return optax.softmax_cross_entropy(scores[:, 0, 0], wanted).mean()


def fit_network(
    network: Network,
    batches: Iterable[tuple[np.ndarray, Any]],
    steps: int,
    rate: float = 1.0,
    loss: Callable[[Any, Any], Any] = class_loss,
) -> Network:
    """Train on `steps` batches of (`(B, C, H, W)` images, targets).

    `loss` takes the head's `(B, h, w, outputs)` scores and the targets, which may be a tuple.
    """
    state = (network.weights, network.statistics, _new_optimiser_state(network.weights))
    for step, (images, targets) in zip(range(steps), batches, strict=False):
        share = min((step + 1) / _WARM_UP_STEPS, 1.0) * (1 - step / steps)
        state = _step(network.layers, loss, state, images, targets, rate * share)
    return Network(network.layers, *jax.device_get(state[:2]))


def _forward(
    layers: tuple[Layer, ...], weights: Weights, statistics: tuple[Any, ...] | None, images: Any
) -> tuple[Any, tuple[Any, ...]]:
    """`(B, h, w, width)` features, and the statistics used: the batch's if none are given."""
    values = images.transpose(0, 2, 3, 1)
    used = []
    outputs: list[Any] = []
    for index, (side, stride, padding, width, joins) in enumerate(layers):
        kernel = weights.kernels[index]
        if values.shape[1:3] == (side, side) and not padding:
            values = (values.reshape(len(values), -1) @ kernel)[:, None, None]
        else:
            values = jax.lax.conv_general_dilated(
                values,
                kernel.reshape(side, side, -1, width),
                (stride, stride),
                [(padding, padding)] * 2,
                dimension_numbers=("NHWC", "HWIO", "NHWC"),
            )
        if statistics is None:
            mean, variance = values.mean((0, 1, 2)), values.var((0, 1, 2))
        else:
            mean, variance = statistics[index]
        used.append(jax.numpy.stack([mean, variance]))
        normalised = (values - mean) * jax.lax.rsqrt(variance + NORM_EPSILON)
        values = jax.nn.relu(normalised + weights.shifts[index])
        if joins is not None:
            zoom = outputs[joins].shape[1] // values.shape[1]
            values = outputs[joins] + values.repeat(zoom, axis=1).repeat(zoom, axis=2)
        outputs.append(values)
    return values, tuple(used)


@functools.partial(jax.jit, static_argnums=0)
def _features(layers: tuple[Layer, ...], weights: Weights, statistics: Any, images: Any) -> Any:
    return _forward(layers, weights, statistics, images)[0].reshape(len(images), -1)


def _as_plain_matrices(kernels: Any) -> Any:
    return jax.tree.map(lambda _: optax.contrib.MuonDimensionNumbers(), kernels)


# Muon, which orthogonalises each kernel's update, needs far fewer steps than Adam alone.
_OPTIMISER = optax.multi_transform(
    {
        "kernel": optax.chain(
            optax.contrib.scale_by_muon(
                beta=0.9, ns_steps=3, weight_dimension_numbers=_as_plain_matrices
            ),
            optax.add_decayed_weights(_WEIGHT_DECAY),
            optax.scale(-_MATRIX_RATE),
        ),
        "other": optax.adam(_VECTOR_RATE),
    },
    Weights("kernel", "other", "other", "other"),  # type: ignore[arg-type]
)
_new_optimiser_state = jax.jit(_OPTIMISER.init)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _step(
    layers: tuple[Layer, ...], loss: Any, state: Any, images: Any, targets: Any, rate: float
) -> Any:
    weights, statistics, optimiser_state = state

    def batch_loss(weights: Weights) -> tuple[Any, Any]:
        features, batch_statistics = _forward(layers, weights, None, images)
        if len(weights.head) > features.shape[-1]:  # One head for the whole image.
            features = features.reshape(len(features), 1, 1, -1)
        return loss(features @ weights.head + weights.head_bias, targets), batch_statistics

    gradients, batch_statistics = jax.grad(batch_loss, has_aux=True)(weights)
    updates, optimiser_state = _OPTIMISER.update(gradients, optimiser_state, weights)
    weights = jax.tree.map(lambda value, update: value + rate * update, weights, updates)
    statistics = optax.incremental_update(batch_statistics, statistics, 1 - _STATISTICS_MOMENTUM)
    return weights, statistics, optimiser_state
