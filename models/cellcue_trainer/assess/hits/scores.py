"""Robust z-scores, the Z' factor and hit calls, each plate against its own controls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from cellcue.pages.environment import duration
from cellcue_trainer.assess.hits.plate_map import NEGATIVE, POSITIVE, SAMPLE, Well

MIN_CONTROLS = 3
# The chance, for a whole plate, that noise alone makes a hit.
FALSE_HIT_RISK = 0.05


@dataclass(eq=False)
class Readout:
    """One class's fraction, or one duration or measurement, in each well of a plate.

    `robust_z` is NaN where a well has too few `cells`. `p` is the chance that noise alone sets a
    well so far from the negative controls. `is_bound` marks values that are at least so much.
    """

    label: str
    is_class: bool
    values: np.ndarray
    cells: np.ndarray
    control: float
    robust_z: np.ndarray
    p: np.ndarray
    is_bound: np.ndarray
    is_duration: bool = False
    is_tested: bool = True
    is_hit: np.ndarray = field(init=False)
    z_prime: float = field(init=False)

    def text(self, value: float, is_bound: bool = False) -> str:
        if self.is_class:
            return f"{value:.1%}"
        amount = duration(value) if self.is_duration else f"{value:.4g}"
        return f"at least {amount}" if is_bound else amount


@dataclass(frozen=True)
class PlateScores:
    """`normal` is the commonest class of the negative controls."""

    plate: str
    wells: list[Well]
    nuclei: np.ndarray
    normal: Readout
    readouts: list[Readout]

    @property
    def tested(self) -> list[Readout]:
        return [readout for readout in self.readouts if readout.is_tested]

    @property
    def scored_count(self) -> int:
        """Of the sample wells, those that could have been a hit."""
        has_score = np.isfinite([readout.robust_z for readout in self.tested]).any(axis=0)
        return int((has_score & (self.roles == SAMPLE)).sum())

    @property
    def roles(self) -> np.ndarray:
        return np.array([well.role for well in self.wells])

    def readout(self, label: str) -> Readout:
        return next(readout for readout in self.readouts if readout.label == label)

    def best_z_prime(self) -> Readout | None:
        """The readout that parts the controls best. The normal class only mirrors the others."""
        usable = [r for r in self.tested if not np.isnan(r.z_prime)]
        return max(usable, key=lambda r: (r is not self.normal, r.z_prime), default=None)


@dataclass(frozen=True)
class Hit:
    plate: PlateScores
    readout: Readout
    row: int

    @property
    def well(self) -> Well:
        return self.plate.wells[self.row]

    @property
    def label(self) -> str:
        return self.readout.label

    @property
    def robust_z(self) -> float:
        return float(self.readout.robust_z[self.row])

    @property
    def text(self) -> str:
        return self.readout.text(self.readout.values[self.row], self.readout.is_bound[self.row])

    def gains(self) -> list[Readout]:
        """For a well that lacks normal cells: the classes that it has more of, the most first."""
        if self.readout is not self.plate.normal or self.robust_z > 0:
            return []
        more = [r for r in self.plate.readouts if r.is_class and r.values[self.row] > r.control]
        return sorted(more, key=lambda r: r.control - r.values[self.row])


def call_hits(plate: PlateScores, threshold: float) -> None:
    """Give each readout its `is_hit` and `z_prime`."""
    roles = plate.roles
    risk = FALSE_HIT_RISK / max(plate.scored_count * len(plate.tested), 1)
    for readout in plate.readouts:
        is_far = (np.abs(readout.robust_z) >= threshold) & (readout.p < risk)
        readout.is_hit = is_far & (roles == SAMPLE) & readout.is_tested
        scored = np.isfinite(readout.robust_z)
        controls = (readout.values[scored & (roles == role)] for role in (POSITIVE, NEGATIVE))
        readout.z_prime = z_prime(*controls)


def robust_z_scores(values: np.ndarray, negative: np.ndarray, noise: float) -> np.ndarray:
    """(value - the controls' median) / (1.4826 x their median absolute deviation).

    Where most controls are equal, as for a class that they lack, `noise` is the spread.
    """
    spread = stats.median_abs_deviation(values[negative], scale="normal") or noise
    return (values - np.median(values[negative])) / spread


def z_prime(positive: np.ndarray, negative: np.ndarray) -> float:
    """1 - 3 x (the sum of the controls' standard deviations) / (the gap between their means)."""
    if min(len(positive), len(negative)) < 2 or not (gap := abs(positive.mean() - negative.mean())):
        return np.nan
    return float(1 - 3 * (positive.std(ddof=1) + negative.std(ddof=1)) / gap)


def ranked_hits(plates: Sequence[PlateScores]) -> list[Hit]:
    """The strongest first. A well has one for its classes, and one for each other readout."""
    hits = [hit for plate in plates for row in range(len(plate.wells)) for hit in _hits(plate, row)]
    return sorted(hits, key=lambda hit: -abs(hit.robust_z))


def _hits(plate: PlateScores, row: int) -> Iterator[Hit]:
    def shift(readout: Readout) -> float:
        """The normal class mirrors the rest: it is named only if none explains half its change."""
        change = abs(readout.values[row] - readout.control)
        return change / 2 if readout is plate.normal else change

    found = [readout for readout in plate.readouts if readout.is_hit[row]]
    if classes := [readout for readout in found if readout.is_class]:
        yield Hit(plate, max(classes, key=shift), row)
    yield from (Hit(plate, readout, row) for readout in found if not readout.is_class)
