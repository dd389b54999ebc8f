"""Balanced bootstraps around the cross-validation of each method."""

from dataclasses import dataclass

import numpy as np

from cellcue.errors import CellcueError
from cellcue.features import PAPER_GROUPS, WNDCHARM_GROUPS, Extractor, on_channel
from cellcue.features.costs import Costs
from cellcue.vision.vignettes import normalise_vignettes
from cellcue_trainer.data.cells import LabelledCells
from cellcue_trainer.fitting.ranking.preset import fast_groups, slow_group_us
from cellcue_trainer.fitting.ranking.pruning import Outcome
from cellcue_trainer.fitting.ranking.sample import LEAST_GROUPS_A_CLASS, Sample, balanced_rows
from cellcue_trainer.fitting.ranking.settings import Method, Protocol
from cellcue_trainer.progress import Progress
from cellcue_trainer.research.paper.comparison import Comparison
from cellcue_trainer.research.paper.fisher import fisher_scores

# Fewer leave a nested fold too little to learn from.
LEAST_PER_CLASS = 8


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """One balanced sample's results. `fisher` and `importance` rate each group among all."""

    targets: np.ndarray
    fisher: dict[str, float]
    importance: dict[str, float]
    outcomes: dict[Method, Outcome]


@dataclass(frozen=True, eq=False)
class Evaluation:
    cells: LabelledCells
    protocol: Protocol
    per_class: int
    costs: Costs
    slow_us: float
    fast: tuple[str, ...]
    bootstraps: list[Bootstrap]


def evaluate(
    cells: LabelledCells,
    protocol: Protocol,
    costs: Costs,
    progress: Progress = lambda stage, share: None,
) -> Evaluation:
    """Run the protocol's methods, censoring and pricing groups by `costs`."""
    per_class = _cells_a_class(cells, protocol)
    channel_count = cells.vignettes.shape[1]
    groups, twelve = (
        [on_channel(name, channel) for channel in range(channel_count) for name in names]
        for names in (WNDCHARM_GROUPS, PAPER_GROUPS)
    )
    slow_us = slow_group_us(costs) if protocol.slow_us is None else protocol.slow_us
    if not (fast := fast_groups(groups, costs, slow_us)):
        raise CellcueError(f"Every group takes more than {slow_us:g} us: raise --slow-us.")
    extractor = Extractor(groups)
    ends = np.cumsum([group.size for group, _ in extractor.groups])

    bootstraps = []
    for number in range(protocol.bootstraps):
        random = np.random.default_rng([protocol.seed, number])
        rows = balanced_rows(cells.targets, cells.group_numbers, per_class, random)
        vignettes = normalise_vignettes(cells.vignettes[rows])
        blocks = dict(zip(groups, np.split(extractor(vignettes), ends[:-1], axis=1), strict=True))
        sample = Sample(blocks, cells.targets[rows], cells.group_numbers[rows], len(cells.classes))
        trial = Comparison(sample, vignettes, fast, twelve, protocol, int(random.integers(2**31)))
        outcomes = {}
        for method in protocol.methods:
            progress(method, 0)
            outcomes[method] = trial.run(method)
            progress(method, 1 / protocol.bootstraps)
        _, importance = trial.forester.assess(sample, groups, trial.splits)
        fisher = fisher_scores(sample, groups)
        bootstraps.append(Bootstrap(sample.targets, fisher, importance, outcomes))
    return Evaluation(cells, protocol, per_class, costs, slow_us, fast, bootstraps)


def _cells_a_class(cells: LabelledCells, protocol: Protocol) -> int:
    if len(cells.classes) < 2:
        raise CellcueError(f"Every cell is labelled {cells.classes[0]!r}: label a second class.")
    counts, faults = np.bincount(cells.targets), []
    for target, name in enumerate(cells.classes):
        group_count = len(set(cells.group_numbers[cells.targets == target]))
        if counts[target] < LEAST_PER_CLASS or group_count < LEAST_GROUPS_A_CLASS:
            faults.append(f"{name!r} has {counts[target]} cell(s) in {group_count} group(s)")
    if faults:
        raise CellcueError(
            f"Nested folds need {LEAST_PER_CLASS} cells of each class, in {LEAST_GROUPS_A_CLASS} "
            f"groups, but {', and '.join(faults)}. Label more, or leave such a class out."
        )
    return min(protocol.per_class, int(counts.min()))
