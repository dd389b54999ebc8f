"""Training the shipped anaphase network."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cellcue.bundle import Part
from cellcue.bundle.detector_entry import DetectorEntry
from cellcue.bundle.part import Card
from cellcue.events.detector import ANAPHASE_ONSET
from cellcue.events.patches import OUTPUT_COUNT, PATCH_PX, PLANE_COUNT
from cellcue_trainer.events.camera import Camera
from cellcue_trainer.events.loss import event_loss
from cellcue_trainer.events.scenes import Answers, random_scenes
from cellcue_trainer.events.shapes import Shapes
from cellcue_trainer.fitting.learned.graphs import dense_graph
from cellcue_trainer.fitting.learned.network import Layer, Network, fit_network, new_network
from cellcue_trainer.progress import Progress

# 40 px -> 20 -> 10 -> 10 -> 5 -> 5 -> 1.
LAYERS = (
    Layer(4, 2, 1, 16),
    Layer(3, 2, 1, 32),
    Layer(3, 1, 1, 32, joins=1),
    Layer(3, 2, 1, 48),
    Layer(3, 1, 1, 48, joins=3),
    Layer(5, 1, 0, 96),
    Layer(1, 1, 0, 96),
)
_BATCH_SIZE = 64
_BATCHES_A_DRAW = 48
_RATE = 0.22


def synthetic_batches(
    shapes: Shapes, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, Answers]]:
    """Endless (patches, answers). Drawing costs as much as learning, so each serves thrice."""
    camera = Camera(shapes, random)
    while True:
        cultures, poses, answers = random_scenes(_BATCHES_A_DRAW * _BATCH_SIZE, shapes, random)
        batches = [
            (camera.record(cultures[rows], poses[rows]), Answers(*(a[rows] for a in answers)))
            for rows in np.arange(len(poses)).reshape(-1, _BATCH_SIZE)
        ]
        yield from batches
        # Places are complex, and the sisters' axis is stored with twice its angle.
        for turns in (1, 2):
            rotation = np.array([(-1j) ** turns, (-1) ** turns], np.complex64)
            for patches, (happened, geometry) in batches:
                turned = geometry.view(np.complex64) * rotation
                yield np.rot90(patches, turns, (2, 3)), Answers(happened, turned.view(np.float32))


def train_anaphase_network(
    mitocheck: Path | None, steps: int, seed: int, progress: Progress
) -> Network:
    random = np.random.default_rng(seed)

    def batches() -> Iterator[tuple[np.ndarray, Answers]]:
        for batch in synthetic_batches(Shapes(random, mitocheck), random):
            progress("Training", 1 / steps)
            yield batch

    network = new_network(PLANE_COUNT, OUTPUT_COUNT, random, LAYERS)
    return fit_network(network, batches(), steps, _RATE, event_loss)


def anaphase_part(network: Network, steps: int, seed: int) -> Part[DetectorEntry]:
    weight_count = sum(kernel.size for kernel in network.weights.kernels)
    card = Card(
        model=f"a convolutional network of {weight_count:,} weights on three frames",
        trained_on=(f"{steps * _BATCH_SIZE:,} views of synthetic scenes",),
        seed=seed,
        notes=(
            "Some of the scenes' chromatin has the texture of crops from the Mitocheck screen: "
            "Neumann et al., Nature 464:721 (2010).",
            "The images are CC0 (IDR idr0013). The labels, by B. Neumann and T. Walter, state no "
            "licence.",
        ),
    )
    return Part(DetectorEntry(event=ANAPHASE_ONSET, card=card), dense_graph(network, PATCH_PX))
