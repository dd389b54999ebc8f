"""From a trained model to a bundle that is known to give the same answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cellcue.bundle import Bundle, Part, build_bundle
from cellcue.bundle.classifier import Classifier
from cellcue.bundle.classifier_entry import CascadeEntry, ClassifierEntry, GroupEntry, LearnedEntry
from cellcue.bundle.loading import bundle_bytes
from cellcue.bundle.upright import VIEW_PX, upright_views
from cellcue.errors import CellcueError
from cellcue.features import extract, find_groups
from cellcue.io.files import atomic_path
from cellcue.io.toml import check
from cellcue.vision.vignettes import normalise_vignettes
from cellcue_trainer.fitting.heads import DenseHead, Head
from cellcue_trainer.fitting.learned.graphs import networks_graph
from cellcue_trainer.fitting.learned.network import Network
from cellcue_trainer.fitting.onnx_graph import GraphWriter
from cellcue_trainer.fitting.temperature import blend
from cellcue_trainer.settings import LEARNED

_CHECKED_CELLS = 256
_EXPORT_TOLERANCE = 2e-3


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """`head` scores the table's `groups`, and the `networks` give the mean of their scores.

    Either may be missing. `weights` has one value for each that is there, in that order.
    """

    groups: tuple[str, ...]
    head: Head | None
    networks: Sequence[Network]
    weights: np.ndarray

    def probabilities(self, vignettes: np.ndarray) -> np.ndarray:
        """For raw vignettes, by the libraries that trained it."""
        normalised = normalise_vignettes(vignettes)
        scores = []
        if self.head:
            scores.append(self.head.scores(extract(normalised, self.groups).astype(np.float32)))
        if self.networks:
            views = upright_views(normalised)
            scores.append(np.mean([network.scores(views) for network in self.networks], axis=0))
        return blend(self.weights, scores)


def export_bundle(model: TrainedModel, vignettes: np.ndarray, name: str, **fields: Any) -> Bundle:
    """The bundle of `model`, checked on some raw `vignettes`. `fields` fill its manifest."""
    groups = [
        GroupEntry(name=placed.name, version=placed.group.version, size=placed.group.size)
        for placed in find_groups(model.groups)
    ]
    parts = [(model.head, sum(group.size for group in groups))] if model.head else []
    channel_count = 1 + max((channel for _, channel in find_groups(model.groups)), default=0)
    learned, learned_graphs = [], []
    if networks := model.networks:
        channel_count = vignettes.shape[1]
        weights = np.vstack([network.weights.head for network in networks]) / len(networks)
        biases = np.mean([network.weights.head_bias for network in networks], axis=0)
        parts.append((DenseHead([(weights, biases)]), len(weights)))
        # Costs files know groups by name, and several networks cost more than one.
        group = f"{LEARNED} x{len(networks)}" if networks[1:] else LEARNED
        groups.append(GroupEntry(name=group, version=1, size=len(weights)))
        learned.append(LearnedEntry(name=group, size=len(weights)))
        learned_graphs.append(networks_graph(networks, channel_count, VIEW_PX))
    fields |= {
        "channel_count": channel_count,
        "crop_px": vignettes.shape[-1],
        "groups": groups,
        "learned_groups": learned,
        "temperature": 1 / float(model.weights.sum()),
    }
    entry = check(ClassifierEntry, fields, "The new bundle")
    classifier = _classifier_graph(parts, model.weights / model.weights.sum(), entry)
    bundle = build_bundle(name, Classifier(entry, classifier, learned_graphs))
    sample = vignettes[:: len(vignettes) // _CHECKED_CELLS + 1]
    gap = np.abs(bundle.classify(sample) - model.probabilities(sample)).max()
    if not gap <= _EXPORT_TOLERANCE:
        raise CellcueError(
            f"The exported model's probabilities differ from the trained one's by {gap:.3g}, so "
            "nothing was written. Try another --model, and report this."
        )
    return bundle


def save_bundle(bundle: Bundle, path: Path | str) -> None:
    """Write `bundle` to `path`, whole or not at all."""
    with atomic_path(Path(path)) as scratch:
        scratch.write_bytes(bundle_bytes(bundle))


def with_cascade(bundle: Bundle, first_stage: Part[CascadeEntry]) -> Bundle:
    full = bundle.classifier
    entry = full.entry.model_copy(update={"cascade": first_stage.entry})
    return build_bundle(
        bundle.name, Classifier(entry, full.model, full.learned_models, first_stage)
    )


def _classifier_graph(
    parts: Sequence[tuple[Head, int]], shares: np.ndarray, entry: ClassifierEntry
) -> bytes:
    """Each head reads its own run of the features; their scores are added in these `shares`."""
    graph = GraphWriter([entry.feature_count])
    terms, start = [], 0
    for (head, size), share in zip(parts, shares, strict=True):
        bounds = (np.array([value]) for value in (start, start + size, 1))
        scores = head.add_to(graph, graph.add("Slice", graph.input, *bounds))
        terms.append(graph.add("Mul", scores, np.array(share)))
        start += size
    return graph.finish(graph.add("Sum", *terms), len(entry.classes))
