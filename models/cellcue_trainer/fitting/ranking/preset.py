"""The paper's choice of groups, as `train --preset paper` makes it."""

from collections.abc import Iterable, Mapping

import numpy as np

from cellcue.features import PAPER_GROUPS, split_channel
from cellcue.features.costs import Costs
from cellcue_trainer.fitting.ranking.forest import Forester
from cellcue_trainer.fitting.ranking.pruning import fewest_near_best
from cellcue_trainer.fitting.ranking.sample import Sample, balanced_rows
from cellcue_trainer.fitting.ranking.settings import MOST_PER_CLASS

# The paper censors a group above 20 ms, on a machine where its chosen 12 take 68.7 ms.
SLOW_SHARE_OF_PAPER_GROUPS = 20 / 68.7


def slow_group_us(costs: Costs) -> float:
    """The paper's threshold, scaled to the machine and the kernels that `costs` describes."""
    return SLOW_SHARE_OF_PAPER_GROUPS * costs.total_us(PAPER_GROUPS)


def fast_groups(
    names: Iterable[str], costs: Costs, slow_us: float | None = None
) -> tuple[str, ...]:
    """The groups that survive censoring: those whose own time is at most `slow_us`."""
    names = tuple(names)
    costs.total_us(names)  # Refuses costs that lack one of the groups.
    slow_us = slow_group_us(costs) if slow_us is None else slow_us
    return tuple(name for name in names if costs.group_us[split_channel(name)[0]] <= slow_us)


def choose_paper_groups(
    blocks: Mapping[str, np.ndarray], labels: np.ndarray, costs: Costs, seed: int
) -> tuple[str, ...]:
    """The fewest fast groups within 0.005 of the best out-of-bag AUC.

    `blocks` maps each group to its `(N, size)` features, and `labels` holds class indices.
    """
    cells = np.arange(len(labels))
    # The forest weighs the classes equally, so a tiny class need not cut down the others.
    rows = balanced_rows(labels, cells, MOST_PER_CLASS, np.random.default_rng(seed))
    sample = Sample(blocks, labels, cells, int(labels.max()) + 1).take(rows)
    curve = Forester(seed).eliminate(sample, fast_groups(blocks, costs))
    return fewest_near_best(curve, sample.targets).groups
