"""The segmenter: accuracy with no diameter given, the diameter itself, empty fields, and speed.

"Unseen" figures are those of `nuclei-held-out.cue`, the first stage of the shipped training, on the
kinds of image that it left out. The shipped weights have seen all of `dsb2018` and `bbbc039`.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import tifffile
from skimage.segmentation import watershed

from benchmarks.figures import Figure, data_folder, median_seconds
from benchmarks.movies import DENSE, HELA_INTERVAL_S, planes_of
from benchmarks.multiply_adds import multiply_adds
from cellcue.bundle import load_bundle
from cellcue.core.frame import Frame
from cellcue.replay import replay
from cellcue.scoring.counts import Counts
from cellcue.scoring.ctc import ChallengeTruth
from cellcue.scoring.detection import label_centres, match_markers, match_masks
from cellcue.scoring.events import match_events
from cellcue.sim import Specimen
from cellcue.vision.diameter import estimate_diameter
from cellcue.vision.scale import AutoDiameter
from cellcue.vision.segment import Segmenter
from cellcue_trainer.segmenting.public import HELD_OUT, public_images

HELA_DIAMETER_PX = 25
HACAT_DIAMETER_PX = 35
EMBRYO_FRAMES, EMBRYO_TOP_PX, EMBRYO_THIRD_WAVE = range(50, 67), 100, 70


def labelled_fields(segmenter: Segmenter, unseen: bool) -> Iterator[Figure]:
    counts, is_near = defaultdict(Counts), []
    for kind, plane, labels in public_images(data_folder()):
        if kind in HELD_OUT or not unseen:
            auto, source = AutoDiameter(), kind.partition("-")[0]
            masks = auto.find_nuclei(segmenter, Frame("", 0, 0.0, plane)).masks()
            counts[source] += match_masks(labels, masks)
            areas_px = np.unique(labels[labels > 0], return_counts=True)[1]
            true_px = 2 * math.sqrt(np.median(areas_px) / math.pi)
            is_near += [abs((auto.diameter_px or 0) / true_px - 1) <= 0.25] * (source == "dsb2018")
    how = "unseen" if unseen else "seen in training"
    yield Figure(f"dsb2018, {how}: F1", counts["dsb2018"].f1, at_least=0.83)
    yield Figure(f"bbbc039, {how}: F1", counts["bbbc039"].f1, at_least=0.93)
    yield Figure(
        f"dsb2018, {how}: diameter within 25%", np.mean(is_near), at_least=None if unseen else 0.97
    )


def through_movie(segmenter: Segmenter, planes):
    auto = AutoDiameter()
    return (auto.find_nuclei(segmenter, Frame("", seq, seq, p)) for seq, p in enumerate(planes))


def hela(segmenter: Segmenter, planes: list[np.ndarray]) -> Iterator[Figure]:
    folder = data_folder() / "movies/hela/02_GT"
    truth, children = ChallengeTruth(folder), defaultdict(list)
    for track, first, _, parent in np.loadtxt(folder / "TRA/man_track.txt", int):
        children[first, parent].append(track)
    counts, found, apart = Counts(), [], []
    for seq, nuclei in enumerate(through_movie(segmenter, planes)):
        markers, masks = truth.markers(seq), nuclei.masks()
        counts += match_markers(markers, masks)
        tracks, centres_px = label_centres(markers)
        objects = masks[tuple(np.rint(centres_px).astype(int).T[::-1])]
        for (first, parent), sisters in children.items():
            if first == seq and parent and len(sisters) == 2:
                one, other = objects[np.isin(tracks, sisters)]
                found.append(one > 0 and other > 0)
                apart.append(found[-1] and one != other)
    yield Figure("hela/02: detection F1", counts.f1, at_least=0.977)
    yield Figure(
        "hela/02: both daughters found in their first frame", np.mean(found), at_least=0.99
    )
    yield Figure("hela/02: and as two objects", np.mean(apart), at_least=0.99)
    yield Figure("hela/02: diameter", nuclei.diameter_px, "px", at_least=23.5, at_most=26.5)
    blurred = [cv2.GaussianBlur(planes[0], (0, 0), 7), *planes[1:6]]
    wrong = [
        abs(n.diameter_px / HELA_DIAMETER_PX - 1) > 0.15 for n in through_movie(segmenter, blurred)
    ]
    yield Figure("hela/02 after a blurred first frame: frames off scale", sum(wrong[1:]), at_most=2)


def given_masks(segmenter: Segmenter, planes: list[np.ndarray]) -> Iterator[Figure]:
    """The movie has no full masks, so its true markers are grown over the segmenter's nuclei."""
    truth = ChallengeTruth(data_folder() / "movies/hela/02_GT")
    labels = []
    for seq, plane in enumerate(planes):
        markers, lit = truth.markers(seq), segmenter.find_nuclei(plane, HELA_DIAMETER_PX).masks()
        labels.append(watershed(np.zeros(lit.shape), markers, mask=(lit > 0) | (markers > 0)))

    def event_f1(segmentation: np.ndarray | None) -> float:
        results = list(replay(planes, interval_s=HELA_INTERVAL_S, segmentation=segmentation))
        triggers = [trigger for result in results for trigger in result.triggers]
        divisions = truth.divisions(results[0].position)
        return match_events(divisions, triggers, planes[0].shape).counts.f1

    own = event_f1(None)
    yield Figure("hela/02: event F1", own)
    yield Figure("hela/02 with masks given: event F1", event_f1(np.stack(labels)), at_least=own)


def other_movies(segmenter: Segmenter) -> Iterator[Figure]:
    movies = data_folder() / "movies"
    first, _, _, y_px = np.loadtxt(movies / "embryo/mothers.csv", delimiter=",", skiprows=1).T
    mothers = np.sum((first == EMBRYO_THIRD_WAVE) & (y_px >= EMBRYO_TOP_PX))
    frames = through_movie(segmenter, tifffile.imread(movies / "embryo/embryo.tif"))
    shares = np.array([np.sum(n.y_px >= EMBRYO_TOP_PX) / mothers for n in frames])[EMBRYO_FRAMES]
    yield Figure("embryo, frames 50-66: fewest nuclei a mother", shares.min(), at_least=0.85)
    yield Figure("embryo, frames 50-66: most nuclei a mother", shares.max(), at_most=1.15)
    colony = tifffile.imread(movies / "hacat/hacat.ome.tif", key=0)
    error = abs((estimate_diameter(segmenter, colony) or 0) / HACAT_DIAMETER_PX - 1)
    yield Figure("hacat: error of the diameter from frame 0", error, at_most=0.25)
    random, shape = np.random.default_rng(1), (700, 1100)
    empty = (
        random.poisson(0.3, shape).astype(np.uint8),
        random.normal(100, 9, shape),
        random.poisson(500 + cv2.GaussianBlur(random.normal(0, 6000, shape), (0, 0), 30)),
    )
    count = sum(len(next(through_movie(segmenter, [plane]))) for plane in empty)
    yield Figure("dark noise, read noise and haze: nuclei", count, at_most=0)


def speed(planes: list[np.ndarray]) -> Iterator[Figure]:
    segmenter, dense = load_bundle().segmenter, [planes[seq] for seq in DENSE]

    def time_ms(some: list[np.ndarray], threads: int) -> float:
        def find() -> None:
            for plane in some:
                segmenter.find_nuclei(plane, HELA_DIAMETER_PX, threads)

        return 1000 * median_seconds(find, 9) / len(some)

    yield Figure("a dense frame, one core", time_ms(dense, 1), "ms", at_most=3.5)
    yield Figure("a dense frame, two cores", time_ms(dense, 2), "ms")
    yield Figure(
        "a dense frame: multiply-adds",
        multiply_adds(segmenter.model, (1, 1, 352, 552)) / 1e6,
        "million",
    )
    yield Figure(
        "256 x 256 px, one core", time_ms([p[200:456, 300:556].copy() for p in dense], 1), "ms"
    )
    lone = np.tile(Specimen(nuclei=0).render(0.0), (8, 8))
    lone[1024:1536, 2048:2560] = Specimen(nuclei=1).render(0.0)
    yield Figure("4096 x 4096 px with one nucleus, one core", time_ms([lone], 1), "ms")
    first_s = median_seconds(lambda: estimate_diameter(segmenter, dense[0]), 5)
    yield Figure("the first estimate of the diameter", 1000 * first_s, "ms")


def measure() -> Iterator[Figure]:
    shipped, planes = load_bundle().segmenter, planes_of("movies/hela/02")
    yield from speed(planes)
    yield from labelled_fields(
        load_bundle(Path(__file__).with_name("nuclei-held-out.cue")).segmenter, True
    )
    yield from labelled_fields(shipped, False)
    yield from hela(shipped, planes)
    yield from other_movies(shipped)
    yield from given_masks(shipped, planes)
