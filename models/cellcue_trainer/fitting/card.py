"""What a new bundle's model card says."""

from typing import Any

import numpy as np

from cellcue_trainer.data.cells import LabelledCells
from cellcue_trainer.fitting.heads import FOREST_TREES
from cellcue_trainer.fitting.prices import Prices
from cellcue_trainer.fitting.validation import ModelTrial
from cellcue_trainer.settings import TrainingSettings


def card_fields(
    cells: LabelledCells,
    chosen: ModelTrial,
    network_count: int,
    validation: str,
    prices: Prices,
    settings: TrainingSettings,
) -> dict[str, Any]:
    choice = chosen.choice
    return {
        "model": _describe_model(chosen, network_count, settings),
        "trained_on": cells.sources,
        "pretrained_on": _pretrained_on(settings) if network_count else (),
        "label_counts": np.bincount(cells.targets).tolist(),
        "recalls": _recalls(chosen, len(cells.classes)),
        "balanced_accuracy": round(chosen.balanced_accuracy, 4),
        "validation": validation,
        "cost_us": round(prices.total_us(choice.groups, network_count, choice.model), 1),
        "seed": settings.seed,
        "notes": settings.notes,
    }


def _describe_model(chosen: ModelTrial, network_count: int, settings: TrainingSettings) -> str:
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
    card = settings.start_from.classifier.entry.card
    return tuple(dict.fromkeys([*card.trained_on, *card.pretrained_on]))


def _recalls(chosen: ModelTrial, class_count: int) -> list[float | None]:
    right = chosen.probabilities.argmax(axis=1) == chosen.targets
    of_class = [right[chosen.targets == index] for index in range(class_count)]
    return [round(float(some.mean()), 4) if len(some) else None for some in of_class]
