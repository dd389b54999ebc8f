"""Classifying vignette files into a table."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from cellcue.bundle.loading import Bundle
from cellcue.io.tables import table_writer
from cellcue.vision.vignette_files import VignetteFile, fit_images, raise_faults, read_images

# Files are read this many at a time, so that memory does not grow with their number.
_BATCH_SIZE = 256


def classify_files(
    files: Sequence[VignetteFile],
    bundle: Bundle,
    out: Path,
    *,
    diameter_px: float | None = None,
    live: bool = False,
    every_class: bool = False,
    advance: Callable[[int], object] = lambda count: None,
) -> list[str]:
    """Write `path,label,confidence` in the order of `files`, and return the labels.

    Without `diameter_px`, the images are on the scale of those that the bundle was trained on. If
    any file is unusable, one error lists them all and `out` is left as it was.
    """
    entry = bundle.classifier.entry
    step_px = diameter_px / entry.diameter_px if diameter_px else entry.label_step_px
    extra_columns = [f"p_{name}" for name in bundle.classes] if every_class else []
    faults: list[str] = []
    labels: list[str] = []
    vignettes = _vignettes(files, bundle, step_px, faults)
    with table_writer(out, ["path", "label", "confidence", *extra_columns]) as table:
        while batch := list(itertools.islice(vignettes, _BATCH_SIZE)):
            if not faults:
                probabilities = bundle.classify(np.concatenate(batch), live=live)
                for row in probabilities.astype(np.float64):
                    name, shown = files[len(labels)].name, row.round(4).tolist()
                    labels.append(bundle.classes[row.argmax()])
                    table.write([[name, labels[-1], max(shown), *shown[: len(extra_columns)]]])
            advance(len(batch))
        raise_faults(faults)
    return labels


def _vignettes(
    files: Sequence[VignetteFile], bundle: Bundle, step_px: float, faults: list[str]
) -> Iterator[np.ndarray]:
    channel_count = bundle.classifier.channel_count
    for file, image in zip(files, read_images(files, faults), strict=True):
        if image is not None and len(image) < channel_count:
            faults.append(
                f"{file.path} has {len(image)} channel(s), but the bundle {bundle.name} needs "
                f"{channel_count}."
            )
        elif image is not None:
            yield fit_images([image[:channel_count]], bundle.crop_px, step_px)
