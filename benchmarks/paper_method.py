"""The baseline for speed and accuracy: the paper's method, built from its usual libraries.

scikit-image's Gaussian, Otsu threshold and distance watershed; charmfeatures for the 12 groups;
a scikit-learn forest of 300 trees. Everything runs on one core.
"""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage import feature, filters, measure, segmentation
from sklearn.ensemble import RandomForestClassifier

from benchmarks.charm_reference import charm_extractor
from cellcue.features import PAPER_GROUPS
from cellcue.vision.vignette_files import list_vignettes, load_images

TREE_COUNT = 300
HELA_DIAMETER_PX = 22.0
# Mitocheck's crops have this size, and its authors stretched most of them to this peak.
CROP_PX = 64
CROP_PEAK = 150
MARKER_SPACING_IN_DIAMETERS = 0.4
SMOOTHING_PX = 2.0

_paper_extractor = functools.cache(lambda: charm_extractor(PAPER_GROUPS))


class Cells(NamedTuple):
    x_px: np.ndarray
    y_px: np.ndarray
    labels: np.ndarray


def paper_features(vignettes: Sequence[np.ndarray]) -> np.ndarray:
    """charmfeatures' `(N, 262)` values for 2-D vignettes, with 0 for any that is not finite."""
    return np.nan_to_num(_paper_extractor()(vignettes), posinf=0, neginf=0)


def paper_forest(seed: int = 0) -> RandomForestClassifier:
    """The untrained forest. Classes weigh the same, as they do in balanced accuracy."""
    return RandomForestClassifier(TREE_COUNT, class_weight="balanced", n_jobs=1, random_state=seed)


def segment(plane: np.ndarray, diameter_px: float = HELA_DIAMETER_PX) -> np.ndarray:
    """A label image of the nuclei."""
    smooth = filters.gaussian(plane, SMOOTHING_PX, preserve_range=True)
    foreground = smooth > filters.threshold_otsu(smooth)
    distances = ndimage.distance_transform_edt(foreground)
    spacing_px = round(MARKER_SPACING_IN_DIAMETERS * diameter_px)
    peaks = feature.peak_local_max(distances, spacing_px, threshold_abs=0, exclude_border=False)
    markers = np.zeros(plane.shape, np.int32)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return segmentation.watershed(-distances, markers, mask=foreground)


class PaperMethod:
    """The whole method, with a forest that knows `CROP_PX` vignettes."""

    def __init__(self, forest: RandomForestClassifier) -> None:
        self.forest = forest

    @classmethod
    def trained_on_mitocheck(cls, data: Path) -> "PaperMethod":
        """Takes about 20 s."""
        files = list_vignettes(data / "vignettes/mitocheck/labels.csv")
        features = paper_features([image[0] for image in load_images(files)])
        return cls(paper_forest().fit(features, [file.label for file in files]))

    def process(self, plane: np.ndarray, diameter_px: float = HELA_DIAMETER_PX) -> Cells:
        """Find and classify every nucleus of one `(H, W)` frame."""
        centres = [region.centroid for region in measure.regionprops(segment(plane, diameter_px))]
        y_px, x_px = np.reshape(centres, (-1, 2)).T
        if not centres:
            return Cells(x_px, y_px, self.forest.classes_[:0])
        padded = np.pad(plane, CROP_PX // 2, mode="reflect")
        corners = np.rint(centres).astype(int)
        crops = [_stretched(padded[y : y + CROP_PX, x : x + CROP_PX]) for y, x in corners]
        return Cells(x_px, y_px, self.forest.predict(paper_features(crops)))


def _stretched(crop: np.ndarray) -> np.ndarray:
    lifted = crop.astype(np.float64) - crop.min()
    return np.rint(lifted * (CROP_PEAK / lifted.max()))
