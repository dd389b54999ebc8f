"""The segmenter's layers and its loss."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cellcue.vision import scores as channel
from cellcue_trainer.fitting.learned.network import Layer, Network, fit_network, jax, new_network
from cellcue_trainer.segmenting.answers import KNOWN, MIDDLE, OFFSET_WEIGHT, STEPS_A_UNIT
from cellcue_trainer.segmenting.patches import Patches, batches

# Most weights work at a stride of 8, where they cost a quarter. `tiles.HALO_PX` covers their reach.
LAYERS = (
    Layer(6, 4, 1, 16),
    Layer(3, 1, 1, 16),
    Layer(3, 2, 1, 32),
    Layer(3, 1, 1, 32),
    Layer(3, 1, 1, 16, joins=1),
    Layer(3, 1, 1, 16),
    Layer(1, 1, 0, 32),
)
# For each single score.
_COVER_WEIGHT, _OFFSET_WEIGHT, _HEAT_WEIGHT, _RIGHT_SIZE_WEIGHT, _ZOOM_WEIGHT = (
    0.08,
    0.2,
    0.75,
    0.7,
    0.2,
)
_L1_STEEPNESS = 8.0
# The log zooms up to which a scale is right, nuclei should be told apart, and they should be seen.
_SCALE_WIDTHS = (0.5, 0.65, 0.95)


def untrained_network(random: np.random.Generator) -> Network:
    return new_network(1, channel.COUNT, random, LAYERS)


def learn(
    network: Network,
    patches: Patches,
    steps: int,
    rate: float,
    random: np.random.Generator,
    advance: Callable[[float], None],
) -> Network:
    def counted() -> Iterator[Any]:
        for batch in batches(patches, random):
            advance(1 / steps)
            yield batch

    return fit_network(network, counted(), steps, rate, _loss)


def _loss(scores: Any, targets: Any) -> Any:
    """Has the gradient of a cross-entropy for each logit, and of an absolute error for the rest.

    The gradient is written out, which takes a quarter of the time of differentiating those.
    """
    jnp = jax.numpy
    packed, mirroring, log_zoom = targets
    centred = (packed.astype(jnp.float32) - MIDDLE) @ mirroring
    known, log_zoom = centred[..., KNOWN : KNOWN + 1] + MIDDLE, log_zoom[:, None, None, None]
    lit = (centred[..., : channel.TO_CENTRE_X].mean(axis=-1, keepdims=True) + MIDDLE) / 255
    right, in_scale, near_scale = (jnp.exp(-((log_zoom / width) ** 4)) for width in _SCALE_WIDTHS)

    def among(first: int, stop: int) -> np.ndarray:
        return np.isin(np.arange(channel.COUNT), np.arange(first, stop)).astype(np.float32)

    cover, offsets = (
        among(channel.COVER, channel.TO_CENTRE_X),
        among(channel.TO_CENTRE_X, channel.HEAT),
    )
    heat, size = (
        among(channel.HEAT, channel.RIGHT_SIZE),
        among(channel.RIGHT_SIZE, channel.LOG_ZOOM),
    )
    zoom = among(channel.LOG_ZOOM, channel.COUNT)
    answers = centred[..., : channel.COUNT]
    wanted = (
        (cover + heat) * (answers + MIDDLE) / 255
        + offsets * answers / STEPS_A_UNIT
        + size * jnp.minimum(2 * lit, 1) * right
        + zoom * log_zoom
    )
    to_offsets = np.zeros((centred.shape[-1], channel.COUNT), np.float32)
    to_offsets[OFFSET_WEIGHT:KNOWN, channel.TO_CENTRE_X : channel.HEAT] = np.tile(np.eye(4), 2)
    weights = known * (
        _COVER_WEIGHT * cover * (0.7 * in_scale + 0.3 * near_scale)
        + (_OFFSET_WEIGHT / STEPS_A_UNIT * (centred @ to_offsets) + _HEAT_WEIGHT * heat) * in_scale
        + _RIGHT_SIZE_WEIGHT * size
        + _ZOOM_WEIGHT * zoom * lit * near_scale
    )
    chances = 0.5 + 0.5 * jnp.tanh(scores / 2)
    slopes = jnp.where(
        offsets + zoom > 0, jnp.clip(_L1_STEEPNESS * (scores - wanted), -1, 1), chances - wanted
    )
    return (scores * jax.lax.stop_gradient(weights * slopes)).sum(axis=-1).mean()


def describe(network: Network) -> str:
    count = sum(values.size for values in jax.tree.leaves(network.weights))
    return f"a convolutional network of {count:,} weights"
