"""How few labels active learning needs, on real data. Takes about three minutes.

The strategy's constants were chosen on other splits of Mitocheck, with seeds from 100.
"""

import functools
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.figures import Figure, data_folder
from benchmarks.paper_method import paper_features, paper_forest
from cellcue.scoring.ctc import ChallengeTruth
from cellcue.scoring.detection import label_centres
from cellcue_trainer.data.folds import balanced_accuracy
from cellcue_trainer.label_sources import load_cells
from cellcue_trainer.labelling.active import progress
from cellcue_trainer.labelling.active.learner import fit_discriminant, predict
from cellcue_trainer.labelling.active.loop import label_actively, label_points
from cellcue_trainer.labelling.active.search import more_like
from cellcue_trainer.labelling.active.space import fit_space
from cellcue_trainer.labelling.opening import open_pool
from cellcue_trainer.labelling.pool import Pool
from cellcue_trainer.labelling.records import Place
from cellcue_trainer.research.study.command import in_fixed_order, load_set
from cellcue_trainer.research.study.labelling_run import LabelledSet, run_trial
from cellcue_trainer.research.study.protocol import LabellingRun, Protocol
from cellcue_trainer.research.study.split import hold_out

REPEATS = 30
# The first comparison is close: over 30 splits its sign is a matter of luck.
MANY_REPEATS = 100
FEW_REPEATS = 10


def measure() -> Iterator[Figure]:
    sets = data_folder() / "vignettes"
    mitocheck = load_set(sets / "mitocheck")
    random_300 = _accuracies(mitocheck, "passive", 300, MANY_REPEATS)[300]
    active = _accuracies(mitocheck, "default", 100, MANY_REPEATS)
    paper_300, weighted_300 = _paper_method_at_300(sets / "mitocheck", mitocheck.groups)
    yield Figure("mitocheck: 300 random labels", random_300.mean())
    yield Figure("mitocheck: 100 labels by default", active[100].mean(), at_least=random_300.mean())
    lead = active[100] - random_300
    yield Figure("  standard error of the difference", lead.std(ddof=1) / np.sqrt(MANY_REPEATS))
    yield Figure("mitocheck: the paper's method, 300 random labels", paper_300)
    yield Figure("  with the forest's classes weighted equally", weighted_300)
    best_300 = max(paper_300, weighted_300)
    yield Figure("mitocheck: 50 labels by default", active[50][:REPEATS].mean(), at_least=best_300)
    for name in ("cellcognition", "roboscope-zeiss"):
        cells = load_set(sets / name)
        yield Figure(f"{name}: 300 random labels", _accuracies(cells, "passive", 300)[300].mean())
        for count, scores in _accuracies(cells, "default", 100).items():
            yield Figure(f"{name}: {count} labels by default", scores.mean())
    yield from _plateau_sign(mitocheck)
    yield from _newborn_daughters(data_folder() / "movies/hela")


def _accuracies(
    cells: LabelledSet, strategy: str, labels: int, repeats: int = REPEATS
) -> dict[int, np.ndarray]:
    """For every 50 labels, the balanced accuracy of each repeat."""
    protocol = Protocol(max_labels=labels, score_every=50)
    trials = (LabellingRun(strategy, "default", 3, repeat) for repeat in range(repeats))
    points = [point for trial in trials for point in run_trial(cells, protocol, trial)]
    return {
        count: np.array([point.balanced_accuracy for point in points if point.labels == count])
        for count in range(50, labels + 1, 50)
    }


def _paper_method_at_300(folder: Path, groups: np.ndarray) -> np.ndarray:
    """The balanced accuracy of the plain forest, and of one with balanced class weights."""
    cells = in_fixed_order(load_cells([folder]))
    features, labels = paper_features(list(cells.vignettes[:, 0])), cells.targets
    scores = []
    for seed in range(REPEATS):
        is_held = hold_out(labels, groups, seed)
        chosen = np.random.default_rng(seed).permutation(np.flatnonzero(~is_held))[:300]
        for weights in (None, "balanced"):
            forest = paper_forest(seed).set_params(class_weight=weights)
            forest.fit(features[chosen], labels[chosen])
            scores.append(balanced_accuracy(labels[is_held], forest.predict(features[is_held])))
    return np.reshape(scores, (REPEATS, 2)).mean(axis=0)


def _plateau_sign(cells: LabelledSet) -> Iterator[Figure]:
    """When the page first says that labels have stopped helping, and what going on would gain."""
    stops, gains = [], []
    for seed in range(FEW_REPEATS):
        is_held = hold_out(cells.labels, cells.groups, seed)
        features, answers = cells.features[~is_held], cells.labels[~is_held]
        space = fit_space(features)
        pool, held = space.embed(features), space.embed(cells.features[is_held])
        asked = label_actively(features, answers.__getitem__, 300, seed)
        curve = []
        for count in progress.checkpoint_counts(len(asked)):
            rows = asked[:count]
            groups = cells.groups[~is_held][rows]
            curve.append(progress.checkpoint(pool[rows], answers[rows], groups, pool))
            if progress.has_settled(curve):
                break
        at_sign, at_end = (
            balanced_accuracy(
                cells.labels[is_held], predict(fit_discriminant(pool[r], answers[r], pool), held)
            )
            for r in (rows, asked)
        )
        stops.append(len(rows))
        gains.append(at_end - at_sign)
    yield Figure("mitocheck: labels when the plateau sign shows, median", float(np.median(stops)))
    yield Figure("  accuracy gained from there to 300 labels, mean", float(np.mean(gains)))


def _newborn_daughters(folder: Path) -> Iterator[Figure]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_pool(Path(scratch) / "hela.labels", [folder / "02"]) as (_, pool),
    ):
        is_newborn = _mark_newborn(pool, ChallengeTruth(folder / "02_GT"))
    yield Figure("hela/02: newborn daughters among the cells found", 100 * is_newborn.mean(), "%")
    for per_cycle, how in ((3, "each one answered"), (100, "none answered")):
        found = []
        for seed in range(FEW_REPEATS):
            given = np.random.default_rng(seed).choice(np.flatnonzero(is_newborn), 3, replace=False)
            strategy = functools.partial(more_like, 1)
            asked = label_points(
                pool.points, is_newborn.__getitem__, 103, seed, strategy, given, per_cycle
            )
            found.append(is_newborn[asked[3:]].sum())
        name = f"hela/02: daughters in 100 cells like three, {how}"
        yield Figure(f"{name}, mean", float(np.mean(found)), at_least=50)
        yield Figure(f"{name}, worst", float(np.min(found)))


def _mark_newborn(pool: Pool, truth: ChallengeTruth) -> np.ndarray:
    """1 for the cell at each daughter's first marker."""
    child_counts = Counter(track.parent for track in truth.tracks if track.parent)
    births = {(t.first_seq, t.label) for t in truth.tracks if child_counts[t.parent] > 1}
    is_newborn = np.zeros(len(pool), int)
    for image in pool.images:
        for label, xy_px in zip(*label_centres(truth.markers(image.name.seq)), strict=True):
            if (image.name.seq, label) in births:
                row = pool.row_near(Place(image.digest, *xy_px))
                is_newborn[[] if row is None else row] = 1
    return is_newborn
