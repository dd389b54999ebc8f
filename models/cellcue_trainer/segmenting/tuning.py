"""Fine-tuning the shipped segmenter on a lab's own images and masks."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cellcue.bundle.loading import shipped_segmenter
from cellcue.bundle.part import Card
from cellcue.bundle.segmenter_entry import SegmenterEntry, SegmenterPart
from cellcue.core.wording import counted
from cellcue.scoring.counts import Counts
from cellcue.scoring.detection import match_masks
from cellcue.vision.diameter import estimate_diameter
from cellcue.vision.segment import Segmenter
from cellcue_trainer.fitting.learned.graphs import dense_graph, network_of
from cellcue_trainer.fitting.learned.network import Network
from cellcue_trainer.progress import Progress
from cellcue_trainer.segmenting.examples import make_example
from cellcue_trainer.segmenting.learning import LAYERS, describe, learn
from cellcue_trainer.segmenting.pairs import Pair, split
from cellcue_trainer.segmenting.patches import make_patches
from cellcue_trainer.segmenting.stock import gather

_RATE = 0.08
_EXAMPLE_SHARE = 0.75  # The rest are composed scenes, so that mitoses and crowds are not forgotten.
_STEPS_A_PATCH, _STEPS_A_VARIANT = 1.0, 60
_FINISHING_SHARE = 0.35
_MOST_SCORED = 40


@dataclass(frozen=True)
class Outcome:
    """What a segmenter made of one image, with no diameter given."""

    pair: Pair
    diameter_px: float | None
    masks: np.ndarray
    counts: Counts


@dataclass(frozen=True)
class Tuning:
    """`before` and `after` are on the held-out images, before the segmenter learnt those too."""

    segmenter: SegmenterPart
    before: list[Outcome]
    after: list[Outcome]
    validation: str


def try_on(segmenter: Segmenter, pair: Pair) -> Outcome:
    diameter_px = estimate_diameter(segmenter, pair.plane)
    masks = np.zeros_like(pair.labels)
    if diameter_px:
        masks = segmenter.find_nuclei(pair.plane, diameter_px).masks()
    return Outcome(pair, diameter_px, masks, match_masks(pair.labels, masks))


def total(outcomes: Sequence[Outcome]) -> Counts:
    return sum((outcome.counts for outcome in outcomes), Counts())


def fine_tune(
    pairs: Sequence[Pair], source: str, steps: int, seed: int, progress: Progress
) -> Tuning:
    random = np.random.default_rng(seed)
    learnt, held_out = split(pairs, random)
    scored, shipped = held_out[:_MOST_SCORED], shipped_segmenter()

    def stage(
        name: str, network: Network, some: Sequence[Pair], count: int, rate: float
    ) -> Network:
        examples = [make_example(pair.plane, pair.labels) for pair in some]
        stock = gather({"own": examples}, _EXAMPLE_SHARE, max(count // _STEPS_A_VARIANT, 6), random)
        advance = functools.partial(progress, name)
        patches = make_patches(
            stock, max(int(count / _STEPS_A_PATCH), 1), random, lambda share: advance(share / 4)
        )
        return learn(network, patches, count, rate, random, lambda share: advance(share * 3 / 4))

    network = stage(
        "Learning", network_of(shipped.model, LAYERS, "the shipped segmenter"), learnt, steps, _RATE
    )
    trial = SegmenterPart(SegmenterEntry(), dense_graph(network))
    before, after = ([try_on(segmenter, pair) for pair in scored] for segmenter in (shipped, trial))
    finishing = max(int(_FINISHING_SHARE * steps), 1)
    network = stage("Learning the held-out images too", network, pairs, finishing, _RATE / 2)

    nuclei = sum(int(pair.labels.max()) for pair in scored)
    images = counted(len(scored), "held-out image")
    validation = f"{nuclei:,} nuclei in {images}, matched at an IoU above 0.5"
    card = Card(
        model=describe(network),
        trained_on=(f"{source} ({len(pairs)} images)", "synthetic scenes"),
        pretrained_on=shipped.entry.card.trained_on,
        figures={"F1": round(total(after).f1, 4), "F1 before tuning": round(total(before).f1, 4)},
        validation=validation,
        seed=seed,
    )
    return Tuning(
        SegmenterPart(SegmenterEntry(card=card), dense_graph(network)), before, after, validation
    )
