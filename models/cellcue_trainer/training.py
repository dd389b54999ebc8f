"""From labelled cells to the best bundle that fits the budget, and an honest account of it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cellcue.bundle import Bundle
from cellcue.bundle.classifier_entry import MAX_CLASSES
from cellcue.errors import CellcueError
from cellcue.vision.vignettes import normalise_vignettes
from cellcue_trainer.data.cells import LabelledCells, label_warnings
from cellcue_trainer.data.folds import can_be_scored, grouped_folds
from cellcue_trainer.export import TrainedModel, export_bundle
from cellcue_trainer.fitting.card import card_fields
from cellcue_trainer.fitting.cell_features import feature_table
from cellcue_trainer.fitting.learned.committee import Committee
from cellcue_trainer.fitting.learner import fit_learners
from cellcue_trainer.fitting.prices import Prices
from cellcue_trainer.fitting.roles import class_roles
from cellcue_trainer.fitting.selection import choose, network_count, on_offer
from cellcue_trainer.fitting.temperature import field_shares
from cellcue_trainer.fitting.validation import ModelTrial, Validation
from cellcue_trainer.progress import Progress
from cellcue_trainer.settings import TrainingSettings


@dataclass(frozen=True, eq=False)
class Training:
    """`chosen` is one of the `trials`, all of which were scored on `scored_rows` of `cells`.

    `budget_us` is None if the groups were not chosen under one.
    """

    bundle: Bundle
    cells: LabelledCells
    scored_rows: np.ndarray
    chosen: ModelTrial
    trials: list[ModelTrial]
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
        settings = replace(settings, model="forest")
    warnings = label_warnings(cells)
    folds, method = _folds(cells, settings.seed, warnings)
    shares = field_shares(cells.classes, settings)
    roles = class_roles(cells.classes, settings.roles)
    vignettes, targets = normalise_vignettes(cells.vignettes), cells.targets
    prices = Prices(settings.costs, vignettes.shape[-1], vignettes.shape[1])
    groups, may_learn = on_offer(settings, prices, vignettes.shape[1])

    committee, learned_scores = Committee(vignettes, targets, settings), np.empty((len(cells), 0))
    if may_learn:
        learned_scores = committee.held_out_scores(folds, partial(progress, "Networks"))
    learners = []
    if groups:
        table = feature_table(vignettes, groups, folds, settings, partial(progress, "Features"))
        progress("Selection", 0)
        learners = fit_learners(table, targets, folds, prices, settings)

    validation = Validation(learners[:-1], learned_scores, targets, folds, prices, settings)
    group_sets = learners[-1].group_sets if learners else []
    chosen, trials = choose(validation, group_sets, may_learn, prices, settings)
    progress("Selection", 1)

    choice, count = chosen.choice, network_count(chosen, folds.max() + 1, prices, settings)
    model = TrainedModel(
        choice.groups,
        learners[-1].head(choice.groups, choice.model) if choice.groups else None,
        committee.finish(count, partial(progress, "Final fit")) if count else [],
        chosen.weights,
    )
    bundle = export_bundle(
        model,
        cells.vignettes,
        name=settings.name,
        classes=cells.classes,
        diameter_px=cells.diameter_px,
        label_step_px=cells.step_px,
        field_shares=shares,
        roles=roles,
        card=card_fields(cells, chosen, count, method, prices, settings),
    )
    budget_us = None if settings.groups or settings.paper_preset else settings.budget_us
    importances = validation.importances(chosen)
    return Training(
        bundle, cells, validation.rows, chosen, trials, importances, budget_us, warnings
    )


def _folds(cells: LabelledCells, seed: int, warnings: list[str]) -> tuple[np.ndarray, str]:
    """The folds and their description: whole groups, unless too few classes can then be scored."""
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
    method = f"{folds.max() + 1}-fold cross-validation"
    if attempt is cells and any(cells.groups):
        return folds, f"{method}, whole groups held out"
    warnings.append(
        f"The labels have {'too few' if any(cells.groups) else 'no'} groups, so single cells were "
        "held out. If they show the same cells or movies twice, the accuracy is flattered."
    )
    return folds, f"{method}, single cells held out"
