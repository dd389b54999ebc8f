"""Labelled cells in memory, on one scale: what training takes."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from cellcue.vision.vignette_files import fit_images
from cellcue.vision.vignettes import SAME_SCALE_TOLERANCE

# The scale of vignettes cut from frames: a typical nucleus of DIAMETER_PX in a square of CROP_PX.
CROP_PX = 64
DIAMETER_PX = 25.0
TINY_CLASS_SIZE = 10

_WHOLE_PERCENTILE = 98
_MAX_EXAMPLES = 3


@dataclass(frozen=True, eq=False)
class LabelledCells:
    """`vignettes` is raw `(N, C, S, S)`. `labels`, `groups` and `names` have one text a cell.

    Cells of a group stay in one fold, and "" is no group. `diameter_px` is that of a typical
    nucleus in the vignettes, one pixel of which spanned `step_px` pixels of the labelled images.
    """

    vignettes: np.ndarray
    labels: Sequence[str]
    groups: Sequence[str]
    names: Sequence[str]
    diameter_px: float
    step_px: float = 1.0
    sources: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted(set(map(str, self.labels))))

    @cached_property
    def targets(self) -> np.ndarray:
        """Each cell's index into `classes`."""
        return np.searchsorted(self.classes, self.labels)

    @cached_property
    def duplicates(self) -> list[list[int]]:
        """The rows of each vignette that is there more than once."""
        rows_of = defaultdict(list)
        for row, vignette in enumerate(self.vignettes):
            rows_of[hashlib.sha256(vignette.tobytes()).digest()].append(row)
        return [rows for rows in rows_of.values() if rows[1:]]

    @cached_property
    def group_numbers(self) -> np.ndarray:
        """Each cell's group. A cell without one is alone, but copies share theirs."""
        _, named = np.unique(self.groups, return_inverse=True)
        # Cells and named groups are the nodes of one graph.
        links = [(row, len(self) + named[row]) for row, group in enumerate(self.groups) if group]
        links += [(rows[0], row) for rows in self.duplicates for row in rows]
        ends = np.array(links, int).reshape(-1, 2).T
        graph = sparse.coo_array((np.ones(len(links)), tuple(ends)), shape=(2 * len(self),) * 2)
        return sparse.csgraph.connected_components(graph, directed=False)[1][: len(self)]

    def take(self, rows: np.ndarray) -> Self:
        labels, groups, names = (
            [texts[row] for row in rows] for texts in (self.labels, self.groups, self.names)
        )
        return replace(
            self, vignettes=self.vignettes[rows], labels=labels, groups=groups, names=names
        )


def stack_images(images: Sequence[np.ndarray], crop_px: int = CROP_PX) -> tuple[np.ndarray, float]:
    """Raw vignettes that hold nearly all of these `(C, H, W)` images whole, and their `step_px`."""
    side_px = np.percentile([max(image.shape[1:]) for image in images], _WHOLE_PERCENTILE)
    step_px = round(float(side_px / crop_px), 3)
    step_px = step_px if abs(step_px - 1) > SAME_SCALE_TOLERANCE else 1.0
    return fit_images(images, crop_px, step_px), step_px


def label_warnings(cells: LabelledCells) -> list[str]:
    """What about the labels will make the bundle worse, or its measured accuracy less sure."""
    warnings = list(cells.warnings)
    at_odds = [rows for rows in cells.duplicates if len(set(cells.targets[rows])) > 1]
    for copies, remark in (
        (cells.duplicates, "are duplicates, which were kept in one fold"),
        (at_odds, "are duplicates with different labels: correct them"),
    ):
        if copies:
            pairs = [" = ".join(cells.names[row] for row in rows[:2]) for rows in copies]
            examples = "; ".join(pairs[:_MAX_EXAMPLES])
            warnings.append(f"{sum(map(len, copies))} images {remark} ({examples}).")
    for index, count in sorted(Counter(cells.targets.tolist()).items()):
        name = cells.classes[index]
        if count < TINY_CLASS_SIZE:
            warnings.append(f"The class {name!r} is tiny, with only {count} cell(s): label more.")
        if count > 1 and len(set(cells.group_numbers[cells.targets == index])) == 1:
            warnings.append(
                f"The class {name!r} comes from one group only, so the bundle may learn that "
                "group's look instead: label it in others too."
            )
    return warnings
