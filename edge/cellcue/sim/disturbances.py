"""What goes wrong at a microscope, done to any frame, simulated or recorded.

Each function takes `(H, W)` or `(C, H, W)` pixels and returns new ones of the same shape and
dtype. Shifts are (x, y) in pixels. Those that smooth the picture put the camera's noise back.
"""

import functools
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from typing import Any, Concatenate, ParamSpec

import cv2
import numpy as np

from cellcue.core.frame import Frame

Shift = tuple[float, float]
_Options = ParamSpec("_Options")

_BACKGROUND_PERCENTILE = 1
_BRIGHT_PERCENTILE = 99.5
_SIGMA_PER_MEAN_STEP = np.sqrt(np.pi) / 2  # For the difference of two Gaussian pixels.
_DEBRIS_LUMPS = 7


def disturb(
    frames: Iterable[Frame], at: Container[int], change: Callable[..., np.ndarray], **options: Any
) -> Iterator[Frame]:
    """`frames`, with `change(pixels, **options)` done to those whose `seq` is in `at`.

    >>> from cellcue.sim import Specimen
    >>> frames = disturb(Specimen().frames(4), {2}, half_read, share=0.25)
    >>> [float((frame.pixels == 0).mean()) for frame in frames]
    [0.0, 0.0, 0.25, 0.0]
    """
    for frame in frames:
        yield replace(frame, pixels=change(frame.pixels, **options)) if frame.seq in at else frame


def paused(frames: Iterable[Frame], missed: Container[int]) -> Iterator[Frame]:
    """`frames` without those whose `seq` is in `missed`. Time goes on, and `seq` does not.

    To drop frames, as an overload does, simply leave them out.
    """
    skipped = 0
    for frame in frames:
        if frame.seq in missed:
            skipped += 1
        else:
            yield replace(frame, seq=frame.seq - skipped)


def _on_each_plane(
    change: Callable[Concatenate[np.ndarray, _Options], np.ndarray],
) -> Callable[Concatenate[np.ndarray, _Options], np.ndarray]:
    """Let a change of one float32 plane serve any pixels."""

    @functools.wraps(change)
    def changed(pixels: np.ndarray, /, *args: _Options.args, **kw: _Options.kwargs) -> np.ndarray:
        planes = pixels.reshape(-1, *pixels.shape[-2:]).astype(np.float32)
        new = np.stack([change(plane, *args, **kw) for plane in planes]).reshape(pixels.shape)
        if pixels.dtype.kind != "f":
            new = new.round().clip(np.iinfo(pixels.dtype).min, np.iinfo(pixels.dtype).max)
        return new.astype(pixels.dtype)

    return changed


@_on_each_plane
def exposed(plane: np.ndarray, gain: float) -> np.ndarray:
    """With `gain` times the light: 0 is a lamp that is off, and 5 a flash."""
    dark = _background(plane)
    return dark + gain * (plane - dark) + _lost_noise(plane, min(gain, 1) ** 2)


@_on_each_plane
def saturated(plane: np.ndarray, share: float = 0.2) -> np.ndarray:
    """Overexposed until `share` of the pixels reach the plane's highest value."""
    dark, top = _background(plane), plane.max()
    gain = (top - dark) / max(np.quantile(plane, 1 - share) - dark, 1e-3 * (top - dark), 1e-30)
    return np.minimum(dark + gain * (plane - dark), top)


@_on_each_plane
def defocused(plane: np.ndarray, sigma_px: float) -> np.ndarray:
    """Blurred by a Gaussian."""
    kept = min(1 / (4 * np.pi * sigma_px**2), 1)
    return cv2.GaussianBlur(plane, (0, 0), sigma_px) + _lost_noise(plane, kept)


@_on_each_plane
def moved(plane: np.ndarray, shift_px: Shift) -> np.ndarray:
    """After a jump of the stage. A mirror image stands in for what comes into view."""
    return _shifted(plane, shift_px)


@_on_each_plane
def double_exposed(plane: np.ndarray, shift_px: Shift, share: float = 0.5) -> np.ndarray:
    """The stage jumped during the exposure, and spent `share` of it at the second place."""
    both = (1 - share) * plane + share * _shifted(plane, shift_px)
    return both + _lost_noise(plane, share**2 + (1 - share) ** 2)


@_on_each_plane
def smeared(plane: np.ndarray, shift_px: Shift) -> np.ndarray:
    """The stage moved steadily throughout the exposure."""
    path_px = np.linspace((0, 0), shift_px, int(np.abs(shift_px).max()) + 1)
    total = sum((_shifted(plane, place) for place in path_px), np.zeros_like(plane))
    return total / len(path_px) + _lost_noise(plane, 1 / len(path_px))


@_on_each_plane
def half_read(plane: np.ndarray, share: float = 0.5) -> np.ndarray:
    """The last `share` of the rows never came, and are zero."""
    plane[round((1 - share) * len(plane)) :] = 0
    return plane


@_on_each_plane
def torn(plane: np.ndarray, shift_px: Shift, share: float = 0.5) -> np.ndarray:
    """The last `share` of the rows show another place."""
    first = round((1 - share) * len(plane))
    plane[first:] = _shifted(plane, shift_px)[first:]
    return plane


@_on_each_plane
def hazy(plane: np.ndarray, strength: float = 0.5, seed: int = 0) -> np.ndarray:
    """Under an uneven glow, at most `strength` times as bright as the brightest cells."""
    clouds = np.random.default_rng(seed).random((6, 6), np.float32)
    glow = cv2.resize(clouds, plane.shape[::-1], interpolation=cv2.INTER_CUBIC).clip(0, 1)
    return plane + strength * _contrast(plane) * glow


@_on_each_plane
def with_beads(
    plane: np.ndarray, drift_px: float, count: int = 200, diameter_px: float = 6, seed: int = 0
) -> np.ndarray:
    """With bright beads, each of which has drifted `drift_px` in a direction of its own."""
    places_px = _adrift(plane.shape, count, drift_px, np.random.default_rng(seed))
    return plane + _contrast(plane) * _discs(plane.shape, places_px, np.full(count, diameter_px))


@_on_each_plane
def with_debris(
    plane: np.ndarray, drift_px: float, count: int = 5, diameter_px: float = 30, seed: int = 0
) -> np.ndarray:
    """With ragged, blurred clumps that have floated `drift_px`, tumbling as they go."""
    random = np.random.default_rng(seed)
    middles_px = _adrift(plane.shape, count, drift_px, random)
    lumps = (count, _DEBRIS_LUMPS)
    angles = random.uniform(0, 2 * np.pi, lumps) + drift_px / diameter_px
    arms_px = diameter_px / 2 * random.random(lumps) * np.array([np.cos(angles), np.sin(angles)])
    places_px = (middles_px[:, np.newaxis] + arms_px.transpose(1, 2, 0)).reshape(-1, 2)
    light = _discs(plane.shape, places_px, diameter_px * random.uniform(0.15, 0.5, len(places_px)))
    return plane + _contrast(plane) * cv2.GaussianBlur(light, (0, 0), diameter_px / 15)


def _background(plane: np.ndarray) -> float:
    return float(np.percentile(cv2.blur(plane, (5, 5))[::3, ::3], _BACKGROUND_PERCENTILE))


def _contrast(plane: np.ndarray) -> float:
    return float(np.percentile(plane[::3, ::3], _BRIGHT_PERCENTILE)) - _background(plane)


def _lost_noise(plane: np.ndarray, kept_share: float) -> np.ndarray:
    """The noise to add to a plane that has kept this share of its noise's variance."""
    steps = np.abs(np.diff(plane[::4], axis=1, append=plane[::4, -1:]))
    sigma = _SIGMA_PER_MEAN_STEP * np.minimum(steps, 3 * np.median(steps)).mean()
    random = np.random.default_rng(plane[len(plane) // 2].view(np.uint32))
    return np.float32(sigma * np.sqrt(1 - kept_share)) * random.standard_normal(plane.shape, "f")


def _shifted(plane: np.ndarray, shift_px: Shift) -> np.ndarray:
    matrix = np.array([[1, 0, shift_px[0]], [0, 1, shift_px[1]]], float)
    return cv2.warpAffine(
        plane, matrix, plane.shape[::-1], flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT
    )


def _adrift(
    shape: tuple[int, ...], count: int, drift_px: float, random: np.random.Generator
) -> np.ndarray:
    """`(count, 2)` places. What leaves the field comes in again at the other side."""
    size_px, angles = np.array(shape[::-1]), random.uniform(0, 2 * np.pi, count)
    steps_px = drift_px * np.column_stack([np.cos(angles), np.sin(angles)])
    return (random.random((count, 2)) * size_px + steps_px) % size_px


def _discs(shape: tuple[int, ...], places_px: np.ndarray, diameters_px: np.ndarray) -> np.ndarray:
    fraction_bits = 4
    canvas, scale = np.zeros(shape, np.uint8), 2**fraction_bits
    for (x, y), diameter in zip(places_px * scale, diameters_px * scale, strict=True):
        middle = round(x), round(y)
        cv2.circle(canvas, middle, round(diameter / 2), (255,), -1, cv2.LINE_AA, fraction_bits)
    return cv2.GaussianBlur(canvas.astype(np.float32) / 255, (0, 0), 0.8)
