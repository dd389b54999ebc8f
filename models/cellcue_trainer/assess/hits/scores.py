"""Robust z-scores, the Z' factor and hit calls, each plate against its own controls."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from cellcue.errors import CellcueError, suggest
from cellcue_trainer.assess.hits.counts import WellCounts
from cellcue_trainer.assess.hits.plate_map import NEGATIVE, POSITIVE, SAMPLE, Well

MIN_CONTROLS = 3
# The chance, for a whole plate, that counting noise alone makes a hit.
FALSE_HIT_RISK = 0.05


@dataclass(frozen=True)
class Hit:
    well: Well
    label: str
    fraction: float
    control_fraction: float
    robust_z: float
    nuclei: float


@dataclass(frozen=True)
class PlateScores:
    """Arrays are `(wells, classes)` or `(classes,)`.

    `robust_z` is NaN for a well with too few nuclei, and `z_prime` without two positive controls.
    """

    plate: str
    wells: list[Well]
    nuclei: np.ndarray
    fractions: np.ndarray
    control_fractions: np.ndarray
    robust_z: np.ndarray
    is_hit: np.ndarray
    z_prime: np.ndarray


def readouts(counts: WellCounts, wanted: Sequence[str]) -> list[int]:
    """The classes to look for: by default all but the commonest, which only mirrors the others."""
    index_of = {name.casefold(): index for index, name in enumerate(counts.classes)}
    for name in wanted:
        if name.casefold() not in index_of:
            raise CellcueError(f"There is no class {name!r}. {suggest(name, counts.classes)}")
    commonest = np.median(counts.fractions, axis=0).argmax()
    others = [index for index in range(len(counts.classes)) if index != commonest]
    return sorted({index_of[name.casefold()] for name in wanted}) or others


def score_plate(
    counts: WellCounts, plate: str, classes: Sequence[int], threshold: float, min_nuclei: int
) -> PlateScores:
    on_plate = [index for index, well in enumerate(counts.wells) if well.plate == plate]
    wells = [counts.wells[index] for index in on_plate]
    fractions, nuclei = counts.fractions[on_plate], counts.nuclei[on_plate]
    roles = np.where(nuclei >= min_nuclei, [well.role for well in wells], "")
    negative = roles == NEGATIVE
    if negative.sum() < MIN_CONTROLS:
        raise CellcueError(
            f"{plate or 'The plate'} has {negative.sum()} negative controls with {min_nuclei} or "
            f"more nuclei, and needs {MIN_CONTROLS}. Write negative in the map's role column, "
            "name their treatment with --negative, or lower --min-nuclei."
        )
    robust_z = robust_z_scores(fractions, negative, nuclei)
    robust_z[roles == ""] = np.nan
    tested = np.outer(roles == SAMPLE, np.isin(range(fractions.shape[1]), classes))
    is_real = _counting_p(fractions, negative, nuclei) < FALSE_HIT_RISK / max(tested.sum(), 1)
    return PlateScores(
        plate,
        wells,
        nuclei,
        fractions,
        np.median(fractions[negative], axis=0),
        robust_z,
        tested & is_real & (np.abs(robust_z) >= threshold),
        z_prime(fractions[roles == POSITIVE], fractions[negative]),
    )


def robust_z_scores(fractions: np.ndarray, negative: np.ndarray, nuclei: np.ndarray) -> np.ndarray:
    """(fraction - the controls' median) / (1.4826 x their median absolute deviation).

    Where most controls are equal, as for a class that they lack, the spread is a well's
    counting noise, and one nucleus at least.
    """
    controls = fractions[negative]
    spread = stats.median_abs_deviation(controls, axis=0, scale="normal")
    share, count = controls.mean(axis=0), nuclei[negative].mean()
    counting_noise = np.sqrt(np.maximum(count * share * (1 - share), 1)) / count
    return (fractions - np.median(controls, axis=0)) / np.where(spread > 0, spread, counting_noise)


def z_prime(positive: np.ndarray, negative: np.ndarray) -> np.ndarray:
    """1 - 3 x (the sum of the controls' standard deviations) / (the gap between their means)."""
    if len(positive) < 2:
        return np.full(negative.shape[1], np.nan)
    gap = np.abs(positive.mean(axis=0) - negative.mean(axis=0))
    spread = positive.std(axis=0, ddof=1) + negative.std(axis=0, ddof=1)
    return 1 - 3 * spread / np.where(gap > 0, gap, np.nan)


def ranked_hits(plates: Sequence[PlateScores], classes: Sequence[str]) -> list[Hit]:
    """One entry a well, for the class in which it moved most; the strongest first."""
    hits = []
    for plate in plates:
        shifts = np.where(plate.is_hit, np.abs(plate.fractions - plate.control_fractions), -1)
        for row in np.flatnonzero(plate.is_hit.any(axis=1)):
            k = shifts[row].argmax()
            values = (plate.fractions[row, k], plate.control_fractions[k], plate.robust_z[row, k])
            hits.append(
                Hit(plate.wells[row], classes[k], *map(float, (*values, plate.nuclei[row])))
            )
    return sorted(hits, key=lambda hit: -abs(hit.robust_z))


def _counting_p(fractions: np.ndarray, negative: np.ndarray, nuclei: np.ndarray) -> np.ndarray:
    """Fisher's exact test of each well against the pooled controls, its smaller tail doubled."""
    sizes = nuclei.round()[:, None]
    in_class = (fractions * sizes).round()
    together = stats.hypergeom(
        sizes + sizes[negative].sum(), in_class + in_class[negative].sum(axis=0), sizes
    )
    return 2 * np.minimum(together.cdf(in_class), together.sf(in_class - 1))
