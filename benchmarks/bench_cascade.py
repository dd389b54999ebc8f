"""What the shipped classifier's cascade saves, and what it changes."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from benchmarks.bench_fates import real_movies
from benchmarks.figures import Figure, data_folder, median_seconds
from benchmarks.movies import DENSE
from benchmarks.multiply_adds import multiply_adds
from cellcue.bundle import load_bundle
from cellcue.bundle.classifier import Classifier
from cellcue.compute.pool import thread_limit
from cellcue.sim import Specimen
from cellcue.vision.diameter import estimate_diameter
from cellcue.vision.nuclei import Nuclei
from cellcue_trainer.data.folds import balanced_accuracy, grouped_folds
from cellcue_trainer.fitting.cascade import vignette_patches
from cellcue_trainer.label_sources import load_cells
from cellcue_trainer.settings import LEARNED, TrainingSettings
from cellcue_trainer.training import train

Field = tuple[np.ndarray, Nuclei]

SIMULATED_PHASES = ("prophase", "prometaphase", "metaphase", "anaphase", "apoptosis")
SMALL_BUDGET = TrainingSettings(budget_us=3.7, groups=(LEARNED,), max_networks=1, steps=500)
PAPER_FOREST = replace(SMALL_BUDGET, budget_us=50, groups=("paper",), model="forest")


def measure() -> Iterator[Figure]:
    classifier, movies = load_bundle().classifier, real_movies()
    hela = fields_of(movies["hela/02"].planes)
    yield from dense_frame(classifier, hela[DENSE.start : DENSE.stop])
    yield from agreement("hela/02", classifier, hela)
    yield from agreement("hacat", classifier, fields_of(movies["hacat"].planes))
    mix = dict.fromkeys(SIMULATED_PHASES, 0.1)
    specimen = Specimen(shape=(1600, 1600), nuclei=750, phase_mix=mix)
    yield from agreement("simulator", classifier, fields_of([specimen.frame(0).pixels]))
    yield from held_out("a CNN", SMALL_BUDGET)
    yield from held_out("the paper's forest", PAPER_FOREST)


def fields_of(movie: Iterable[np.ndarray]) -> list[Field]:
    planes, segmenter = list(movie), load_bundle().segmenter
    diameter_px = estimate_diameter(segmenter, planes[0])
    return [(plane[None], segmenter.find_nuclei(plane, diameter_px)) for plane in planes]


def with_cascade(classifier: Classifier, fields: list[Field]) -> np.ndarray:
    return np.concatenate(
        [classifier.classify_nuclei(p, n.image, n.x_px, n.y_px, n.diameter_px) for p, n in fields]
    )


def without_cascade(classifier: Classifier, fields: list[Field]) -> np.ndarray:
    return np.concatenate(
        [classifier.classify_at(p, n.x_px, n.y_px, n.diameter_px) for p, n in fields]
    )


def agreement(name: str, classifier: Classifier, fields: list[Field]) -> Iterator[Figure]:
    quick = with_cascade(classifier, fields).argmax(axis=1)
    full = without_cascade(classifier, fields).argmax(axis=1)
    yield Figure(f"{name}: same class with the cascade", np.mean(quick == full), at_least=0.99)
    for index in np.unique(full):
        same = quick[full == index] == index
        yield Figure(f"  of {len(same)} {classifier.classes[index]}", same.mean())


def dense_frame(classifier: Classifier, fields: list[Field]) -> Iterator[Figure]:
    def frame_ms(classify: Callable, threads: int) -> float:
        clock = time.thread_time if threads == 1 else time.perf_counter
        with thread_limit(threads):
            return (
                1e3 * median_seconds(lambda: classify(classifier, fields), 15, clock) / len(fields)
            )

    yield Figure("dense frame: classes on one core", frame_ms(with_cascade, 1), "ms", at_most=1.3)
    yield Figure("  on two cores", frame_ms(with_cascade, 2), "ms")
    yield Figure("  on one core, without the cascade", frame_ms(without_cascade, 1), "ms")
    # A cell that the first stage passes on gets the classifier's very values.
    doubtful = (with_cascade(classifier, fields) == without_cascade(classifier, fields)).all(axis=1)
    full = sum(map(multiply_adds, (classifier.model, *classifier.learned_models)))
    first = multiply_adds(classifier.first_stage.model)
    millions = len(doubtful) / len(fields) / 1e6
    yield Figure("dense frame: share passed on to the classifier", doubtful.mean())
    yield Figure("dense frame: multiply-adds", millions * (first + doubtful.mean() * full), "M")
    yield Figure("  without the cascade", millions * full, "M")


def held_out(name: str, settings: TrainingSettings) -> Iterator[Figure]:
    """A third of Mitocheck's movies, which neither stage has seen, classed as a live field's."""
    cells = load_cells([data_folder() / "vignettes/mitocheck/labels.csv"], diameter_px=25)
    is_held = grouped_folds(cells.targets, cells.group_numbers) == 1
    classifier = train(cells.take(np.flatnonzero(~is_held)), settings).bundle.classifier
    vignettes, targets = cells.vignettes[is_held], cells.targets[is_held]
    full = classifier.classify(vignettes, live=True).argmax(axis=1)
    probabilities, doubtful = classifier.glance(vignette_patches(vignettes, cells.diameter_px))
    quick = probabilities.argmax(axis=1)
    quick[doubtful] = full[doubtful]
    without = balanced_accuracy(targets, full)
    yield Figure(f"mitocheck, {name}: balanced accuracy, live", without)
    yield Figure("  with its cascade", balanced_accuracy(targets, quick), at_least=without - 0.005)
    yield Figure("  share of a field passed on", classifier.entry.cascade.doubtful_share)
