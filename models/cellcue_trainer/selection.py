"""Choosing the most accurate groups and model within the budget, and among equals the cheapest."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cellcue_trainer.folds import balancing_weights
from cellcue_trainer.prices import Prices
from cellcue_trainer.settings import TrainingSettings
from cellcue_trainer.validation import Choice, Trial, Validation

# Choices are equal if their mean merit differs by less than this.
EQUAL_WITHIN = 0.005
_MOST_SETS_TRIED = 16


def choose(
    validation: Validation,
    group_sets: Sequence[tuple[str, ...]],
    learned: bool,
    prices: Prices,
    settings: TrainingSettings,
    advance: Callable[[float], None],
) -> tuple[Trial, list[Trial]]:
    """The chosen trial, and all that were made. Groups are judged by the linear model."""
    model = "linear" if settings.model == "auto" else settings.model
    if settings.groups or settings.paper_preset:
        trials = [validation.trial(Choice(group_sets[0] if group_sets else (), learned, model))]
        chosen = trials[0]
    else:
        trials = [validation.trial(c) for c in _choices(group_sets, learned, prices, settings)]
        allowed = [t for t in trials if _fits(replace(t.choice, model=model), prices, settings)]
        chosen = cheapest_of_the_best(allowed, max(allowed, key=_fullness))
        if model != chosen.choice.model:
            trials.append(chosen := validation.trial(replace(chosen.choice, model=model)))
    advance(0.5)
    if settings.model == "auto" and chosen.choice.groups:
        rivals = [replace(chosen.choice, model=rival) for rival in ("mlp", "forest")]
        tried = [
            validation.trial(c) for c in rivals if settings.groups or _fits(c, prices, settings)
        ]
        chosen = cheapest_of_the_best([chosen, *tried], chosen)
        trials += tried
    advance(0.5)
    return chosen, trials


def cheapest_of_the_best(trials: Sequence[Trial], usual: Trial) -> Trial:
    """Each trial is credited with its gain over `usual`, less that gain's standard error.

    With few labels the differences are mostly luck, and `usual` then stays.
    """
    weights = balancing_weights(usual.targets)
    sure_gains = []
    for trial in trials:
        gains = trial.merits - usual.merits
        mean = weights @ gains
        sure_gains.append(mean - np.linalg.norm(weights * (gains - mean)))
    least_gain = max(sure_gains) - EQUAL_WITHIN
    equals = [trial for trial, gain in zip(trials, sure_gains, strict=True) if gain >= least_gain]
    return min(equals, key=lambda trial: trial.cost_us)


def _choices(
    group_sets: Sequence[tuple[str, ...]], learned: bool, prices: Prices, settings: TrainingSettings
) -> list[Choice]:
    """An even spread of the sets, and the dearest that fits, with the learned group and without."""
    model = "linear" if settings.model == "auto" else settings.model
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


def _fullness(trial: Trial) -> tuple[bool, float]:
    return trial.choice.learned, trial.cost_us
