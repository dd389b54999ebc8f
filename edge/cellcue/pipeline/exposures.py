"""Keeping a channel's bad exposures from the rules that measure it.

A reporter may show anything, so its picture alone says little. An exposure is doubted when much of
the field's light leaps one way, in several cells at once or together with the background, and
when all of it goes out.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cellcue.core.measurement_names import STATISTICS, find_measurement
from cellcue.rules.watching import TrackMemory
from cellcue.tracking.tracker import Step
from cellcue.vision.reporters import Measured

_LEAP_SHARE = 0.2  # Of the greater of a cell's two values.
# The least number and share of the lit cells that must leap. A few often do so by chance.
_QUORUMS = ((3, 0.8), (8, 0.4))
_QUORUM_WITH_BACKGROUND = (1, 0.6)
_GONE_SHARE = 0.15  # Of a cell's light, the most that a failed lamp or shutter leaves.
_NOISE_FACTOR = 1.5
_MOST_DOUBTED = 2  # In a row. A change that lasts longer is real.
_SAMPLED_SIDE = 48


class _Background(NamedTuple):
    level: float
    noise: float

    def differs_from(self, other: "_Background") -> bool:
        quiet, loud = sorted((self.noise, other.noise))
        return abs(self.level - other.level) > quiet or loud > _NOISE_FACTOR * quiet


class _Channel:
    """The last sound exposure of one channel: its background, and each track's light."""

    def __init__(self) -> None:
        self.lights = TrackMemory(np.nan)
        self._background = _Background(np.nan, np.nan)
        self._doubted = 0

    def accepts(self, plane: np.ndarray, light: np.ndarray) -> bool:
        background, before = _background_of(plane), self.lights.rows[: len(light), 0]
        if not background.noise and plane.min() == plane.max():
            return False
        if self._doubted < _MOST_DOUBTED and self._has_leapt(before, light, background):
            self._doubted += 1
            return False
        before[:], self._background, self._doubted = light, background, 0
        return True

    def _has_leapt(self, before: np.ndarray, light: np.ndarray, background: _Background) -> bool:
        greater, noise = np.maximum(before, light), self._background.noise
        is_lit = greater > noise
        steps = (light - before)[is_lit]
        leaps = np.abs(steps) > np.maximum(_LEAP_SHARE * greater[is_lit], noise / 2)
        if leaps.any() and (light < np.maximum(_GONE_SHARE * before, noise))[is_lit].all():
            return True
        one_way = abs(np.sign(steps[leaps]).sum())
        has_moved = background.differs_from(self._background)
        quorums = (*_QUORUMS, _QUORUM_WITH_BACKGROUND) if has_moved else _QUORUMS
        return any(one_way >= max(count, share * len(steps)) for count, share in quorums)


class Exposures:
    """One position's channels, as far as rules measure them."""

    def __init__(self) -> None:
        self._channels: dict[str, _Channel] = {}

    def screen(
        self, planes: np.ndarray, step: Step, measured: Measured, measures: tuple[str, ...]
    ) -> Step:
        """`step` with its measurements, if any `measures` are needed, less those badly exposed."""
        if not measures:
            self._channels = {}
            return step
        found, size = measured(), len(STATISTICS)
        columns = dict(found)
        names = tuple(columns)
        self._channels = {key: self._channels.get(key) or _Channel() for key in measures}
        for measure, channel in self._channels.items():
            channel.lights.advance(step)
            if name := find_measurement(measure, names):
                index = names.index(name) // size
                mean, ring = (found[n] for n in names[index * size :][:2])
                if not channel.accepts(planes[index], mean + np.nan_to_num(ring)):
                    columns[name] = np.full(len(mean), np.nan)
        return replace(step, cells=replace(step.cells, measurements=columns))


def _background_of(plane: np.ndarray) -> _Background:
    """From the darker half of some pairs of neighbouring pixels."""
    down, across = (max(side // _SAMPLED_SIDE, 1) for side in plane.shape)
    left = plane[::down, :-1:across].astype(np.float32).ravel()
    right = plane[::down, 1::across].astype(np.float32).ravel()
    sums = left + right
    sums[~np.isfinite(sums)] = np.inf
    darker = np.argsort(sums)[: np.isfinite(sums).sum() // 2]
    if not len(darker):
        return _Background(0.0, 0.0)
    level = sums[darker[len(darker) // 2]] / 2
    return _Background(float(level), float(np.abs(left[darker] - right[darker]).mean()))
