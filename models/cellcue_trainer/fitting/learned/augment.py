"""Endless batches of labelled cells as other cameras, fields and poses would show them."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from cellcue.bundle.upright import elongations, posed_views, poses_along
from cellcue.vision.vignettes import normalise_vignettes
from cellcue_trainer.data.folds import balancing_weights
from cellcue_trainer.fitting.learned.network import BATCH_SIZE
from cellcue_trainer.settings import Variation

_EXTRA_SHARE = 0.35
_NOISE_PATTERNS = 128
_COARSEST_GRAIN_PX = 1.5
_COARSE_NOISE_STRENGTH = 0.5


def drawing_weights(targets: np.ndarray, extra: np.ndarray | None = None) -> np.ndarray:
    """Equal for all classes. The `extra` cells of a class, however many, get a fixed share."""
    if extra is None or not extra.any():
        return balancing_weights(targets)
    weights = balancing_weights(2 * targets + extra) * np.where(
        extra, _EXTRA_SHARE, 1 - _EXTRA_SHARE
    )
    return weights / np.bincount(targets, weights)[targets]


def balanced_rows(
    targets: np.ndarray, random: np.random.Generator, extra: np.ndarray | None = None
) -> Iterator[np.ndarray]:
    """Batches of row numbers in which every class is equally likely."""
    cumulative = np.cumsum(drawing_weights(targets, extra))
    while True:
        yield np.searchsorted(cumulative, random.random(BATCH_SIZE) * cumulative[-1])


def varied_batches(
    vignettes: np.ndarray,
    targets: np.ndarray,
    rows: np.ndarray,
    variation: Variation,
    random: np.random.Generator,
    extra: np.ndarray | None = None,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """(upright views, class indices) made from `rows` of the normalised vignettes, and no other."""
    noise = _noise_patterns(vignettes.shape[1:], random)
    for picks in balanced_rows(targets[rows], random, None if extra is None else extra[rows]):
        batch = _with_flaws(vignettes[rows[picks]], variation, noise, random)
        yield _varied_views(batch, variation, random), targets[rows[picks]]


def varied_copies(
    vignettes: np.ndarray, variation: Variation, random: np.random.Generator, blurred: bool = False
) -> np.ndarray:
    """A flipped, turned, shifted and perhaps flawed copy of each normalised vignette."""
    count, _, side, _ = vignettes.shape
    # Half are only turned by quarters and moved by whole pixels, which keeps their finest texture.
    exact = random.random(count) < 0.5
    turns = np.where(
        exact, random.choice([1, -1], count), np.exp(2j * np.pi * random.random(count))
    )
    poses = _varied_poses(turns, side, variation, random)
    poses[exact, :, :2] = np.sign(poses[exact, :, :2].round(3))
    poses[exact, :, 2] = poses[exact, :, 2].round()
    poses[:, :, 2] += (1 - poses[:, :, :2].sum(axis=2)) * (side - 1) / 2
    copies = np.empty_like(vignettes)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    for cell, channel in np.ndindex(vignettes.shape[:2]):
        copies[cell, channel] = cv2.warpAffine(
            vignettes[cell, channel], poses[cell], (side, side), None, flags, cv2.BORDER_REFLECT
        )
    # The table's groups measure sharpness, which blurred copies would teach a model to ignore.
    flaws = variation if blurred else replace(variation, blur=0)
    return _with_flaws(copies, flaws, _noise_patterns(vignettes.shape[1:], random), random)


def _noise_patterns(shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """Half are a camera's noise, and half the coarser grain of an enlarged or cluttered field."""
    patterns = random.standard_normal((_NOISE_PATTERNS, *shape), np.float32)
    for pattern in patterns[::2]:
        _blur(pattern, random.uniform(0.5, _COARSEST_GRAIN_PX))
        pattern *= _COARSE_NOISE_STRENGTH / pattern.std()
    return patterns


def _with_flaws(
    batch: np.ndarray, variation: Variation, noise: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    def some(share: float) -> np.ndarray:
        return np.flatnonzero(random.random(len(batch)) < share)

    for index in some(variation.crowded_share):
        _add_neighbour(batch[index], batch[random.integers(len(batch))], random)
    for index in some(variation.flawed_share if variation.blur else 0):
        _blur(batch[index], random.uniform(0.3, 1) * variation.blur * batch.shape[-1])
    for index in some(variation.flawed_share):
        batch[index] += random.uniform(0, variation.noise) * noise[random.integers(len(noise))]
    for index in some(variation.cut_share):
        _cut_by_frame_edge(batch[index], random)
    return normalise_vignettes(batch)


def _add_neighbour(vignette: np.ndarray, other: np.ndarray, random: np.random.Generator) -> None:
    """Put another cell beside this one, unless it would cover it."""
    side = vignette.shape[-1]
    offset = side * random.uniform(0.35, 0.65) * np.exp(2j * np.pi * random.random())
    move = np.array([[1, 0, round(offset.real)], [0, 1, round(offset.imag)]], np.float32)
    moved = np.array(
        [cv2.warpAffine(p, move, (side, side), flags=cv2.INTER_NEAREST) for p in other]
    )
    if np.count_nonzero(np.minimum(moved[0], vignette[0]) > 0.4) < side / 4:
        np.maximum(
            vignette, moved * np.exp(random.normal(-0.2, 0.5)), out=vignette, where=moved > 0
        )


def _blur(vignette: np.ndarray, sigma_px: float) -> None:
    for plane in vignette:
        plane[:] = cv2.GaussianBlur(plane, (0, 0), sigma_px)


def _cut_by_frame_edge(vignette: np.ndarray, random: np.random.Generator) -> None:
    lost_px = int(vignette.shape[-1] * random.uniform(0.1, 0.42))
    np.rot90(vignette, int(random.integers(4)), axes=(1, 2))[:, :lost_px] = 0


def _varied_poses(
    elongation: np.ndarray, side_px: int, variation: Variation, random: np.random.Generator
) -> np.ndarray:
    count = len(elongation)
    poses = poses_along(elongation)
    scales = random.normal(0, variation.zoom, (count, 1, 1))
    scales = np.exp(scales + random.normal(0, variation.stretch, (count, 1, 2)))
    poses[:, :, :2] *= scales * random.choice([-1, 1], (count, 1, 2))
    poses[:, :, 2] = random.normal(0, variation.shift * side_px, (count, 2))
    return poses


def _varied_views(
    vignettes: np.ndarray, variation: Variation, random: np.random.Generator
) -> np.ndarray:
    count, channel_count, side, _ = vignettes.shape
    # A round cell, whose axis is arbitrary, is thus turned freely, and a long one only a little.
    doubt = random.normal(0, variation.axis, (count, 2)) @ [1, 1j]
    poses = _varied_poses(elongations(vignettes) + doubt, side, variation, random)
    views = posed_views(vignettes, poses)
    shape = (count, channel_count, 1, 1)
    gamma = np.exp(random.normal(0, variation.gamma, shape)).astype(np.float32)
    gain = np.exp(random.normal(0, variation.gain, shape)).astype(np.float32)
    return gain * np.copysign(np.abs(views) ** gamma, views)
