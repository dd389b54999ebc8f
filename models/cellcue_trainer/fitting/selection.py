"""Choosing the most accurate groups and model within the budget, and among equals the cheapest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cellcue.errors import CellcueError
from cellcue_trainer.data.folds import balancing_weights
from cellcue_trainer.fitting.prices import Prices, expand_groups
from cellcue_trainer.fitting.validation import Choice, ModelTrial, Validation
from cellcue_trainer.settings import TrainingSettings

# Choices are equal if their mean Brier scores differ by less than this.
EQUAL_WITHIN = 0.005
_MOST_SETS_TRIED = 16


def on_offer(
    settings: TrainingSettings, prices: Prices, channel_count: int
) -> tuple[list[str], bool]:
    """The table's groups that could be chosen, and whether the learned group could."""
    groups, learned = expand_groups(settings.offered, channel_count)
    if settings.model != "auto" and not groups:
        raise CellcueError(
            "--model classifies the table's groups, and the learned group has a layer of its own: "
            "name a further group, or leave --model out."
        )
    if settings.groups:
        return groups, learned
    if settings.paper_preset:
        from cellcue_trainer.fitting.ranking.preset import fast_groups

        if not (fast := fast_groups(groups, prices.costs)):
            raise CellcueError("--preset paper censors all these candidates as slow: add others.")
        return list(fast), False
    model = settings.first_model
    alone_us = {name: prices.total_us([name], 0, model) for name in groups}
    network_us = prices.total_us([], 1, model) if learned else np.inf
    least_us = min([*alone_us.values(), network_us if settings.model == "auto" else np.inf])
    if least_us > settings.budget_us:
        raise CellcueError(
            f"The budget allows {settings.budget_us:.3g} us for each cell that is classified, but "
            f"the cheapest group with its "
            f"classifier costs {least_us:.3g} us: raise --budget-ms or lower --cells."
        )
    affordable = [name for name in groups if alone_us[name] <= settings.budget_us]
    return affordable, network_us <= settings.budget_us


def network_count(
    chosen: ModelTrial, fold_count: int, prices: Prices, settings: TrainingSettings
) -> int:
    """What is left of the budget goes to the other folds' networks, whose mean beats any one."""
    if not chosen.choice.learned:
        return 0
    spare_us = np.inf if settings.groups else settings.budget_us - chosen.cost_us
    return int(min(fold_count, settings.max_networks, 1 + spare_us / max(prices.network_us, 1e-9)))


def choose(
    validation: Validation,
    group_sets: Sequence[tuple[str, ...]],
    learned: bool,
    prices: Prices,
    settings: TrainingSettings,
) -> tuple[ModelTrial, list[ModelTrial]]:
    """The chosen trial, and all that were made. Groups are judged by the linear model."""
    model = settings.first_model
    if settings.groups or settings.paper_preset:
        trials = [validation.trial(Choice(group_sets[0] if group_sets else (), learned, model))]
        chosen = trials[0]
    else:
        trials = [validation.trial(c) for c in _choices(group_sets, learned, prices, settings)]
        allowed = [t for t in trials if _fits(replace(t.choice, model=model), prices, settings)]
        chosen = cheapest_of_the_best(allowed, max(allowed, key=_fullness))
        if model != chosen.choice.model:
            trials.append(chosen := validation.trial(replace(chosen.choice, model=model)))
    if settings.model == "auto" and chosen.choice.groups:
        rivals = [replace(chosen.choice, model=rival) for rival in ("mlp", "forest")]
        tried = [
            validation.trial(c) for c in rivals if settings.groups or _fits(c, prices, settings)
        ]
        chosen = cheapest_of_the_best([chosen, *tried], chosen)
        trials += tried
    return chosen, trials


def cheapest_of_the_best(trials: Sequence[ModelTrial], usual: ModelTrial) -> ModelTrial:
    """Each trial is credited with its gain over `usual`, less that gain's standard error.

    With few labels the differences are mostly luck, and `usual` then stays.
    """
    weights = balancing_weights(usual.targets)
    sure_gains = []
    for trial in trials:
        gains = usual.brier_scores - trial.brier_scores
        mean = weights @ gains
        sure_gains.append(mean - np.linalg.norm(weights * (gains - mean)))
    least_gain = max(sure_gains) - EQUAL_WITHIN
    equals = [trial for trial, gain in zip(trials, sure_gains, strict=True) if gain >= least_gain]
    return min(equals, key=lambda trial: trial.cost_us)


def _choices(
    group_sets: Sequence[tuple[str, ...]], learned: bool, prices: Prices, settings: TrainingSettings
) -> list[Choice]:
    """An even spread of the sets, and the dearest that fits, with the learned group and without."""
    model = settings.first_model
    spread = np.linspace(0, len(group_sets) - 1, min(len(group_sets), _MOST_SETS_TRIED))
    choices = [Choice((), True)] if learned else []
    for with_learned in dict.fromkeys([False, learned]):
        fitting = [s for s in group_sets if _fits(Choice(s, with_learned, model), prices, settings)]
        sets = [*(group_sets[round(index)] for index in spread), *fitting[:1]]
        choices += [Choice(groups, with_learned) for groups in dict.fromkeys(sets)]
    return choices


def _fits(choice: Choice, prices: Prices, settings: TrainingSettings) -> bool:
    if settings.model != "auto" and not choice.groups:
        return False
    return prices.total_us(choice.groups, choice.learned, choice.model) <= settings.budget_us


def _fullness(trial: ModelTrial) -> tuple[bool, float]:
    return trial.choice.learned, trial.cost_us
