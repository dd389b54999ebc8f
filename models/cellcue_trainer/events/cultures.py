"""What all the cells of a synthetic scene share, and the dice that choose it."""

from dataclasses import dataclass, fields

import numpy as np

from cellcue.events.patches import FRAME_COUNT, PATCH_DIAMETER_PX


class Dice:
    """Each throw gives a column of `count` numbers, which broadcasts over the frames."""

    def __init__(self, random: np.random.Generator, count: int) -> None:
        self.random, self.count = random, count

    def between(self, low: float | np.ndarray, high: float | np.ndarray) -> np.ndarray:
        return low + (high - low) * self.random.random((self.count, 1))

    def log_between(self, low: float | np.ndarray, high: float | np.ndarray) -> np.ndarray:
        return np.exp(self.between(np.log(low), np.log(high)))

    def chance(self, share: float | np.ndarray) -> np.ndarray:
        return self.between(0, 1) < share

    def normal(self, columns: int = 1) -> np.ndarray:
        return self.random.standard_normal((self.count, columns))

    def factor(self, spread: float | np.ndarray, columns: int = 1) -> np.ndarray:
        """Log-normal, around 1."""
        return np.exp(spread * self.normal(columns))

    def direction(self) -> np.ndarray:
        return np.exp(2j * np.pi * self.between(0, 1))

    def walk(self, step: float | np.ndarray) -> np.ndarray:
        """A random walk through the frames, which ends at 0."""
        way = np.cumsum(step * self.normal(FRAME_COUNT), axis=1)
        return way - way[:, -1:]

    def wander(self, step: float | np.ndarray) -> np.ndarray:
        """A walk in the plane. Places are complex numbers, x + iy."""
        return self.walk(step) + 1j * self.walk(step)


@dataclass(frozen=True)
class Cultures:
    """One row a scene. Lengths are in a patch's pixels.

    `tempo_s` is the time constant with which sisters part, and the unit of a cell's age.
    `step_px` and `wobble` are the usual change of place and of log size from frame to frame.
    """

    diameter_px: np.ndarray
    gap_s: np.ndarray
    tempo_s: np.ndarray
    embryonic: np.ndarray
    long_arms: np.ndarray
    smooth: np.ndarray
    step_px: np.ndarray
    wobble: np.ndarray
    size_spread: np.ndarray
    light_spread: np.ndarray
    glow: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Cultures":
        return Cultures(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def gap(self) -> np.ndarray:
        """The time between frames, in units of the tempo."""
        return self.gap_s / self.tempo_s


def random_cultures(dice: Dice) -> Cultures:
    rate = dice.between(0, 1)
    gap_s = np.select(
        [rate < 0.33, rate < 0.4],
        [dice.log_between(22, 60), dice.log_between(60, 300)],
        dice.log_between(400, 2400),
    )
    embryonic = dice.chance(np.where(gap_s < 100, 0.45, 0))
    # The estimate of the diameter is often a third off, either way.
    diameter_px = PATCH_DIAMETER_PX * dice.factor(0.21).clip(0.56, 1.55)
    crawl = (dice.log_between(0.025, 0.35) * np.sqrt(gap_s / 900)).clip(0.008, 0.3)
    # Now and then cells are swept along far faster than they can crawl.
    crawl = np.where(dice.chance(0.08), dice.log_between(0.05, 0.4), crawl)
    flow = dice.log_between(0.015, 0.13)
    return Cultures(
        diameter_px=diameter_px,
        gap_s=gap_s,
        tempo_s=np.where(embryonic, dice.log_between(18, 70), dice.log_between(110, 380)),
        embryonic=embryonic,
        long_arms=dice.chance(np.where(embryonic, 0.75, 0.1)),
        smooth=dice.chance(0.2),
        step_px=diameter_px * np.where(embryonic, flow, crawl),
        wobble=dice.log_between(0.02, 0.13)
        * np.where(embryonic, 0.7, np.minimum(gap_s / 900, 1) ** 0.25),
        size_spread=np.where(embryonic, 0.07, dice.between(0.05, 0.22)),
        light_spread=np.where(embryonic, dice.between(0.05, 0.25), dice.between(0.1, 0.85)),
        glow=dice.log_between(0.05, 1.5) * dice.chance(0.45),
    )
