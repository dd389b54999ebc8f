"""From labelled cells to the best bundle that fits the budget, and an honest account of it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cellcue.bundle import Bundle, Part
from cellcue.bundle.classifier_entry import MAX_CLASSES
from cellcue.errors import CellcueError
from cellcue.vision.vignettes import normalise_vignettes
from cellcue_trainer.data.cells import LabelledCells, label_warnings
from cellcue_trainer.data.folds import can_be_scored, grouped_folds
from cellcue_trainer.export import TrainedModel, export_bundle, with_cascade
from cellcue_trainer.fitting.card import card_fields
from cellcue_trainer.fitting.cascade import fit_cascade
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

_LEAST_COMMON_SHARE = 0.6
# Of a field: common cells that a cascade's first stage is expected to pass on with the rare ones.
_DOUBTFUL_COMMON_SHARE = 0.15
_BUDGET_TOLERANCE = 1.05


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
    extra: LabelledCells | None = None,
) -> Training:
    """Train a classifier. The same cells and settings give the same bundle.

    Args:
        cells: From `load_cells`.
        settings: The name, budget and choices; the defaults need no tuning.
        progress: Hears of each stage, and of the share of it that was just done.
        extra: Further cells of the same classes, such as simulated ones. Only the networks and
            the cascade learn from them, and they are not scored.
    """
    if settings.paper_preset:
        settings = replace(settings, model="forest")
    warnings = label_warnings(cells)
    folds, method = _folds(cells, settings.seed, warnings)
    shares = field_shares(cells.classes, settings)
    roles = class_roles(cells.classes, settings.roles)
    vignettes, targets = normalise_vignettes(cells.vignettes), cells.targets
    prices = Prices(settings.costs, vignettes.shape[-1], vignettes.shape[1])
    budget_us = settings.budget_us
    if may_cascade := settings.cascade and max(shares) >= _LEAST_COMMON_SHARE:
        expected_share = min(1 - max(shares) + _DOUBTFUL_COMMON_SHARE, 1)
        dearest_us = (budget_us - prices.first_stage_us) / expected_share
        settings = replace(settings, budget_us=max(budget_us, dearest_us))
    groups, may_learn = on_offer(settings, prices, vignettes.shape[1])

    every = _with_extra(cells, vignettes, extra)
    committee, learned_scores = Committee(*every, shares, settings), np.empty((len(cells), 0))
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
    sources = cells.sources + (extra.sources if extra else ())
    bundle = export_bundle(
        model,
        cells.vignettes,
        name=settings.name,
        classes=cells.classes,
        diameter_px=cells.diameter_px,
        label_step_px=cells.step_px,
        field_shares=shares,
        roles=roles,
        card=card_fields(replace(cells, sources=sources), chosen, count, method, prices, settings),
    )
    cost_us = prices.total_us(choice.groups, count, choice.model)
    if may_cascade and cost_us > budget_us:
        held_out = np.pad(folds == 0, (0, len(extra) if extra else 0))
        affordable_share = (budget_us - prices.first_stage_us) / cost_us
        entry, graph = fit_cascade(
            bundle.classifier,
            *every,
            held_out,
            affordable_share,
            settings.seed,
            partial(progress, "Cascade"),
        )
        mean_us = prices.first_stage_us + entry.doubtful_share * cost_us
        if mean_us < cost_us:
            bundle = with_cascade(bundle, Part(entry, graph))
        if mean_us > _BUDGET_TOLERANCE * budget_us:
            warnings.append(
                f"The mean cell of a field will take about {min(mean_us, cost_us):.3g} us, not "
                f"{budget_us:.3g}: a cascade that settled more cells would miss rare ones."
            )
    limit_us = None if settings.groups or settings.paper_preset else budget_us
    importances = validation.importances(chosen)
    return Training(bundle, cells, validation.rows, chosen, trials, importances, limit_us, warnings)


def _with_extra(
    cells: LabelledCells, vignettes: np.ndarray, extra: LabelledCells | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The normalised vignettes and the targets of all cells, and which are extra."""
    targets = cells.targets
    if extra:
        vignettes = np.concatenate([vignettes, normalise_vignettes(extra.vignettes)])
        targets = np.append(targets, [cells.classes.index(label) for label in extra.labels])
    return vignettes, targets, np.arange(len(targets)) >= len(cells)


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
