"""Rebuilding the shipped segmenter: `python -m cellcue_trainer.segmenting.recipe DATA OUT`.

A first network learns without some kinds of image, which then tell how it does on unseen ones.
The shipped network goes on from it, with all kinds.
"""

import functools
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import numpy as np
import typer

from cellcue.bundle import build_bundle
from cellcue.bundle.part import Card
from cellcue.bundle.segmenter_entry import SegmenterEntry, SegmenterPart
from cellcue.io.outputs import BUNDLE_START, check_output_file
from cellcue_trainer.export import save_bundle
from cellcue_trainer.fitting.learned.graphs import dense_graph
from cellcue_trainer.fitting.learned.network import Network
from cellcue_trainer.progress import Progress, stage_progress
from cellcue_trainer.segmenting.examples import make_example
from cellcue_trainer.segmenting.learning import describe, learn, untrained_network
from cellcue_trainer.segmenting.pairs import Pair
from cellcue_trainer.segmenting.patches import make_patches
from cellcue_trainer.segmenting.public import HELD_OUT, mitocheck_cast, public_images
from cellcue_trainer.segmenting.stock import gather
from cellcue_trainer.segmenting.tuning import total, try_on

SEED = 0
# The kinds left out, the number of patches, the steps and the rate.
FIRST_STAGE, SECOND_STAGE = (HELD_OUT, 14_000, 10_000, 0.4), ((), 12_000, 12_000, 0.25)
_EXAMPLE_SHARE, _VARIETY = 0.55, 200
_SOURCES = ("BBBC038 (dsb2018)", "BBBC039", "Mitocheck", "synthetic scenes")
_NOTES = (
    "BBBC038: Caicedo et al., Nat Methods 16:1247 (2019). BBBC039: Caicedo et al., Cytometry A "
    "95:952 (2019). Both are CC0.",
    "Mitocheck: Neumann et al., Nature 464:721 (2010). The images are CC0 (IDR idr0013). The "
    "labels, by B. Neumann and T. Walter, state no licence.",
)


def train_stage(
    network: Network,
    data: Path,
    progress: Progress,
    left_out: Collection[str],
    patch_count: int,
    steps: int,
    rate: float,
) -> Network:
    random, kinds = np.random.default_rng([SEED, steps]), defaultdict(list)
    for kind, plane, labels in public_images(data):
        if kind not in left_out:
            kinds[kind].append(make_example(plane, labels))
    stock = gather(kinds, _EXAMPLE_SHARE, _VARIETY, random, mitocheck_cast(data, random))
    name = f"{len(kinds)} kinds of image"
    patches = make_patches(
        stock, patch_count, random, functools.partial(progress, f"Drawing {name}")
    )
    return learn(
        network, patches, steps, rate, random, functools.partial(progress, f"Learning {name}")
    )


def held_out_card(network: Network, data: Path) -> Card:
    segmenter, outcomes = SegmenterPart(SegmenterEntry(), dense_graph(network)), defaultdict(list)
    for kind, plane, labels in public_images(data):
        if kind in HELD_OUT:
            outcomes[kind.partition("-")[0]].append(try_on(segmenter, Pair(kind, plane, labels)))
    return Card(
        model=describe(network),
        trained_on=_SOURCES,
        figures={f"F1 on {name}": round(total(some).f1, 3) for name, some in outcomes.items()},
        validation="images that the first stage of training had not seen, at an IoU above 0.5",
        seed=SEED,
        notes=_NOTES,
    )


def save(network: Network, card: Card, path: Path) -> None:
    segmenter = SegmenterPart(SegmenterEntry(card=card), dense_graph(network))
    save_bundle(build_bundle(path.stem, segmenter=segmenter), path)


def rebuild(data: Path, out: Path) -> None:
    """Write nuclei-held-out.cue and nuclei.cue to the folder OUT, from the public DATA."""
    first_path, path = out / "nuclei-held-out.cue", out / "nuclei.cue"
    for file in (first_path, path):
        check_output_file(file, BUNDLE_START)
    with stage_progress() as progress:
        first = train_stage(
            untrained_network(np.random.default_rng(SEED)), data, progress, *FIRST_STAGE
        )
        card = held_out_card(first, data)
        save(first, card, first_path)
        save(train_stage(first, data, progress, *SECOND_STAGE), card, path)


if __name__ == "__main__":
    typer.run(rebuild)
