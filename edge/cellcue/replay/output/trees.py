"""Lineage trees: time runs to the right, and a line forks where a cell divides."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cellcue.pages.charts import round_ticks
from cellcue.pages.environment import time_unit
from cellcue.replay.lineage import Lineage
from cellcue.replay.mitosis import Mitosis

MAX_TREES = 24
# Later generations start trees of their own.
_MAX_GENERATIONS = 5
_WIDTH, _LEFT, _RIGHT, _TOP, _ROW = 360, 12, 16, 26, 12


@dataclass
class Tree:
    """In SVG units. `branches` has a track and its path; `deaths` has points."""

    root: int
    width: int = _WIDTH
    height: int = _TOP
    branches: list[tuple[int, str]] = field(default_factory=list)
    mitoses: str = ""
    deaths: list[tuple[float, float]] = field(default_factory=list)


@dataclass(frozen=True)
class Forest:
    """The largest `trees` of `family_count`, with the ticks of their time axis."""

    trees: list[Tree]
    family_count: int
    ticks: list[tuple[float, str]]


def lineage_trees(lineage: Lineage, mitoses: Sequence[Mitosis], span_s: Sequence[float]) -> Forest:
    """`span_s` holds the times of the movie's first and last frames."""
    of_track: dict[int, list[Mitosis]] = defaultdict(list)
    for mitosis in mitoses:
        of_track[mitosis.track].append(mitosis)
    forks = {m.track: m for m in mitoses if m.daughters and lineage.tracks["first"][m.track]}

    def across(time_s: float) -> float:
        return round(float(np.interp(time_s, span_s, (_LEFT, _WIDTH - _RIGHT))), 1)

    def draw(tree: Tree, track: int, born_s: float, generation: int) -> float:
        """Add the track and its descendants, and return the height of its line."""
        fork, end_s = forks.get(track), lineage.span_s(track)[1]
        path = ""
        if fork and generation < _MAX_GENERATIONS:
            end_s = fork.until_s
            ys = [draw(tree, one, end_s, generation + 1) for one in sorted(fork.daughters)]
            y, path = (ys[0] + ys[-1]) / 2, f"M{across(end_s):g} {ys[0]:g}V{ys[-1]:g}"
        else:
            y, tree.height = tree.height, tree.height + _ROW
        tree.branches.append((track, f"M{across(born_s):g} {y:g}H{across(end_s):g}{path}"))
        for own in of_track.get(track, ()):
            tree.mitoses += f"M{across(own.from_s):g} {y:g}H{across(own.until_s):g}"
        if lineage.tracks["died"][track] and not fork:
            tree.deaths.append((across(end_s), y))
        return y

    sizes = _family_sizes(forks)
    trees = [Tree(root) for root in sorted(sizes, key=lambda root: -sizes[root])[:MAX_TREES]]
    for tree in trees:
        draw(tree, tree.root, lineage.span_s(tree.root)[0], 0)
    length_s = span_s[1] - span_s[0]
    unit, unit_s = time_unit(length_s)
    steps = [step for step in round_ticks(0, length_s / unit_s) if step * unit_s <= length_s]
    ticks = [(across(span_s[0] + step * unit_s), f"{step:g} {unit}") for step in steps]
    return Forest(trees, len(sizes), ticks)


def _family_sizes(forks: dict[int, Mitosis]) -> dict[int, int]:
    """The number of divisions in the tree of each founder."""
    sizes: dict[int, int] = defaultdict(int)
    descent: dict[int, tuple[int, int]] = {}
    for fork in sorted(forks.values(), key=lambda mitosis: mitosis.until_s):
        root, generation = descent.get(fork.track, (fork.track, 0))
        if generation == _MAX_GENERATIONS:
            root, generation = fork.track, 0
        sizes[root] += 1
        descent |= dict.fromkeys(fork.daughters, (root, generation + 1))
    return sizes
