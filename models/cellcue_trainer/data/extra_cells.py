"""Cells that widen a classifier's view: simulated ones, and plain nuclei of other cell types."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from cellcue.sim import Specimen
from cellcue.vision.vignette_files import list_vignettes, load_images
from cellcue.vision.vignettes import cut_vignettes
from cellcue_trainer.data.cells import CROP_PX, DIAMETER_PX, LabelledCells

Batch = tuple[np.ndarray, str]

_DISHES = 14
# Far from the seeds of tests and benchmarks.
_FIRST_SEED = 9000
_MOMENT_S, _INTERVAL_S = 600.0, 300.0
# A phase just before, at and just after the moment, and the label. A cell near the border of two
# classes is left out, and None is any phase.
_LABELS = (
    ((None, "interphase", None), "interphase"),
    ((None, "prophase", "prophase"), "interphase"),
    (("telophase", "telophase", None), "interphase"),
    ((None, "prometaphase", "prometaphase"), "prometaphase"),
    ((None, "metaphase", None), "metaphase"),
    ((None, "anaphase", "telophase"), "anaphase"),
    (("apoptosis", "apoptosis", None), "apoptosis"),
)
_MIX = {
    "prophase": 0.2,
    "prometaphase": 0.1,
    "metaphase": 0.15,
    "anaphase": 0.05,
    "apoptosis": 0.15,
}
_DIVIDING_SHARE = 0.15
_NUCLEI_AN_IMAGE, _FEWEST_NUCLEI, _LEAST_DIAMETER_PX = 4, 8, 16.0
# Against the image's median. Condensed chromatin is smaller and brighter.
_PLAIN_AREAS, _PLAIN_MOST_BRIGHTNESS = (0.75, 1.5), 1.15
# Against its own brightness. A hazy or clumpy nucleus could be of any class.
_PLAIN_MOST_TEXTURE, _MOST_HAZE, _BACKGROUND_QUANTILE = 0.33, 0.25, 0.1


def extra_cells(mask_folders: Sequence[Path]) -> LabelledCells:
    """Simulated cells of five classes, and as interphase the plain nuclei of `mask_folders`."""
    batches = [*_simulated(), *(batch for f in mask_folders for batch in _plain_nuclei(f))]
    labels = [label for vignettes, label in batches for _ in vignettes]
    blank = [""] * len(labels)
    sources = ("the simulator", *(folder.name for folder in mask_folders))
    vignettes = np.concatenate([vignettes for vignettes, _ in batches])
    return LabelledCells(vignettes, labels, blank, blank, DIAMETER_PX, sources=sources)


def _simulated() -> Iterator[Batch]:
    random = np.random.default_rng(0)
    for dish in range(_DISHES):
        diameter_px, brightness = np.exp(random.uniform(np.log([16, 90]), np.log([36, 1500])))
        side_px = int(diameter_px * random.uniform(22, 34))
        specimen = Specimen(
            _FIRST_SEED + dish,
            (side_px, side_px),
            130,
            diameter_px,
            dividing_share=_DIVIDING_SHARE,
            dividing_within_s=_MOMENT_S,
            phase_mix=_MIX,
            brightness=brightness,
        )
        before, cells, after = (specimen.cells_at(_MOMENT_S + n * _INTERVAL_S) for n in (-1, 0, 1))
        phases = [dict(zip(c.id, c.phase, strict=True)) for c in (before, cells, after)]
        planes = specimen.render(_MOMENT_S)[None]
        step_px = diameter_px / DIAMETER_PX * random.uniform(0.85, 1.05)
        for wanted, label in _LABELS:
            pairs = list(zip(wanted, phases, strict=True))
            rows = [all(phase in (None, then.get(i)) for phase, then in pairs) for i in cells.id]
            yield cut_vignettes(planes, cells.x_px[rows], cells.y_px[rows], CROP_PX, step_px), label


def _plain_nuclei(folder: Path) -> Iterator[Batch]:
    random = np.random.default_rng(0)
    for files in zip(*(list_vignettes(folder / kind) for kind in ("images", "masks")), strict=True):
        planes, (mask, *_) = load_images(files)
        mask = mask.astype(np.int32)
        present, areas_px = np.unique(mask[mask > 0], return_counts=True)
        if len(present) < _FEWEST_NUCLEI:
            continue
        diameter_px = 2 * np.sqrt(np.median(areas_px) / np.pi)
        background = np.quantile(planes[0], _BACKGROUND_QUANTILE)
        means = ndimage.mean(planes[0], mask, present) - background
        sizes = areas_px / np.median(areas_px)
        plain = (_PLAIN_AREAS[0] < sizes) & (sizes < _PLAIN_AREAS[1])
        plain &= means < _PLAIN_MOST_BRIGHTNESS * np.median(means)
        plain &= ndimage.standard_deviation(planes[0], mask, present) < _PLAIN_MOST_TEXTURE * means
        around = ndimage.binary_dilation(mask > 0, iterations=round(diameter_px / 4)) & (mask == 0)
        plain &= np.median(planes[0][around]) - background < _MOST_HAZE * means
        if diameter_px >= _LEAST_DIAMETER_PX and plain.any():
            picked = random.permutation(present[plain])[:_NUCLEI_AN_IMAGE]
            y_px, x_px = np.transpose(ndimage.center_of_mass(mask > 0, mask, picked))
            step_px = diameter_px / DIAMETER_PX
            yield cut_vignettes(planes[:1], x_px, y_px, CROP_PX, step_px), "interphase"
