"""How long `train` and `classify` take as users run them, and what the shipped bundle costs."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.figures import Figure, data_folder, median_seconds
from cellcue.bundle import load_bundle
from cellcue.bundle.loading import shipped_segmenter
from cellcue.io.tables import write_table
from cellcue.vision.vignette_files import VignetteFile, list_vignettes


def measure() -> Iterator[Figure]:
    yield from _shipped_bundle()
    mitocheck = list_vignettes(data_folder() / "vignettes/mitocheck")
    two_channels = list_vignettes(data_folder() / "vignettes/cellcognition")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for count in (1, 2000, 20_000):
            labels = _labels_file(folder, mitocheck, count)
            seconds = _seconds("cellcue", "classify", labels, "--out", folder / "classes.csv")
            yield Figure(f"classify {count:,} files", seconds, "s")
        for count in (1, 2000):
            labels = _labels_file(folder, mitocheck, count)
            arguments = ("cellcue", "features", labels, "--out", folder / "features.csv")
            _seconds(*arguments)  # Compiles the groups.
            yield Figure(f"features of {count:,} files, all groups", _seconds(*arguments), "s")
        labels, options = _labels_file(folder, two_channels, 710), ("--out", folder / "evaluation")
        seconds = _seconds("cellcue_trainer", "evaluate", labels, *options, "--quick")
        yield Figure("evaluate --quick on 710 labels", seconds, "s")
        for files, count, limit_s in ((two_channels, 160, 60), (mitocheck, 2000, 300)):
            labels = _labels_file(folder, files, count)
            options = ("--out", folder / "trained.cue", "--no-cache")
            seconds = _seconds("cellcue_trainer", "train", labels, *options)
            yield Figure(f"train on {count:,} labels", seconds, "s", at_most=limit_s)


def _shipped_bundle() -> Iterator[Figure]:
    yield Figure("load and check hela-h2b", 1000 * median_seconds(load_bundle), "ms")
    bundle = load_bundle()
    planes = tifffile.imread(sorted((data_folder() / "movies/hela/02").glob("*.tif"))[85])[None]
    nuclei = shipped_segmenter().find_nuclei(planes[0], bundle.diameter_px)
    for title, zoom in (("at its own scale", 1.0), ("resampled", 1.2)):

        def classify(diameter_px: float = zoom * bundle.diameter_px) -> None:
            bundle.classify_at(planes, nuclei.x_px, nuclei.y_px, diameter_px, threads=1)

        cost_us = median_seconds(classify, 21, time.thread_time) * 1e6 / len(nuclei)
        yield Figure(f"hela-h2b, cutting to classes, {title}", cost_us, "us/cell", at_most=45)


def _labels_file(folder: Path, files: list[VignetteFile], count: int) -> Path:
    """`count` rows spread evenly over `files`, which repeat if there are too few."""
    chosen = [files[index] for index in np.linspace(0, len(files) - 1, count).astype(int)]
    rows = [(str(file.path.resolve()), file.label, file.group) for file in chosen]
    write_table(folder / "labels.csv", ["path", "label", "group"], rows)
    return folder / "labels.csv"


def _seconds(package: str, *arguments: object) -> float:
    start_s = time.perf_counter()
    command = [sys.executable, "-m", package, *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start_s
