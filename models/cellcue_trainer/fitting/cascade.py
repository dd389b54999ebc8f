"""Teaching a cascade's first stage to imitate a classifier, and setting how much it settles."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
from scipy import special

from cellcue.bundle.cascade import PATCH_SIZE, TILE_PX, TILES_A_SIDE, glance_patches
from cellcue.bundle.classifier import Classifier
from cellcue.bundle.classifier_entry import CascadeEntry
from cellcue.vision.working import WORKING_DIAMETER_PX
from cellcue_trainer.fitting.heads import DenseHead
from cellcue_trainer.fitting.learned.augment import drawing_weights, varied_copies
from cellcue_trainer.fitting.learned.network import (
    NORM_EPSILON,
    Layer,
    Network,
    fit_network,
    new_network,
)
from cellcue_trainer.fitting.learned.soft_labels import soft_loss
from cellcue_trainer.fitting.onnx_graph import GraphWriter
from cellcue_trainer.settings import Variation

# Filters that all tiles share, then two dense layers.
LAYERS = (Layer(1, 1, 0, 16), Layer(TILES_A_SIDE, 1, 0, 64), Layer(1, 1, 0, 32))
# Whatever the budget, the first stage settles no more than this share of the rare cells.
MOST_LOST = 0.01
_COPIES_A_CELL, _FEWEST_COPIES, _MOST_COPIES = 20, 4096, 80_000
_COPIES_AT_ONCE, _BATCH_SIZE, _PASSES = 512, 256, 24
_RATE, _FINISHING_RATE = 0.3, 0.1
_COMMON_SHARE_OF_COPIES = 0.5
_LEAST_CERTAINTY = 0.5
# The first stage must also imitate the classifier on cells that are unlike the labelled ones.
_VARIATION = Variation(shift=0.02, zoom=0.15, stretch=0.08, flawed_share=0.35, crowded_share=0.5)


class _Copies(NamedTuple):
    """Varied copies of cells, and the classifier's live probabilities for them."""

    patches: np.ndarray
    probabilities: np.ndarray


def fit_cascade(
    classifier: Classifier,
    vignettes: np.ndarray,
    targets: np.ndarray,
    extra: np.ndarray,
    held_out: np.ndarray,
    affordable_share: float,
    seed: int = 0,
    advance: Callable[[float], None] = lambda share: None,
) -> tuple[CascadeEntry, bytes]:
    """A first stage that passes on `affordable_share` of a field, or more if it must.

    `vignettes` are normalised. The threshold is set on the cells that `held_out` marks, before the
    first stage has learnt from them.
    """
    random = np.random.default_rng([seed, len(targets)])
    shares = np.array(classifier.entry.field_shares)
    common = int(shares.argmax())
    weights = drawing_weights(targets, extra)
    weights[targets == common] *= (len(shares) - 1) / (1 / _COMMON_SHARE_OF_COPIES - 1)
    count = np.clip(_COPIES_A_CELL * len(targets), _FEWEST_COPIES, _MOST_COPIES)
    rows = random.choice(len(targets), count, p=weights / weights.sum())
    copies = _copies(classifier, vignettes, rows, random, advance)

    def fit(network: Network, chosen: np.ndarray, passes: int, rate: float) -> Network:
        batches = _batches(copies, np.flatnonzero(chosen), random)
        return fit_network(network, batches, passes * count // _BATCH_SIZE, rate, soft_loss)

    unseen = held_out[rows]
    network = fit(new_network(TILE_PX**2, len(shares), random, LAYERS), ~unseen, _PASSES, _RATE)
    certainty = special.softmax(network.scores(_as_images(copies.patches[unseen])), axis=1)
    entry = _threshold(
        certainty[:, common],
        copies.probabilities[unseen].argmax(axis=1) != common,
        shares[targets[rows[unseen]]] / np.bincount(targets[rows[unseen]])[targets[rows[unseen]]],
        affordable_share,
    )
    return entry, _graph(fit(network, np.ones(count, bool), _PASSES // 2, _FINISHING_RATE))


def working_images(vignettes: np.ndarray, diameter_px: float) -> tuple[np.ndarray, float]:
    """The first channel of each vignette as the segmenter would resample it, and its diameter."""
    side_px = vignettes.shape[-1]
    small_px = max(2, round(side_px * WORKING_DIAMETER_PX / diameter_px))
    planes = vignettes[:, 0].astype(np.float32)
    images = [cv2.resize(p, (small_px,) * 2, interpolation=cv2.INTER_AREA) for p in planes]
    return np.array(images), diameter_px * small_px / side_px


def vignette_patches(vignettes: np.ndarray, diameter_px: float) -> np.ndarray:
    """What the first stage sees of `(N, C, S, S)` vignettes."""
    images, working_px = working_images(vignettes, diameter_px)
    centre = np.array([(images.shape[-1] - 1) / 2])
    return np.concatenate([glance_patches(image, centre, centre, working_px) for image in images])


def _copies(
    classifier: Classifier,
    vignettes: np.ndarray,
    rows: np.ndarray,
    random: np.random.Generator,
    advance: Callable[[float], None],
) -> _Copies:
    patches, probabilities = [], []
    for some in np.array_split(rows, -(-len(rows) // _COPIES_AT_ONCE)):
        varied = varied_copies(vignettes[some], _VARIATION, random, blurred=True)
        patches.append(vignette_patches(varied, classifier.diameter_px))
        probabilities.append(classifier.classify(varied, live=True))
        advance(len(some) / len(rows))
    return _Copies(np.concatenate(patches), np.concatenate(probabilities))


def _as_images(patches: np.ndarray) -> np.ndarray:
    """`(N, samples of a tile, tiles down, tiles across)`."""
    return patches.reshape(-1, TILES_A_SIDE, TILES_A_SIDE, TILE_PX**2).transpose(0, 3, 1, 2)


def _batches(
    copies: _Copies, chosen: np.ndarray, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    order = np.arange(PATCH_SIZE).reshape(TILES_A_SIDE, TILES_A_SIDE, TILE_PX, TILE_PX)
    mirrors = [np.flip(order, axes).ravel() for axes in ((), (0, 2), (1, 3), (0, 1, 2, 3))]
    for mirror in itertools.cycle(mirrors):
        picks = chosen[random.integers(len(chosen), size=_BATCH_SIZE)]
        yield _as_images(copies.patches[picks][:, mirror]), copies.probabilities[picks]


def _threshold(
    certainty: np.ndarray, rare: np.ndarray, weights: np.ndarray, affordable_share: float
) -> CascadeEntry:
    """`weights` say how common each copy is in a field, and `rare` what the classifier calls so."""
    by_budget = np.quantile(
        certainty, np.clip(affordable_share, 0, 1), weights=weights, method="inverted_cdf"
    )
    by_loss = np.quantile(certainty[rare], 1 - MOST_LOST, method="higher") if rare.any() else 1.0
    threshold = float(max(by_budget, by_loss, _LEAST_CERTAINTY))
    doubtful = certainty <= threshold
    return CascadeEntry(
        settles_above=threshold,
        doubtful_share=round(float(np.average(doubtful, weights=weights)), 4),
        rare_kept=round(float(doubtful[rare].mean()), 4) if rare.any() else 1.0,
    )


def _graph(network: Network) -> bytes:
    """As matrix products, which onnxruntime does for all cells at once, unlike convolutions."""
    weights, layers = network.weights, []
    for kernel, shift, (mean, variance) in zip(
        weights.kernels, weights.shifts, network.statistics, strict=True
    ):
        gain = 1 / np.sqrt(variance + NORM_EPSILON)
        layers.append((kernel * gain, shift - mean * gain))
    graph = GraphWriter([PATCH_SIZE])
    tiles = graph.add("Reshape", graph.input, np.array([-1, TILE_PX**2]))
    filtered = graph.add("Relu", graph.add("Gemm", tiles, *layers[0]))
    joined = graph.add("Reshape", filtered, np.array([-1, len(layers[1][0])]))
    scores = DenseHead([*layers[1:], (weights.head, weights.head_bias)]).add_to(graph, joined)
    return graph.finish(graph.add("Softmax", scores), len(weights.head_bias))
