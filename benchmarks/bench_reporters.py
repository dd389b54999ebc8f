"""Measuring every channel: its agreement with scikit-image, its cost, and a rule on geminin."""

import csv
import statistics
import time
from collections.abc import Iterator

import numpy as np
from skimage.measure import regionprops

from benchmarks.figures import Figure, data_folder, median_seconds
from benchmarks.movies import DENSE, planes_of
from cellcue.bundle import load_bundle
from cellcue.compute.pool import thread_limit
from cellcue.config import PipelineSettings
from cellcue.replay import replay
from cellcue.rules.schema import Rule
from cellcue.vision.reporters import measure_channels

HELA_DIAMETER_PX = 22.0
HACAT_INTERVAL_S = 900.0
# The manual's rule, with every other key at its default. Its factor was chosen on this movie.
GEMININ_FALLS = Rule(name="geminin_falls", measure="mean_geminin", falls_by=4)
WITHIN_FRAMES = 3
# Sisters of about 35 px have each moved this far from their mother's place by then.
DAUGHTER_REACH_PX = 50.0


def measure() -> Iterator[Figure]:
    yield from _dense_frames()
    yield from _geminin()


def _dense_frames() -> Iterator[Figure]:
    planes, segmenter = (
        planes_of("movies/hela/02")[DENSE.start : DENSE.stop],
        load_bundle().segmenter,
    )
    errors, times_ms = [], []
    for plane in planes:
        nuclei = segmenter.find_nuclei(plane, HELA_DIAMETER_PX)
        masks, floor = nuclei.masks(), plane.min()
        # Real pixels on a flat ground, so that the background to take away is known.
        reporter = np.where(masks, plane, floor)
        stack = np.stack([plane, reporter, plane])
        means = measure_channels(stack, None, nuclei)["mean_2"]
        expected = [region.intensity_mean - floor for region in regionprops(masks, reporter)]
        errors.append(np.abs(means - expected).max())
        times_ms.append([_milliseconds(stack[:count], nuclei) for count in (1, 3)])
    one_ms, three_ms = np.median(times_ms, axis=0)
    yield Figure(
        "largest difference from scikit-image's means", max(errors), "counts", at_most=1e-6
    )
    yield Figure("the nuclear channel of a dense frame, one core", one_ms, "ms", at_most=0.3)
    yield Figure("  added by two reporters, one core", three_ms - one_ms, "ms", at_most=1)


def _milliseconds(planes: np.ndarray, nuclei: object) -> float:
    with thread_limit(1):
        return 1000 * median_seconds(
            lambda: measure_channels(planes, None, nuclei), 9, time.thread_time
        )


def _geminin() -> Iterator[Figure]:
    folder = data_folder() / "movies/hacat"
    with (folder / "divisions.csv").open() as file:
        divisions = [
            [float(row[key]) for key in ("frame", "x", "y")] for row in csv.DictReader(file)
        ]
    results = replay(
        folder / "hacat.ome.tif",
        settings=PipelineSettings(rules=(GEMININ_FALLS,)),
        channels=("H2B", "geminin"),
        interval_s=HACAT_INTERVAL_S,
    )
    fired = np.array([(t.seq, t.x_px, t.y_px) for result in results for t in result.triggers])
    late, dx, dy = (fired.reshape(-1, 1, 3) - divisions).transpose(2, 0, 1)
    hits = (late >= 0) & (late <= WITHIN_FRAMES) & (np.hypot(dx, dy) <= DAUGHTER_REACH_PX)
    yield Figure(
        "hacat: divisions after which falling geminin fires", hits.any(axis=0).sum(), at_least=4
    )
    yield Figure("  triggers for other cells", (~hits.any(axis=1)).sum(), at_most=0)
    yield Figure(
        "  most triggers for one division's two daughters", hits.sum(axis=0).max(), at_most=2
    )
    yield Figure("  median delay", statistics.median(late[hits].tolist() or [np.nan]), "frames")
