"""From labelled cells to the best bundle that fits the budget, and an honest account of it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cellcue.bundle import Bundle
from cellcue.bundle.manifest import MAX_CLASSES
from cellcue.errors import CellcueError
from cellcue.vision.vignettes import normalise_vignettes
from cellcue_trainer.calibration import field_shares
from cellcue_trainer.cells import LabelledCells, label_warnings
from cellcue_trainer.export import TrainedModel, export_bundle
from cellcue_trainer.feature_table import feature_table
from cellcue_trainer.folds import can_be_scored, grouped_folds
from cellcue_trainer.heads import FOREST_TREES
from cellcue_trainer.learned.committee import Committee
from cellcue_trainer.prices import Prices, expand_groups
from cellcue_trainer.progress import Progress
from cellcue_trainer.selection import choose
from cellcue_trainer.settings import TrainingSettings
from cellcue_trainer.validation import Learner, Trial, Validation


@dataclass(frozen=True, eq=False)
class Training:
    """`chosen` is one of the `trials`, all of which were scored on `scored_rows` of `cells`.

    `budget_us` is None if the groups were not chosen under one.
    """

    bundle: Bundle
    cells: LabelledCells
    scored_rows: np.ndarray
    chosen: Trial
    trials: list[Trial]
    importances: dict[str, float]
    budget_us: float | None
    warnings: list[str]


def train(
    cells: LabelledCells,
    settings: TrainingSettings = TrainingSettings(),  # noqa: B008  (it is frozen)
    progress: Progress = lambda stage, share: None,
) -> Training:
    """The same cells and settings give the same bundle."""
    if settings.paper_preset:
        settings = replace(settings, model="forest", candidates=("wndcharm",))
    warnings = label_warnings(cells)
    folds, held_out = _folds(cells, settings.seed, warnings)
    shares = field_shares(cells.classes, settings)
    vignettes, targets = normalise_vignettes(cells.vignettes), cells.targets
    prices = Prices(settings.costs, vignettes.shape[-1], vignettes.shape[1])
    groups, may_learn = _on_offer(settings, prices, vignettes.shape[1])

    table = learner = learned_scores = None
    if groups:
        table = feature_table(vignettes, groups, folds, settings, partial(progress, "Features"))
        learner = Learner(table, targets, np.arange(len(cells)), prices, settings)
    committee = Committee(vignettes, targets, settings)
    if may_learn:
        learned_scores = committee.held_out_scores(folds, partial(progress, "Networks"))

    progress("Selection", 0)
    validation = Validation(table, learned_scores, targets, folds, prices, settings)
    sets = learner.group_sets if learner else []
    advance = partial(progress, "Selection")
    chosen, trials = choose(validation, sets, may_learn, prices, settings, advance)
    choice = chosen.choice

    network_count = _network_count(chosen, folds.max() + 1, prices, settings)
    networks = (
        committee.finish(network_count, partial(progress, "Final fit")) if choice.learned else []
    )
    head = learner.fit(choice.groups, choice.model) if learner and choice.groups else None
    card = {
        "model": _describe_model(chosen, network_count, settings),
        "trained_on": cells.sources,
        "pretrained_on": _pretrained_on(settings) if networks else (),
        "label_counts": np.bincount(targets).tolist(),
        "recalls": _recalls(chosen, len(cells.classes)),
        "balanced_accuracy": round(chosen.balanced_accuracy, 4),
        "validation": f"{folds.max() + 1}-fold cross-validation, {held_out} held out",
        "cost_us": round(prices.total_us(choice.groups, network_count, choice.model), 1),
        "seed": settings.seed,
        "notes": settings.notes,
    }
    bundle = export_bundle(
        TrainedModel(choice.groups, head, networks, chosen.weights),
        cells.vignettes,
        name=settings.name,
        classes=cells.classes,
        diameter_px=cells.diameter_px,
        label_step_px=cells.step_px,
        field_shares=shares,
        card=card,
    )
    importances = validation.importances(chosen, np.random.default_rng(settings.seed))
    budget_us = None if settings.groups or settings.paper_preset else settings.budget_us
    return Training(
        bundle, cells, validation.rows, chosen, trials, importances, budget_us, warnings
    )


def _folds(cells: LabelledCells, seed: int, warnings: list[str]) -> tuple[np.ndarray, str]:
    """The folds, and what they hold out: whole groups, unless that leaves nothing to score."""
    targets, classes = cells.targets, cells.classes
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise CellcueError(
            f"Training needs 2 to {MAX_CLASSES} classes, but the labels have {len(classes)}: "
            f"{', '.join(classes[:5])}{', ...' if classes[5:] else '.'}"
        )
    ungrouped = replace(cells, groups=[""] * len(cells))
    for attempt in (cells, ungrouped):
        folds = grouped_folds(targets, attempt.group_numbers, seed=seed)
        scored = set(targets[can_be_scored(targets, folds)].tolist())
        if len(scored) >= max(2, len(classes) / 2 if attempt is cells else 0):
            break
    else:
        raise CellcueError("Training needs two classes with two different cells each: label more.")
    if unscored := [name for index, name in enumerate(classes) if index not in scored]:
        warnings.append(
            f"The accuracy leaves out {', '.join(unscored)}, of which no cell could be held out."
        )
    if attempt is cells and any(cells.groups):
        return folds, "whole groups"
    warnings.append(
        f"The labels have {'too few' if any(cells.groups) else 'no'} groups, so single cells were "
        "held out. If they show the same cells or movies twice, the accuracy is flattered."
    )
    return folds, "single cells"


def _on_offer(
    settings: TrainingSettings, prices: Prices, channel_count: int
) -> tuple[list[str], bool]:
    """The table's groups that could be chosen, and whether the learned group could."""
    groups, learned = expand_groups(settings.groups or settings.candidates, channel_count)
    if settings.model != "auto" and not groups:
        raise CellcueError(
            "--model classifies the table's groups, and the learned group has a layer of its own: "
            "name a further group, or leave --model out."
        )
    if settings.groups:
        return groups, learned
    if settings.paper_preset:
        from cellcue_trainer.paper.preset import fast_groups

        return list(fast_groups(groups, prices.costs)), False
    model = "linear" if settings.model == "auto" else settings.model
    alone_us = {name: prices.total_us([name], 0, model) for name in groups}
    network_us = prices.total_us([], 1, model) if learned else np.inf
    least_us = min([*alone_us.values(), network_us if settings.model == "auto" else np.inf])
    if least_us > settings.budget_us:
        raise CellcueError(
            f"The budget is {settings.budget_us:.3g} us a cell, but the cheapest group with its "
            f"classifier costs {least_us:.3g} us: raise --budget-ms or lower --cells."
        )
    affordable = [name for name in groups if alone_us[name] <= settings.budget_us]
    return affordable, network_us <= settings.budget_us


def _network_count(
    chosen: Trial, fold_count: int, prices: Prices, settings: TrainingSettings
) -> int:
    """What is left of the budget goes to the other folds' networks, whose mean beats any one."""
    if not chosen.choice.learned:
        return 0
    spare_us = np.inf if settings.groups else settings.budget_us - chosen.cost_us
    return int(min(fold_count, settings.max_networks, 1 + spare_us / max(prices.network_us, 1e-9)))


def _describe_model(chosen: Trial, network_count: int, settings: TrainingSettings) -> str:
    hidden = " + ".join(map(str, settings.hidden_layers)) or "no"
    models = {
        "linear": "linear discriminant",
        "mlp": f"MLP with {hidden} hidden units",
        "forest": f"random forest of {FOREST_TREES} trees",
    }
    parts = [models[chosen.choice.model]] if chosen.choice.groups else []
    if network_count:
        parts.append(f"{network_count} small CNN{'s' if network_count > 1 else ''}")
    return " blended with ".join(parts)


def _pretrained_on(settings: TrainingSettings) -> tuple[str, ...]:
    if settings.start_from is None:
        return ()
    card = settings.start_from.manifest.card
    return tuple(dict.fromkeys([*card.trained_on, *card.pretrained_on]))


def _recalls(chosen: Trial, class_count: int) -> list[float | None]:
    right = chosen.probabilities.argmax(axis=1) == chosen.targets
    of_class = [right[chosen.targets == index] for index in range(class_count)]
    return [round(float(some.mean()), 4) if len(some) else None for some in of_class]
